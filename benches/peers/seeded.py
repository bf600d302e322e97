"""The weights, frame and events that `evsharp_verify::seeded` draws, so that every engine gets the same work."""

import math
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

SEED = 1
DURATION = 40_000
BINS = 16

Floats = NDArray[np.float32]


def uniform(name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The top 24 bits of SplitMix64, started at (seed << 32) + crc32(name)."""
    steps = np.arange(1, math.prod(shape) + 1, dtype=np.uint64)
    z = np.uint64((SEED << 32) + zlib.crc32(name.encode())) + steps * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = (z ^ (z >> np.uint64(31))) >> np.uint64(40)
    return np.asarray(bits / 2.0**24, np.float64).reshape(shape)


def layers() -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each layer's name and weight shape."""
    widths = [16, 32, 64, 128, 128]
    for encoder, inputs in [("im_enc", 3), ("ev_enc", 6 * BINS)]:
        for level, (width, k) in enumerate(zip(widths, [7, 5, 3, 3, 3], strict=True)):
            block = f"{encoder}.down{level}" if level else encoder
            yield f"{block}.conv1", (width, widths[level - 1] if level else inputs, k, k)
            yield f"{block}.conv2", (width, width, k, k)
    for i in range(1, 5):
        yield f"dec.up{i}.conv1", (widths[4 - i], widths[5 - i], 3, 3)
        yield f"dec.up{i}.conv2", (widths[4 - i], widths[4 - i], 3, 3)
    yield "dec.conv", (3, 16, 3, 3)
    for i, (width, k) in enumerate(zip(widths, [5, 3, 3, 3, 3], strict=True), 1):
        for layer in (0, 2, 4, 6):
            yield f"msff{i}.mlp.imnet.layers.{layer}", (width, width if layer else 2 * width + 4)
        yield f"msff{i}.dcn", (width, width, k, k)
        yield f"msff{i}.dcn.conv_offset_mask", (3 * k * k, width, k, k)


def weights() -> dict[str, Floats]:
    tensors = {}
    for layer, shape in layers():
        for suffix, size, bound in [("weight", shape, math.sqrt(6 / math.prod(shape[1:]))), ("bias", shape[:1], 0.1)]:
            name = f"{layer}.{suffix}"
            tensors[name] = ((2 * uniform(name, size) - 1) * bound).astype(np.float32)
    return tensors


def frame(width: int, height: int) -> Floats:
    """1 x 3 x H x W, in [0, 1]."""
    return np.asarray(np.floor(256 * uniform("blur", (1, 3, height, width))) / 255, np.float32)


def eger(width: int, height: int, time: int) -> Floats:
    """The representation of four events for each pixel, for a sharp frame at `time`: 1 x 96 x H x W."""
    limits = {"t": DURATION, "x": width, "y": height, "p": 2}
    t, x, y, p = ((uniform(name, (4 * width * height,)) * limit).astype(np.int64) for name, limit in limits.items())
    channel = t * BINS // DURATION * 6 + 4 * (t >= time) + p
    counts = np.bincount((channel * height + y) * width + x, minlength=6 * BINS * height * width)
    return counts.reshape(1, 6 * BINS, height, width).astype(np.float32)


def egers(width: int, height: int, latents: int) -> list[Floats]:
    """One for the middle of each of `latents` equal parts of the exposure."""
    return [eger(width, height, math.floor(DURATION * (i + 0.5) / latents + 0.5)) for i in range(latents)]
