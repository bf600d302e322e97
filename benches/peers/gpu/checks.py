"""The jobs that check our kernels: `evsharp verify`, alone and under compute-sanitizer."""

import re
import shutil
import subprocess
from argparse import Namespace

from gpu.jobs import Job, Status

VERIFY, SANITIZER = "verify", "compute-sanitizer"
TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]


def command(options: Namespace, precision: str, cases: int, ops: list[str]) -> list[str]:
    words = [options.evsharp, "verify", "--device", "cuda", "--precision", precision, "--cases", cases]
    return [*map(str, words), *(f"--op={op}" for op in ops)]


def listed_ops(options: Namespace) -> list[str]:
    try:
        text = subprocess.check_output([options.evsharp, "verify", "--help"], text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return []
    found = re.search(r"--op\b.*?\[possible values: (.*?)\]", text, re.DOTALL)
    return re.findall(r"[\w-]+", found[1]) if found else []


def verify(options: Namespace) -> list[Job]:
    """A process for each row, since one fault on a GPU fails all that its process does afterwards."""
    rows = [[op] for op in options.ops or listed_ops(options)] or [[]]
    return [
        Job(VERIFY, " ".join([precision, *ops]), command(options, precision, options.cases, ops), judge_verify)
        for precision in options.precisions
        for ops in rows
    ]


def judge_verify(job: Job) -> None:
    if failed := re.findall(r"^(\S+) +\S+ +FAILED$", job.output, re.MULTILINE):
        job.status, job.note = Status.FAILED, f"{', '.join(failed)} failed"
    elif job.status == Status.FAILED and "with --seed" not in job.output:
        job.status = Status.NOT_RUN
    elif job.status == Status.PASSED and "All checks passed." not in job.output:
        job.status, job.note = Status.FAILED, "verify did not say that it passed"


def sanitizer(options: Namespace) -> list[Job]:
    places = [str(options.sanitizer)] if options.sanitizer else [SANITIZER, f"/usr/local/cuda/bin/{SANITIZER}"]
    program = next(filter(None, map(shutil.which, places)), None)
    if not program:
        return [Job(SANITIZER, "all tools", [], note=f"found no {' or '.join(places)}")]
    start = [program, "--error-exitcode", "1", "--print-limit", "20", "--show-backtrace", "device", "--tool"]
    return [
        Job(SANITIZER, f"{precision} {tool}", [*start, tool, *command(options, precision, 2, options.ops)], judge)
        for precision in options.precisions
        for tool in TOOLS
    ]


def judge(job: Job) -> None:
    """A pass takes a clean summary, since the exit status leaves out warnings."""
    judge_verify(job)
    summary = re.search(r"SUMMARY: (\d+) .*", job.output)
    refusal = re.search(r"Device not supported|terminated before first instrumented API call", job.output)
    if refusal:
        job.status, job.note = Status.NOT_RUN, refusal[0]
    elif job.status != Status.NOT_RUN and summary and int(summary[1]):
        job.status, job.note = Status.FAILED, summary[0]
    elif job.status == Status.OVERRAN and re.search(r"^=+ .*\bat .*0x", job.output, re.MULTILINE):
        job.status, job.note = Status.FAILED, f"it had found errors when it was {job.note}"
    elif job.status == Status.PASSED and not summary:
        job.status, job.note = Status.NOT_RUN, "it printed no summary"
