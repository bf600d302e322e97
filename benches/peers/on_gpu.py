"""Checks evsharp on the first GPU and times it beside PyTorch, within a deadline.

It needs Python 3.11, NumPy, PyTorch, and a binary that may come from another machine:

    cargo build --release -p evsharp-cli

First `evsharp verify` and compute-sanitizer run, while other cores fill the cache of `torch.compile`. Then the timings
run one at a time. The output folder holds report.md, results.json and log.txt, which are current after every job.

The exit status is 1 if a check failed or our frames were wrong, 3 if a check or our own timing did not run to its end,
and otherwise 0. A missed target does not change it.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

from gpu import checks
from gpu.jobs import Job, Runner, Status
from gpu.report import HEADLINE, TOLERANCES, Report
from gpu.timings import Timings

RELEASE = Path(__file__).resolve().parents[2] / "target" / "release"
MODES = ["eager", "compile", "max-autotune"]

# The share of the deadline that the checks and the warm-up may take.
CHECKING = 0.33


def size(text: str) -> tuple[int, ...]:
    width, height, ratio = map(positive, re.split("[x/]", text))
    if width % (16 * ratio) or height % (16 * ratio):
        raise argparse.ArgumentTypeError("the network in PyTorch needs a sensor whose sides are multiples of 16")
    return width, height, ratio


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def path(text: str) -> Path:
    return Path(text).absolute()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--output", type=path, required=True, help="a folder for the results")
    add("--evsharp", type=path, default=RELEASE / "evsharp", help="the command line's binary")
    add("--sanitizer", type=path, help="compute-sanitizer, if it is neither on PATH nor in /usr/local/cuda")
    add("--deadline", type=positive, default=465, metavar="SECONDS")
    add("--size", type=size, default=HEADLINE, metavar="WxH/RATIO")
    add("--latents", type=positive, default=7)
    add("--runs", type=positive, default=9, help="for each of PyTorch's medians; evsharp's take more")
    add("--cases", type=positive, default=16, help="for each of verify's rows and variants")
    add("--ops", nargs="+", default=[], help="check only these")
    add("--precisions", nargs="+", choices=TOLERANCES, default=["f16", "bf16", "f32"], help="ours; the first is judged")
    add("--modes", nargs="+", choices=MODES, default=MODES, help="PyTorch's")
    add("--torch-device", choices=["cuda", "cpu"], default="cuda")
    return parser.parse_args()


def run(options: argparse.Namespace, scratch: Path) -> int:
    def on_end(job: Job) -> None:
        report.write()
        if job.group != checks.VERIFY or job.status != Status.PASSED:
            outcome = f"{job.status}, {job.note}" if job.note else f"done in {job.seconds:.0f} s"
            print(f"- {job.group}, {job.name}: {outcome}", flush=True)

    runner = Runner(options.deadline, options.output / "log.txt", on_end)
    verify, sanitizer, timings = checks.verify(options), checks.sanitizer(options), Timings(options, scratch)
    preparation = [timings.reference, *timings.warm_ups]
    report = Report(options, [*verify, *sanitizer, *preparation, *(job for job, _ in timings.timed)])
    cores = len(os.sched_getaffinity(0))
    quarter, half = max(1, cores // 4), max(1, cores // 2)
    print("## Progress\n", flush=True)
    try:
        runner.run(CHECKING * options.deadline, (verify, quarter), (sanitizer, quarter), (preparation, half))
        # The compiler chose these launch sizes on a busy GPU. Without the files, it measures again.
        for choice in list(Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.best_config")):
            choice.unlink()
        if not timings.reference.records:
            runner.run(30, ([timings.reference], 1))
        for job, seconds in timings.schedule():
            runner.run(seconds, ([job], 1))
        # Checks that ran out of time get what is left.
        late = [job for job in verify + sanitizer if job.status == Status.OVERRAN or job.command and not job.seconds]
        runner.run(options.deadline, (late, half))
    except KeyboardInterrupt:
        print("- Interrupted.")
    print(f"\n{report.write()}", flush=True)
    return report.exit_status()


def main() -> int:
    options = parse()
    options.output.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", f"{scratch}/inductor")
        return run(options, Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
