"""Runs SAN in PyTorch at one precision, and prints lines of JSON with the keys of `evsharp bench --json`.

PyTorch gets the easy wins. Its EGER tensors are ready on the device, so it neither uploads nor counts events, and its
frames lie in pinned memory.
"""

import argparse
import importlib.util
import json
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import san
import seeded
from gpu import tuned
from gpu.device import Cpu, Cuda, Step

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
MODES = {"compile": "default", "max-autotune": "max-autotune-no-cudagraphs"}

# A node's runs between two waits. They share one graph, so PyTorch pays for fewer launches than evsharp does.
BATCH = 20


def emit(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


class Worker:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.failed = arguments, False
        self.device = Cuda() if arguments.device == "cuda" else Cpu()
        self.dtype = DTYPES[arguments.precision]
        width, height, ratio = arguments.size
        self.host_frame = self.device.pinned(tuned.to_bytes(torch.from_numpy(seeded.frame(width, height))))
        self.frame = self.host_frame.to(self.device.name, copy=True)
        self.egers = [
            torch.from_numpy(eger).to(self.device.name, self.dtype).contiguous(memory_format=torch.channels_last)
            for eger in seeded.egers(width // ratio, height // ratio, arguments.latents)
        ]

    def network(self, deform: str) -> tuned.Tuned:
        width, height, ratio = self.arguments.size
        return tuned.NETWORKS[deform](width, height, ratio, self.dtype, self.device.name)

    def attempt(self, work: Callable[..., None], *arguments: Any) -> None:
        """One configuration's failure should not cost the others."""
        try:
            work(*arguments)
        except Exception:
            self.failed = True
            traceback.print_exc()

    def compiled(self, function: Callable[..., Any], mode: str) -> Any:
        return function if mode == "eager" else torch.compile(function, mode=MODES[mode], dynamic=False)

    def can_graph(self, deform: str) -> bool:
        # Some releases of torchvision launch on the default stream, which a capture would miss.
        return self.device.has_graphs and deform != "torchvision"

    def save(self, name: str, latents: Tensor) -> str:
        path: Path = self.arguments.save / f"{name}.rgb"
        path.write_bytes(latents.cpu().numpy().tobytes())
        return str(path)

    def reference(self) -> None:
        """From the plain network if torchvision is there, since that shares least with those that are timed."""
        try:
            with torch.device(self.device.name):
                egers = [eger.contiguous() for eger in self.egers]
                blur = tuned.to_floats(self.frame).contiguous()
                latents = map(tuned.to_bytes, san.San(tuned.weights(self.device.name)).latents(blur, egers))
        except Exception:
            traceback.print_exc()
            network = self.network("grid_sample")
            levels = network.expose(self.frame)
            latents = map(partial(network.render, self.frame, levels=levels), self.egers)
        gpu = torch.cuda.get_device_name() if self.device.name == "cuda" else "the CPU"
        emit(saved=self.save("reference", torch.cat(list(latents))), torch=torch.__version__, gpu=gpu)

    def whole(self, deform: str) -> None:
        network, mode = self.network(deform), self.arguments.mode
        expose = partial(self.compiled(network.expose, mode), self.frame)
        render = partial(self.compiled(network.render, mode), self.frame)
        if self.arguments.warm:
            render(self.egers[0], expose())
            return
        name = f"{mode} {self.arguments.precision} {deform}"
        self.time_whole(name, expose, [partial(render, eger) for eger in self.egers])
        if self.can_graph(deform):
            graphed = self.device.graphed(expose)
            levels = graphed()
            replays = [self.device.graphed(partial(render, eger, levels)) for eger in self.egers]
            self.time_whole(f"{name} graphs", graphed, [lambda _, replay=replay: replay() for replay in replays])

    def time_whole(self, name: str, expose: Step, renders: list[Callable[..., Tensor]]) -> None:
        sharp = self.device.pinned(torch.zeros((len(renders), *self.frame.shape), dtype=torch.uint8))

        def on_device() -> list[Tensor]:
            levels = expose()
            return [render(levels) for render in renders]

        def whole() -> list[Tensor]:
            self.frame.copy_(self.host_frame, non_blocking=True)
            levels, latents = expose(), []
            for index, render in enumerate(renders):
                latents.append(render(levels))
                self.device.download(sharp[index], latents[-1])
            return latents

        seconds, alone = (self.device.seconds(step, self.arguments.runs) / len(renders) for step in (whole, on_device))
        emit(name=name, seconds=seconds, device_seconds=alone, saved=self.save(name, sharp))

    def kernels(self, deform: str) -> None:
        share, shares = self.arguments.share
        # Backwards, so that the heaviest nodes are done if time runs out.
        nodes = tuned.nodes(self.network(deform), self.frame, self.egers[0])[::-1]
        for stage, layer, work, inputs in nodes[share::shares]:
            if deform == "grid_sample" or layer.endswith(".dcn"):
                self.attempt(self.time_kernel, deform, stage, layer, work, inputs)

    def time_kernel(self, deform: str, stage: str, layer: str, work: san.Function, inputs: tuple[Tensor, ...]) -> None:
        # The nodes share code, and after a few versions of it the compiler would fall back to eager.
        compiler: Any = torch.compiler
        compiler.reset()
        function = self.compiled(work, self.arguments.mode)
        result, expected = function(*inputs).float(), work(*inputs).float()
        if self.arguments.warm:
            return

        def batch() -> None:
            for _ in range(BATCH):
                function(*inputs)

        seconds = self.device.seconds(self.device.graphed(batch) if self.can_graph(deform) else batch, 3) / BATCH
        error = float((result - expected).square().sum().sqrt() / expected.square().sum().sqrt())
        emit(stage=stage, layer=layer, deform=deform, seconds=seconds, error=error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["reference", "whole", "kernels"])
    parser.add_argument("size", type=int, nargs=3, help="width, height and ratio")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--precision", choices=DTYPES, default="f32")
    parser.add_argument("--mode", choices=["eager", *MODES], default="eager")
    parser.add_argument("--deform", choices=tuned.NETWORKS, nargs="+", default=["grid_sample"])
    parser.add_argument("--latents", type=int, default=7)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--save", type=Path, default=Path(), help="a folder for the latent frames, as raw 8-bit RGB")
    parser.add_argument("--warm", action="store_true", help="only fill the compiler's cache")
    parser.add_argument("--share", type=int, nargs=2, default=[0, 1], metavar=("I", "N"), help="each Nth node from I")
    arguments = parser.parse_args()

    if arguments.warm:
        os.nice(10)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    # The older switches, since the compiler of some releases fails if the newer ones were used.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = arguments.precision != "f32"
    torch.backends.cudnn.benchmark = arguments.measure != "reference" and not arguments.warm
    with torch.inference_mode():
        worker = Worker(arguments)
        if arguments.measure == "reference":
            worker.reference()
            return 0
        for deform in arguments.deform:
            if deform == "torchvision" and not importlib.util.find_spec("torchvision"):
                print("torchvision is not installed", file=sys.stderr)
                worker.failed = True
            else:
                worker.attempt(worker.whole if arguments.measure == "whole" else worker.kernels, deform)
    return int(worker.failed)


if __name__ == "__main__":
    sys.exit(main())
