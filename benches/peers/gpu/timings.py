"""The jobs that time evsharp and PyTorch, and those that prepare for them."""

import math
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from gpu.jobs import Job, Status

PREPARATION, OURS, THEIRS = "preparation", "evsharp", "PyTorch"
OUR_KERNELS, THEIR_KERNELS = "evsharp's kernels", "PyTorch's kernels"

OUR_STEPS, THEIR_STEPS = "evsharp's steps", "PyTorch's steps"

# Of a training step: the crop's side, the ratio and the batch.
STEP = (256, 4, 4)

BOTH = ["torchvision", "grid_sample"]

# The processes that compile the nodes one by one.
SHARES = 3


class Timings:
    def __init__(self, options: Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.common = [*options.size, "--latents", options.latents]
        self.reference = self.worker(PREPARATION, "the f32 reference", "reference")
        self.warm_ups: list[Job] = []
        self.timed: list[tuple[Job, float]] = []
        """Each with its budget in seconds, and the most important first."""

        main = options.precisions[0]
        self.timed += [(self.ours(precision), 30) for precision in options.precisions]
        self.theirs("compile", main, ["grid_sample"], 75)
        self.theirs("eager", main, BOTH, 40)
        self.our_step()
        self.their_step("compile", "grid_sample", 90)
        self.their_step("eager", "grid_sample", 20)
        self.their_step("eager", "torchvision", 20)
        self.theirs("max-autotune", main, ["grid_sample"], 75)
        self.timed.append((self.our_kernels(main), 20))
        self.their_kernels("eager", main, 45)
        self.their_kernels("compile", main, 75)
        others = [precision for precision in ["f16", "bf16", "tf32", "f32"] if precision != main]
        self.theirs("compile", others[0], ["grid_sample"], 40)
        self.theirs("compile", main, ["torchvision"], 40)
        for precision in others:
            self.theirs("eager", precision, BOTH, 30)
        self.theirs("compile", "tf32", ["grid_sample"], 40)

    def schedule(self) -> list[tuple[Job, float]]:
        """Autotuning that outlasted its warm-up may take minutes more, so it goes last and gets all that is left."""
        cold = [job.name for job in self.warm_ups if job.status != Status.PASSED and "autotune" in job.name]
        last = [(job, math.inf) for job, _ in self.timed if job.name in cold]
        return [(job, seconds) for job, seconds in self.timed if job.name not in cold] + last

    def bench(self, group: str, precision: str, measure: str, runs: int, *more: object) -> Job:
        width, height, ratio = self.options.size
        words = [self.options.evsharp, "bench", "--json", "--seeded", "--size", f"{width}x{height}", "--ratio", ratio]
        words += ["--latents", self.options.latents, "--device", "cuda", "--precision", precision, "--runs", runs]
        return Job(group, precision, [*map(str, [*words, "--measure", measure, *more])])

    def our_kernels(self, precision: str) -> Job:
        def judge(job: Job) -> None:
            job.records = [op for record in job.records for op in record["ops"]]

        job = self.bench(OUR_KERNELS, precision, "ops", self.options.runs)
        job.judge = judge
        return job

    def ours(self, precision: str) -> Job:
        saved = self.scratch / f"evsharp {precision}.rgb"
        job = self.bench(OURS, precision, "whole,device", 5 * self.options.runs, "--save", saved)

        def judge(job: Job) -> None:
            if job.records:
                job.records = [{"name": precision, "saved": saved, **job.records[0]}]
                self.compare(job)

        job.judge = judge
        return job

    def our_step(self) -> None:
        (side, ratio, batch), options = STEP, self.options
        words = [
            options.evsharp,
            "bench",
            "--json",
            "--seeded",
            "--train",
            "--size",
            f"{side}x{side}",
            "--ratio",
            ratio,
        ]
        words += ["--batch", batch, "--device", "cuda", "--runs", 5 * options.runs, "--measure", "whole"]
        self.timed.append((Job(OUR_STEPS, "auto", [*map(str, words)]), 30))

    def their_step(self, mode: str, deform: str, seconds: int) -> None:
        words = [sys.executable, "-m", "gpu.step", *STEP, "--mode", mode, "--deform", deform]
        command = [*map(str, [*words, "--device", self.options.torch_device, "--runs", self.options.runs])]
        if mode in self.options.modes:
            self.timed.append((Job(THEIR_STEPS, f"{mode} {deform}", command), seconds))
            if mode != "eager":
                self.warm_ups.append(Job(PREPARATION, f"{mode} step", [*command, "--warm"]))

    def worker(self, group: str, name: str, measure: str, *more: object) -> Job:
        words = [sys.executable, "-m", "gpu.worker", measure, *self.common, "--device", self.options.torch_device]
        return Job(group, name, [*map(str, [*words, "--runs", self.options.runs, "--save", self.scratch, *more])])

    def theirs(self, mode: str, precision: str, deforms: list[str], seconds: int) -> None:
        name = f"{mode} {precision} {' and '.join(deforms)}"
        words = ["whole", "--mode", mode, "--precision", precision, "--deform", *deforms]
        if mode in self.options.modes:
            job = self.worker(THEIRS, name, *words)
            job.judge = self.compare
            self.timed.append((job, seconds))
            if mode != "eager":
                self.warm_ups.append(self.worker(PREPARATION, name, *words, "--warm"))

    def their_kernels(self, mode: str, precision: str, seconds: int) -> None:
        deforms = BOTH if mode == "eager" else ["grid_sample"]
        words = ["kernels", "--mode", mode, "--precision", precision, "--deform", *deforms]
        if mode in self.options.modes:
            self.timed.append((self.worker(THEIR_KERNELS, mode, *words), seconds))
            for share in range(SHARES if mode != "eager" else 0):
                name = f"{mode} kernels, part {share + 1}"
                self.warm_ups.append(self.worker(PREPARATION, name, *words, "--warm", "--share", share, SHARES))

    def compare(self, job: Job) -> None:
        """Gives each record the distance of its 8-bit frames from the reference's, as a share of the latter's norm."""
        for record in job.records:
            frames = np.fromfile(record.pop("saved"), np.uint8).astype(np.float64)
            if self.reference.records:
                expected = np.fromfile(self.reference.records[0]["saved"], np.uint8).astype(np.float64)
                # Not `norm`, whose threads would spin on into the next timing.
                record["error"] = float(np.sqrt(np.square(frames - expected).sum() / np.square(expected).sum()))
