"""SAN as a careful user would arrange it for speed: channels last, tables built once, and 8-bit frames in and out."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import san
import seeded

# The node that stands for all the work on whole frames that has no layer.
FRAME = "frame"


def weights(device: str) -> san.Weights:
    """The seeded ones, turned from the network's BGR to the frames' RGB."""
    tensors = {name: torch.from_numpy(array) for name, array in seeded.weights().items()}
    for name, axis in [("im_enc.conv1.weight", 1), ("dec.conv.weight", 0), ("dec.conv.bias", 0)]:
        tensors[name] = tensors[name].flip(axis)
    return {name: tensor.to(device) for name, tensor in tensors.items()}


def to_floats(frame: Tensor) -> Tensor:
    """From 1 x H x W x 3 bytes."""
    return frame.permute(0, 3, 1, 2).float() / 255


def to_bytes(image: Tensor) -> Tensor:
    return (255 * image.clamp(0, 1) + 0.5).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def places(height: int, width: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """In `grid_sample`'s units, as x and y: each pixel's centre, each tap's way from it, and a pixel's size."""

    def grid(rows: Tensor, columns: Tensor) -> Tensor:
        return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)

    pixel, taps = torch.tensor([2 / width, 2 / height]), torch.arange(side) - side // 2
    centres = (grid(torch.arange(height), torch.arange(width)) + 0.5) * pixel - 1
    return centres[:, None], grid(taps, taps) * pixel, pixel


def sampled_columns(
    x: Tensor, offsets: Tensor, mask: Tensor, at: tuple[Tensor, Tensor, Tensor], dtype: torch.dtype
) -> Tensor:
    """A deformable conv's masked samples, as N x H x W x (taps x channels)."""
    (batch, _, height, width), (centres, taps, pixel) = x.shape, at
    moves = offsets.permute(0, 2, 3, 1).reshape(batch, height * width, -1, 2).flip(-1)
    # The places need f32, and `grid_sample` wants its input in the same type.
    samples = F.grid_sample(x.float(), centres + taps + moves.float() * pixel, align_corners=False)
    samples = samples * mask.permute(0, 2, 3, 1).reshape(batch, 1, height * width, -1)
    columns = samples.to(dtype, memory_format=torch.channels_last).permute(0, 2, 3, 1)
    return columns.reshape(batch, height, width, -1)


class Tuned(san.San):
    """With torchvision's deformable conv."""

    def __init__(self, width: int, height: int, ratio: int, dtype: torch.dtype, device: str) -> None:
        super().__init__(weights(device))
        self.dtype = dtype
        self.tables: dict[str, list[san.Corner]] = {}
        self.places: dict[str, tuple[Tensor, Tensor, Tensor]] = {}
        with torch.device(device):
            for level in range(5):
                self.prepare(f"msff{level + 1}", height >> level, width >> level, ratio)
        for name, tensor in self.weights.items():
            layout = torch.channels_last if tensor.dim() == 4 else torch.contiguous_format
            self.weights[name] = tensor.to(dtype).contiguous(memory_format=layout)

    def prepare(self, block: str, height: int, width: int, ratio: int) -> None:
        # As in evsharp, the sampler's first layer is split, so that it runs before the gathers and not four times.
        mlp = f"{block}.mlp.imnet.layers"
        matrix, bias = self.parameters(f"{mlp}.0")
        events, geometry, image = torch.split(matrix, [len(bias), 4, len(bias)], 1)
        self.weights |= {f"{mlp}.ev_enc": events, f"{mlp}.im_enc": image}
        self.tables[mlp] = []
        for corner in san.corners(height, width, height // ratio, width // ratio):
            # The geometry's part is a term for the row plus one for the column, which are kept end to end.
            rows, columns = corner.geometry[0, :, 0], corner.geometry[0, 0] - corner.geometry[0, 0, 0]
            terms = torch.cat([F.linear(rows, geometry, bias), F.linear(columns, geometry)])
            self.tables[mlp].append(corner._replace(geometry=terms.to(self.dtype), share=corner.share.to(self.dtype)))

        # Tensor cores want channels in eights.
        field = f"{block}.dcn.conv_offset_mask"
        kernel, bias = self.parameters(field)
        extra = -len(bias) % 8
        self.weights[f"{field}.weight"] = F.pad(kernel, [0] * 7 + [extra])
        self.weights[f"{field}.bias"] = F.pad(bias, [0, extra])
        self.places[f"{block}.dcn"] = places(height, width, kernel.shape[-1])

    def encode(self, encoder: str, x: Tensor) -> list[Tensor]:
        return [self.project(encoder, i + 1, level) for i, level in enumerate(super().encode(encoder, x))]

    def project(self, encoder: str, level: int, x: Tensor) -> Tensor:
        mlp = f"msff{level}.mlp.imnet.layers"
        matrix = self.weights[f"{mlp}.{encoder}"]
        return self.node(f"{mlp}.0", lambda x: F.linear(x.permute(0, 2, 3, 1), matrix).permute(0, 3, 1, 2), x)

    def corners(self, name: str, events: Tensor, image: Tensor) -> list[san.Corner]:
        return self.tables[name]

    def first_layer(self, name: str, at: san.Corner, events: Tensor, image: Tensor) -> Tensor:
        rows, columns = at.geometry[: image.shape[1], None], at.geometry[image.shape[1] :]
        return (events[:, at.event_y] + rows)[:, :, at.event_x] + columns + image[:, at.image_y[:, None], at.image_x]

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        # In f32, as under autocast: it computes places in the tensors' type, and f16 has no fractions beyond 1024.
        kernel, bias = self.parameters(name)
        plain = san.San({f"{name}.weight": kernel.float(), f"{name}.bias": bias.float()})
        result = plain.deformable(name, x.float(), offsets.float(), mask.float())
        return result.to(self.dtype, memory_format=torch.channels_last)

    def expose(self, frame: Tensor) -> list[Tensor]:
        return self.encode("im_enc", self.node(FRAME, lambda frame: (2 * to_floats(frame) - 1).to(self.dtype), frame))

    def render(self, frame: Tensor, eger: Tensor, levels: list[Tensor]) -> Tensor:
        ratio = self.ratio(eger, levels)
        return self.node(FRAME, lambda frame, ratio: to_bytes(to_floats(frame) * ratio), frame, ratio)


class GridSampled(Tuned):
    """With the deformable conv as a gather and one matrix product, which `torch.compile` can see into."""

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        kernel, bias = self.parameters(name)
        columns = sampled_columns(x, offsets, mask, self.places[name], self.dtype)
        return F.linear(columns, kernel.permute(0, 2, 3, 1).flatten(1), bias).permute(0, 3, 1, 2)


NETWORKS = {"grid_sample": GridSampled, "torchvision": Tuned}


def nodes(network: Tuned, frame: Tensor, eger: Tensor) -> list[tuple[str, str, san.Function, tuple[Tensor, ...]]]:
    """Each node's stage, layer and work, and the inputs that it gets in a real run."""
    found = []

    def record(stage: str, layer: str, work: san.Function, *inputs: Tensor) -> Tensor:
        found.append((stage, layer, work, inputs))
        return work(*inputs)

    vars(network)["node"] = partial(record, "expose")
    levels = network.expose(frame)
    vars(network)["node"] = partial(record, "render")
    network.render(frame, eger, levels)
    del vars(network)["node"]
    return found
