"""Times a first-stage step on the CPU in evsharp and in PyTorch, one after the other, and prints a table.

PyTorch gets the easy wins: channels last, fused Adam, one pass of the image encoder for the large blur, and batches
that are ready in memory. evsharp's time is that of `evsharp train` on a dataset, loading included.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

import san
import seeded


class Batched(san.San):
    def __init__(self, side: int, ratio: int, device: str) -> None:
        self.side, self.sensor, self.device = side, side // ratio, device
        super().__init__({name: self.tensor(array).requires_grad_() for name, array in seeded.weights().items()})
        self.optimiser = torch.optim.Adam(self.weights.values(), 1e-4, fused=True, capturable=device == "cuda")
        with torch.device(device):
            sides = [(side >> level, self.sensor >> level) for level in range(5)]
            self.tables = {frame: san.corners(frame, frame, sensor, sensor) for frame, sensor in sides}

    def tensor(self, array: seeded.Floats, copies: int = 1) -> Tensor:
        x = torch.from_numpy(array.repeat(copies, 0)).to(self.device)
        return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x

    def inputs(self, batch: int) -> tuple[Tensor, Tensor, list[Tensor]]:
        blur = self.tensor(seeded.frame(self.side, self.side), batch)
        egers = [self.tensor(eger, batch) for eger in seeded.egers(self.sensor, self.sensor, 3)]
        return blur, (blur + blur.roll(3, -1)) / 2, egers

    def corners(self, name: str, events: Tensor, image: Tensor) -> list[san.Corner]:
        return [at._replace(geometry=at.geometry.expand(len(image), -1, -1, -1)) for at in self.tables[image.shape[1]]]

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        # torchvision computes places in the tensors' type, and bf16 has no fractions beyond 128.
        return super().deformable(name, x.float(), offsets.float(), mask.float())

    def loss(self, blur: Tensor, large_blur: Tensor, egers: list[Tensor]) -> Tensor:
        levels = self.encode("im_enc", 2 * torch.cat([blur, large_blur]) - 1)
        if self.device == "cuda":
            # One batch takes a third of the launches. On the CPU it would only spill out of the caches.
            joined = [torch.cat([level, level[len(blur) :]]) for level in levels]
            sharpen, shorten, sharpen_large = self.ratio(torch.cat(egers), joined).chunk(3)
        else:
            small, large = ([level.chunk(2)[half] for level in levels] for half in range(2))
            sharpen, shorten, sharpen_large = map(self.ratio, egers, [small, large, large])
        return 50 * F.l1_loss((large_blur * shorten).clamp(0, 1), blur) + F.l1_loss(sharpen_large / sharpen, shorten)

    def step(self, loss: san.Function, inputs: tuple[Tensor, Tensor, list[Tensor]], dtype: torch.dtype) -> Tensor:
        with torch.autocast(self.device, dtype, enabled=dtype != torch.float32, cache_enabled=False):
            total = loss(*inputs)
        self.optimiser.zero_grad()
        torch.autograd.backward(total)
        self.optimiser.step()
        return total.detach()


def time_pytorch(arguments: argparse.Namespace) -> float:
    network = Batched(arguments.side, arguments.ratio, "cpu")
    inputs, dtype = network.inputs(arguments.batch), torch.bfloat16 if arguments.precision == "bf16" else torch.float32
    seconds = []
    for _ in range(1 + arguments.runs):
        start = time.perf_counter()
        network.step(network.loss, inputs, dtype)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def run(*command: object) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB, which starts from that of this process."""
    start, process = time.perf_counter(), subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} {command[1]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def time_evsharp(arguments: argparse.Namespace, folder: Path) -> tuple[float, float]:
    """A long run less a run of one step, so that starting and saving cancel."""
    side, data = arguments.side + 16 * arguments.ratio, folder / "data"
    run(
        arguments.evsharp, "simulate", "-o", data, "--ratio", arguments.ratio, "--size", f"{side}x{side}", "--train", 64
    )
    options = ["--stage", 1, "--first-stage-epoch", 1, "--batch-size", arguments.batch]
    options += ["--roi-size", arguments.side // arguments.ratio]
    options += ["--device", "cpu"]
    _, (short, _), (long, megabytes) = (
        run(arguments.evsharp, "train", data, "-o", folder / str(index), "--epoch-steps", steps, *options)
        for index, steps in enumerate([1, 1, 1 + arguments.steps])
    )
    return (long - short) / arguments.steps, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evsharp", type=Path, default=Path(__file__).parents[2] / "target/release/evsharp")
    parser.add_argument("--side", type=int, default=256, help="of the crops, in frame pixels")
    parser.add_argument("--ratio", type=int, default=4)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument(
        "--precision", choices=["f32", "bf16"], default="f32", help="PyTorch's; evsharp takes its fastest"
    )
    parser.add_argument("--runs", type=int, default=2, help="PyTorch's steps, after one to warm up")
    parser.add_argument("--steps", type=int, default=20, help="evsharp's steps")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        ours, megabytes = time_evsharp(arguments, Path(folder))
    theirs = time_pytorch(arguments)
    print("| batch | crop | ratio | PyTorch, s | evsharp, s | speed-up | evsharp's peak memory, MB |\n|" + "---|" * 7)
    work = f"{arguments.batch} | {arguments.side}x{arguments.side} | {arguments.ratio}"
    print(f"| {work} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.1f}x | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
