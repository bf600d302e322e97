"""The Scale-Aware Network in plain PyTorch, from which the peers' graphs are exported."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Weights = dict[str, Tensor]
Function = Callable[..., Tensor]


class Corner(NamedTuple):
    """One of the four neighbours that the sampler blends for each pixel."""

    event_y: Tensor
    event_x: Tensor
    image_y: Tensor
    image_x: Tensor
    geometry: Tensor
    share: Tensor


def neighbour(size: int, event_size: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: each output pixel's event index, image index and offset on `side` (-1 or 1)."""
    centre = (2 * torch.arange(size) + 1) * event_size
    shifted = centre + side * size
    event = (shifted // (2 * size)).clamp(0, event_size - 1)
    image = (shifted // (2 * event_size)).clamp(0, size - 1)
    return event, image, (centre - (2 * event + 1) * size).double() / size


def corners(height: int, width: int, event_height: int, event_width: int) -> list[Corner]:
    found, areas = [], []
    for side_y, side_x in [(-1, -1), (-1, 1), (1, -1), (1, 1)]:
        event_y, image_y, dy = neighbour(height, event_height, side_y)
        event_x, image_x, dx = neighbour(width, event_width, side_x)
        dy, dx = dy[:, None].expand(height, width), dx[None, :].expand(height, width)
        cell_y = torch.full_like(dy, 2 * event_height / height)
        cell_x = torch.full_like(dx, 2 * event_width / width)
        found.append((event_y, event_x, image_y, image_x, torch.stack([dy, dx, cell_y, cell_x], -1).float()[None]))
        areas.append((dy * dx).abs() + 1e-9)
    total = sum(areas[1:], areas[0])
    return [Corner(*at, (area / total).float()[..., None]) for at, area in zip(found, reversed(areas), strict=True)]


def identity(x: Tensor) -> Tensor:
    return x


def halve(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bicubic")


class San:
    """For one frame at a time. `gpu.tuned` overrides the steps that have a faster form."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def node(self, layer: str, work: Function, *inputs: Tensor) -> Tensor:
        """The work of one of evsharp's nodes, which ends in `layer`. All passes through here, so it can be timed."""
        return work(*inputs)

    def parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def conv(self, name: str, x: Tensor) -> Tensor:
        kernel, bias = self.parameters(name)
        return F.conv2d(x, kernel, bias, padding=int(kernel.shape[-1]) // 2)

    def layer(self, name: str, *inputs: Tensor, source: Function = identity, activation: Function = F.relu) -> Tensor:
        """Convolves the first input, and adds the second if there is one."""

        def work(x: Tensor, *skip: Tensor) -> Tensor:
            x = activation(self.conv(name, source(x)))
            return x + skip[0] if skip else x

        return self.node(name, work, *inputs)

    def encode(self, encoder: str, x: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for block in [encoder] + [f"{encoder}.down{i}" for i in range(1, 5)]:
            x = self.layer(f"{block}.conv2", self.layer(f"{block}.conv1", x, source=halve if levels else identity))
            levels.append(x)
        return levels

    def corners(self, name: str, events: Tensor, image: Tensor) -> list[Corner]:
        return corners(*map(int, image.shape[1:3]), *map(int, events.shape[1:3]))

    def first_layer(self, name: str, at: Corner, events: Tensor, image: Tensor) -> Tensor:
        parts = [events[:, at.event_y][:, :, at.event_x], at.geometry, image[:, at.image_y][:, :, at.image_x]]
        return F.linear(torch.cat(parts, -1), *self.parameters(f"{name}.0"))

    def sample(self, name: str, events: Tensor, image: Tensor) -> Tensor:
        events, image, terms = events.permute(0, 2, 3, 1), image.permute(0, 2, 3, 1), []
        for corner in self.corners(name, events, image):
            x = self.first_layer(name, corner, events, image)
            for layer in (2, 4, 6):
                x = F.linear(x.relu(), *self.parameters(f"{name}.{layer}"))
            terms.append(x * corner.share)
        return sum(terms[1:], terms[0]).permute(0, 3, 1, 2)

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        # Imported here, since `gpu.tuned` can do without it.
        from torchvision.ops import deform_conv2d

        kernel, bias = self.parameters(name)
        result: Tensor = deform_conv2d(x, offsets, kernel, bias, padding=int(kernel.shape[-1]) // 2, mask=mask)
        return result

    def deform(self, name: str, x: Tensor) -> Tensor:
        taps, field = int(self.weights[f"{name}.weight"].shape[-1]) ** 2, self.conv(f"{name}.conv_offset_mask", x)
        return self.deformable(name, x, field[:, : 2 * taps], field[:, 2 * taps : 3 * taps].sigmoid())

    def fuse(self, level: int, events: Tensor, image: Tensor) -> Tensor:
        mlp, dcn = f"msff{level}.mlp.imnet.layers", f"msff{level}.dcn"
        sampled = self.node(f"{mlp}.6", lambda events, image: self.sample(mlp, events, image), events, image)
        return self.node(dcn, lambda x: self.deform(dcn, x), sampled)

    def ratio(self, eger: Tensor, image_levels: list[Tensor]) -> Tensor:
        event_levels = self.encode("ev_enc", eger)
        fused = [self.fuse(i + 1, events, image_levels[i]) for i, events in enumerate(event_levels)]
        x = fused.pop()
        for i in range(1, 5):
            x = self.layer(f"dec.up{i}.conv2", self.layer(f"dec.up{i}.conv1", x, fused.pop(), source=double))
        return self.layer("dec.conv", x, activation=F.softplus)

    def latents(self, blur: Tensor, egers: list[Tensor]) -> tuple[Tensor, ...]:
        """One latent frame for each EGER. The image encoder runs once."""
        levels = self.encode("im_enc", 2 * blur - 1)
        return tuple(blur * self.ratio(eger, levels) for eger in egers)
