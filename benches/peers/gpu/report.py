"""Turns the jobs into Markdown and JSON, and judges the targets."""

import json
import math
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from gpu.checks import SANITIZER, VERIFY
from gpu.jobs import Job, Status
from gpu.timings import OUR_KERNELS, OUR_STEPS, OURS, PREPARATION, STEP, THEIR_KERNELS, THEIR_STEPS, THEIRS

HEADLINE, SPEED_UP, GOAL_SECONDS = (1280, 640, 4), 3, 1e-3

# On the 8-bit frames. Ours are held closer, while PyTorch's need only not be broken.
TOLERANCES = {"f32": 2e-3, "f16": 1e-2, "bf16": 5e-2}
THEIR_TOLERANCE = 5e-2

Record = dict[str, Any]


def table(heads: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield from (f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])
    yield ""


def number(value: float | None, scale: float = 1, digits: int = 3) -> str:
    return "" if value is None else f"{value * scale:.{digits}f}"


def is_right(group: str, record: Record) -> bool:
    return bool(record.get("error", math.nan) <= (TOLERANCES[record["name"]] if group == OURS else THEIR_TOLERANCE))


class Report:
    def __init__(self, options: Namespace, jobs: list[Job]) -> None:
        self.options, self.jobs = options, jobs

    def of(self, group: str) -> list[Job]:
        return [job for job in self.jobs if job.group == group]

    def records(self, group: str) -> list[Record]:
        return [record for job in self.of(group) for record in job.records]

    def exit_status(self) -> int:
        statuses = {job.status for job in self.of(VERIFY) + self.of(SANITIZER)}
        if self.wrong() or Status.FAILED in statuses:
            return 1
        return 0 if statuses | {job.status for job in self.of(OURS)} == {Status.PASSED} else 3

    def wrong(self) -> list[str]:
        return [record["name"] for record in self.records(OURS) if "error" in record and not is_right(OURS, record)]

    def write(self) -> str:
        keys = ["group", "name", "command", "status", "note", "seconds", "records"]
        jobs = [{key: getattr(job, key) for key in keys} for job in self.jobs]
        results = {"options": vars(self.options), "verdict": list(self.verdict()), "jobs": jobs}
        (self.options.output / "results.json").write_text(json.dumps(results, indent=1, default=str))
        # The verdict comes last, where a terminal leaves it in view.
        text = "\n".join(
            [*self.kernels(), *self.whole(), *self.steps(), *self.outcomes(), "## Verdict", "", *self.verdict(), ""]
        )
        (self.options.output / "report.md").write_text(text)
        return text

    def kernels(self) -> Iterator[str]:
        # Our nodes that have no layer make one row for each stage.
        rows: dict[tuple[str, str], dict[str, float]] = {}
        for record in self.records(OUR_KERNELS):
            row = rows.setdefault((record["stage"], record["layer"] or "frame"), {})
            row[OURS] = row.get(OURS, 0) + record["seconds"]
        for job in self.of(THEIR_KERNELS):
            for record in filter(lambda record: is_right(THEIRS, record), job.records):
                row = rows.setdefault((record["stage"], record["layer"]), {})
                row[job.name] = min(row.get(job.name, math.inf), record["seconds"])

        def cells(key: tuple[str, str], row: dict[str, float]) -> list[str]:
            best = min((seconds for name, seconds in row.items() if name != OURS), default=None)
            ratio = best / row[OURS] if best and OURS in row else None
            return [*key, *(number(row.get(name), 1e6, 1) for name in (OURS, "eager", "compile")), number(ratio, 1, 1)]

        if rows:
            yield f"## Microseconds for each node, in {self.options.precisions[0]}\n"
            yield "Back to back, so L2 is warm. Each of our runs includes a graph launch, and our `ev_enc.conv1` builds"
            yield "the EGER. PyTorch has the faster deformable conv. A blank was not measured, or came out wrong.\n"
            heads = ["stage", "last layer", OURS, "eager", "compile", "speed-up"]
            yield from table(heads, (cells(key, row) for key, row in rows.items()))

    def whole(self) -> Iterator[str]:
        def cells(group: str, record: Record) -> list[str]:
            error = "not checked"
            if "error" in record:
                error = f"{record['error']:.1e}{'' if is_right(group, record) else ', WRONG'}"
            times = [number(record.get(key), 1e3) for key in ("seconds", "device_seconds")]
            return [f"{group} {record['name']}", *times, error]

        if rows := [cells(group, record) for group in (OURS, THEIRS) for record in self.records(group)]:
            width, height, ratio = self.options.size
            yield f"## Milliseconds for each of {self.options.latents} latent frames, at {width}x{height}/{ratio}\n"
            yield "Host to host is from an 8-bit frame to 8-bit results. evsharp starts from raw events in host memory,"
            yield "while PyTorch's EGER tensors are ready on the device. Errors are relative to PyTorch in f32.\n"
            yield from table(["configuration", "host to host", "device alone", "error"], rows)

    def steps(self) -> Iterator[str]:
        ours = [[f"{OURS} {record['precision']}", number(record["seconds"], 1e3)] for record in self.records(OUR_STEPS)]
        theirs = [
            [f"{THEIRS} {record['name']}", number(record["seconds"], 1e3)] for record in self.records(THEIR_STEPS)
        ]
        if ours or theirs:
            side, ratio, batch = STEP
            yield f"## Milliseconds for a first-stage step on {batch} crops of {side}x{side}/{ratio}\n"
            yield "evsharp's batch is in host memory, with raw events. PyTorch's is ready on the device.\n"
            yield from table(["configuration", "step"], ours + theirs)

    def outcomes(self) -> Iterator[str]:
        names: dict[tuple[str, str, str], list[str]] = {}
        for job in self.jobs:
            if job.status != Status.PASSED:
                names.setdefault((job.group, job.status, job.note.replace("|", "/")), []).append(job.name)
        if names:
            yield "## Jobs that failed or did not finish\n"
            rows = ([group, ", ".join(jobs), status, note] for (group, status, note), jobs in names.items())
            yield from table(["stage", "jobs", "outcome", "note"], rows)

    def verdict(self) -> Iterator[str]:
        for record in self.records(OURS)[:1]:
            yield f"- evsharp ran on {record['gpu']}."
        for record in self.records(PREPARATION):
            yield f"- PyTorch {record['torch']} ran on {record['gpu']}."
        for group in (VERIFY, SANITIZER):
            counts = Counter(job.status for job in self.of(group))
            word = "FAILED" if counts[Status.FAILED] else "passed" if set(counts) == {Status.PASSED} else "INCOMPLETE"
            scope = f", for {', '.join(self.options.ops)} only" if self.options.ops else ""
            tally = ", ".join(f"{count} {status}" for status, count in counts.items())
            yield f"- {group}: **{word}**{scope} ({tally})."
        if self.wrong():
            yield f"- evsharp's frames in {', '.join(self.wrong())}: **WRONG**, if PyTorch's in f32 are right."
        yield from self.speed()
        ranked = sorted(self.records(THEIR_STEPS), key=lambda record: record["seconds"])
        for record, best in zip(self.records(OUR_STEPS), ranked, strict=False):
            yield f"- A training step is {best['seconds'] / record['seconds']:.2f}x as fast as `{best['name']}`."

    def speed(self) -> Iterator[str]:
        precision = self.options.precisions[0]
        ours = next((record for record in self.records(OURS) if record["name"] == precision), None)
        theirs = [record for record in self.records(THEIRS) if is_right(THEIRS, record)]
        if not ours or not is_right(OURS, ours):
            yield f"- Speed: **not judged**, since evsharp in {precision} gave no frames that were found right."
            return
        headline = self.options.size == HEADLINE and self.options.torch_device == "cuda"

        def word(met: bool) -> str:
            return "not judged, being for 1280x640/4 on a GPU" if not headline else "met" if met else "MISSED"

        goal = word(ours["seconds"] <= GOAL_SECONDS)
        yield f"- The goal of {GOAL_SECONDS * 1e3:g} ms on an H100: **{goal}**. It took {ours['seconds'] * 1e3:.3f} ms."
        if not theirs:
            yield f"- The target of {SPEED_UP}x: **not judged**, since PyTorch gave no frames that were found right."
            return
        best = min(theirs, key=lambda record: record["seconds"])
        ratio = best["seconds"] / ours["seconds"]
        target = word(ratio >= SPEED_UP)
        if target == "met" and all(record["name"].startswith("eager") for record in theirs):
            target = "not judged, for want of a result from torch.compile"
        elif target == "met" and any(job.status != Status.PASSED for job in self.of(THEIRS)):
            target = "met against the configurations that finished"
        yield f"- The target of {SPEED_UP}x: **{target}**. {precision} is {ratio:.2f}x as fast as `{best['name']}`."
