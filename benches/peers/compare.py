"""Times SAN in f32 in evsharp and in OpenVINO, one after the other, and prints a table of seconds per latent frame.

OpenVINO gets the easy wins: its image encoder runs once per frame, and it is handed ready EGER tensors and floats.
evsharp's time includes all from the raw events and the 8-bit frame to 8-bit results.
"""

import argparse
import io
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import openvino
import torch
from torch import Tensor

import san
import seeded


class Network(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.weights = {name: torch.from_numpy(array) for name, array in seeded.weights().items()}

    def forward(self, blur: Tensor, *egers: Tensor) -> tuple[Tensor, ...]:
        return san.San(self.weights).latents(blur, list(egers))


def export(inputs: list[seeded.Floats]) -> bytes:
    def deform_conv(graph: Any, x: Any, weight: Any, offset: Any, mask: Any, bias: Any, *_: Any) -> Any:
        return graph.op("DeformConv", x, weight, offset, bias, mask, pads_i=[weight.type().sizes()[-1] // 2] * 4)

    onnx: Any = torch.onnx
    onnx.register_custom_op_symbolic("torchvision::deform_conv2d", deform_conv, 19)
    file = io.BytesIO()
    onnx.export(Network(), tuple(map(torch.from_numpy, inputs)), file, opset_version=19, dynamo=False)
    return file.getvalue()


def time_openvino(width: int, height: int, ratio: int, latents: int, runs: int) -> float:
    inputs = [seeded.frame(width, height), *seeded.egers(width // ratio, height // ratio, latents)]
    core = openvino.Core()
    network = core.compile_model(core.read_model(export(inputs)), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seconds = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        network(inputs)
        seconds.append((time.perf_counter() - start) / latents)
    return statistics.median(seconds[1:])


def time_evsharp(width: int, height: int, ratio: int, latents: int, runs: int) -> float:
    command = ["cargo", "run", "--quiet", "--release", "--package", "evsharp-benches", "--example", "latency", "--"]
    command += [str(value) for value in (width, height, ratio, "--latents", latents, "--runs", runs, "--device", "cpu")]
    return float(json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["1280x640/4", "320x160/1"], metavar="WxH/RATIO")
    parser.add_argument("--latents", type=int, default=7)
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()

    print("| frame | ratio | OpenVINO, s | evsharp, s | speed-up |\n|---|---|---|---|---|")
    for case in arguments.cases:
        width, height, ratio = map(int, case.replace("x", "/").split("/"))
        work = (width, height, ratio, arguments.latents, arguments.runs)
        ours, theirs = time_evsharp(*work), time_openvino(*work)
        print(f"| {width}x{height} | {ratio} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
