"""Times PyTorch's first-stage step on a GPU, in bf16, and prints lines of JSON."""

import argparse
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import training
from gpu import tuned
from gpu.device import Cpu, Cuda
from gpu.worker import MODES, emit


class GridSampled(training.Batched):
    def __init__(self, side: int, ratio: int, device: str) -> None:
        super().__init__(side, ratio, device)
        with torch.device(device):
            sides = [(f"msff{level + 1}.dcn", side >> level) for level in range(5)]
            self.places = {name: tuned.places(n, n, self.weights[f"{name}.weight"].shape[-1]) for name, n in sides}

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        kernel, bias = self.parameters(name)
        columns = tuned.sampled_columns(x, offsets, mask, self.places[name], torch.bfloat16)
        return F.linear(columns, kernel.permute(0, 2, 3, 1).flatten(1), bias).permute(0, 3, 1, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs=3, help="the crop's side, the ratio and the batch")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--mode", choices=["eager", *MODES], default="eager")
    parser.add_argument("--deform", choices=tuned.NETWORKS, default="grid_sample")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--warm", action="store_true", help="only fill the compiler's cache")
    arguments = parser.parse_args()

    (side, ratio, batch), mode = arguments.size, arguments.mode
    torch.backends.cudnn.benchmark = not arguments.warm
    device = Cuda() if arguments.device == "cuda" else Cpu()
    network = (GridSampled if arguments.deform == "grid_sample" else training.Batched)(side, ratio, device.name)
    loss: Any = network.loss if mode == "eager" else torch.compile(network.loss, mode=MODES[mode], dynamic=False)
    step = partial(network.step, loss, network.inputs(batch), torch.bfloat16)
    if arguments.warm:
        step()
        return
    name = f"{mode} bf16 {arguments.deform}"
    emit(name=name, seconds=device.seconds(step, arguments.runs))
    if device.has_graphs and arguments.deform == "grid_sample":
        emit(name=f"{name} graphs", seconds=device.seconds(device.graphed(step), arguments.runs))


if __name__ == "__main__":
    main()
