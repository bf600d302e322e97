"""Each engine on the same seeded work, in the fastest form that was found for it."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import openvino
import torch
from numpy.typing import NDArray

import seeded
from cpu.graphs import Graphs
from gpu import tuned

Frames = NDArray[np.uint8]


class Timing(NamedTuple):
    seconds: float
    """For each latent frame."""
    frames: Frames
    """The first latent frames, or all."""


@dataclass
class Case:
    width: int
    height: int
    ratio: int
    latents: int
    seconds: float
    """An engine's runs are repeated until they have taken this long."""

    @cached_property
    def inputs(self) -> list[seeded.Floats]:
        sensor = self.width // self.ratio, self.height // self.ratio
        return [seeded.frame(self.width, self.height), *seeded.egers(*sensor, self.latents)]

    @cached_property
    def graphs(self) -> Graphs:
        return Graphs(tuned.weights("cpu"), *map(torch.from_numpy, self.inputs[:2]))

    def median(self, run: Callable[[], Any]) -> tuple[float, Any]:
        """The seconds of a run after one to warm up, and its result."""
        result, seconds = run(), list[float]()
        while sum(seconds) < self.seconds and len(seconds) < 15:
            start = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds), result

    def from_one_latent(self, whole: Callable[[], Sequence[Any]], encoder: Callable[[], Any]) -> Timing:
        """For engines that would take minutes over all: the time of one, less the others' share of the encoder's."""
        (seconds, latents), (shared, _) = self.median(whole), self.median(encoder)
        return Timing(seconds - shared * (1 - 1 / self.latents), to_frames(latents))


def to_frames(latents: Sequence[Any]) -> Frames:
    return np.concatenate([tuned.to_bytes(torch.as_tensor(latent).float()).numpy() for latent in latents])


def evsharp(binary: Path, case: Case, precision: str) -> Timing | None:
    """`None` if it lacks the precision on this processor."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "frames.rgb"
        words = [binary, "bench", "--json", "--seeded", "--measure", "whole", "--save", saved, "--device", "cpu"]
        words += ["--size", f"{case.width}x{case.height}", "--ratio", case.ratio, "--latents", case.latents]
        done = subprocess.run([*map(str, words), "--precision", precision], capture_output=True, text=True)
        if done.returncode and precision != "f32" and precision in done.stderr:
            return None
        if done.returncode:
            raise SystemExit(done.stderr)
        frames = np.fromfile(saved, np.uint8).reshape(case.latents, case.height, case.width, 3)
    return Timing(json.loads(done.stdout)["seconds"], frames)


def has_bf16() -> bool:
    """Without the instructions, the peers would only emulate it."""
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def open_vino(case: Case, precision: str) -> Timing:
    core, settings = openvino.Core(), {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
    network = core.compile_model(core.read_model(case.graphs.whole(case.latents)), "CPU", settings)
    seconds, latents = case.median(lambda: network(case.inputs, share_inputs=True, share_outputs=True).to_tuple())
    return Timing(seconds / case.latents, to_frames(latents))


def onnx_runtime(case: Case, _precision: str) -> Timing:
    def runner(model: bytes) -> Callable[[], Any]:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        feed = {port.name: x for port, x in zip(session.get_inputs(), case.inputs, strict=False)}
        return lambda: session.run(None, feed)

    return case.from_one_latent(runner(case.graphs.whole(1)), runner(case.graphs.encoder()))


def pytorch(case: Case, precision: str) -> Timing:
    dtype, kind = (torch.float32, tuned.Tuned) if precision == "f32" else (torch.bfloat16, tuned.GridSampled)
    network = kind(case.width, case.height, case.ratio, dtype, "cpu")
    blur, eger = (torch.from_numpy(x).to(dtype, memory_format=torch.channels_last) for x in case.inputs[:2])
    with torch.inference_mode():
        return case.from_one_latent(lambda: network.latents(blur, [eger]), lambda: network.encode("im_enc", blur))


class Peer(NamedTuple):
    name: str
    version: str
    precisions: list[str]
    time: Callable[[Case, str], Timing]


PEERS = {
    "openvino": Peer("OpenVINO", openvino.__version__, ["f32", "bf16"], open_vino),
    "onnxruntime": Peer("ONNX Runtime", onnxruntime.__version__, ["f32"], onnx_runtime),
    "pytorch": Peer("PyTorch", torch.__version__, ["f32", "bf16"], pytorch),
}
