"""The Scale-Aware Network in plain PyTorch, from which the peers' graphs are exported."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import deform_conv2d

Weights = dict[str, Tensor]


def conv(weights: Weights, name: str, x: Tensor) -> Tensor:
    kernel = weights[f"{name}.weight"]
    return F.conv2d(x, kernel, weights[f"{name}.bias"], padding=int(kernel.shape[-1]) // 2)


def encode(weights: Weights, encoder: str, x: Tensor) -> list[Tensor]:
    levels: list[Tensor] = []
    for block in [encoder] + [f"{encoder}.down{i}" for i in range(1, 5)]:
        if levels:
            x = F.avg_pool2d(x, 2)
        x = conv(weights, f"{block}.conv2", conv(weights, f"{block}.conv1", x).relu()).relu()
        levels.append(x)
    return levels


def neighbour(size: int, event_size: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: each output pixel's event index, image index and offset on `side` (-1 or 1)."""
    centre = (2 * torch.arange(size) + 1) * event_size
    shifted = centre + side * size
    event = (shifted // (2 * size)).clamp(0, event_size - 1)
    image = (shifted // (2 * event_size)).clamp(0, size - 1)
    return event, image, (centre - (2 * event + 1) * size).double() / size


def sample(weights: Weights, name: str, events: Tensor, image: Tensor) -> Tensor:
    batch, _, height, width = map(int, image.shape)
    event_height, event_width = map(int, events.shape[-2:])
    events, image = events.permute(0, 2, 3, 1), image.permute(0, 2, 3, 1)
    predictions, areas = [], []
    for side_y, side_x in [(-1, -1), (-1, 1), (1, -1), (1, 1)]:
        event_y, image_y, dy = neighbour(height, event_height, side_y)
        event_x, image_x, dx = neighbour(width, event_width, side_x)
        dy, dx = dy[:, None].expand(height, width), dx[None, :].expand(height, width)
        cell_y = torch.full_like(dy, 2 * event_height / height)
        cell_x = torch.full_like(dx, 2 * event_width / width)
        geometry = torch.stack([dy, dx, cell_y, cell_x], -1).to(image.dtype).expand(batch, -1, -1, -1)
        x = torch.cat([events[:, event_y][:, :, event_x], geometry, image[:, image_y][:, :, image_x]], -1)
        for layer in (0, 2, 4, 6):
            prefix = f"{name}.mlp.imnet.layers.{layer}"
            x = F.linear(x.relu() if layer else x, weights[f"{prefix}.weight"], weights[f"{prefix}.bias"])
        predictions.append(x)
        areas.append((dy * dx).abs() + 1e-9)
    total = sum(areas[1:], areas[0])
    terms = [x * (area / total).to(x.dtype)[..., None] for x, area in zip(predictions, reversed(areas), strict=True)]
    return sum(terms[1:], terms[0]).permute(0, 3, 1, 2)


def deform(weights: Weights, name: str, x: Tensor) -> Tensor:
    kernel, bias = weights[f"{name}.dcn.weight"], weights[f"{name}.dcn.bias"]
    side = int(kernel.shape[-1])
    field = conv(weights, f"{name}.dcn.conv_offset_mask", x)
    offsets, mask = field[:, : 2 * side * side], field[:, 2 * side * side :].sigmoid()
    result: Tensor = deform_conv2d(x, offsets, kernel, bias, padding=side // 2, mask=mask)
    return result


def ratio(weights: Weights, eger: Tensor, image_levels: list[Tensor]) -> Tensor:
    levels = zip(encode(weights, "ev_enc", eger), image_levels, strict=True)
    fused = [deform(weights, f"msff{i}", sample(weights, f"msff{i}", e, b)) for i, (e, b) in enumerate(levels, 1)]
    x = fused.pop()
    for block in (f"dec.up{i}" for i in range(1, 5)):
        x = conv(weights, f"{block}.conv1", F.interpolate(x, scale_factor=2, mode="bicubic")).relu()
        x = conv(weights, f"{block}.conv2", x + fused.pop()).relu()
    return F.softplus(conv(weights, "dec.conv", x))


def latents(weights: Weights, blur: Tensor, egers: list[Tensor]) -> tuple[Tensor, ...]:
    """One latent frame for each EGER. The image encoder runs once."""
    levels = encode(weights, "im_enc", 2 * blur - 1)
    return tuple(blur * ratio(weights, eger, levels) for eger in egers)
