"""Times SAN on the CPU in evsharp, OpenVINO, ONNX Runtime and PyTorch, one after the other, and prints a table.

The peers get the easy wins: their image encoder runs once per frame, and they are handed ready EGER tensors and floats.
evsharp's time includes all from the raw events and the 8-bit frame to 8-bit results.

The exit status is 1 if any engine's frames disagree with evsharp's in f32.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from cpu import chart, engines
from cpu.engines import PEERS, Case, Timing
from gpu.report import TOLERANCES

ROOT = Path(__file__).resolve().parents[2]
CASES = ["1280x640/4", "320x160/1", "640x480/1", "768x576/2"]
OURS = "evsharp"

Key = tuple[str, str]
"""An engine and a precision."""


def size(text: str) -> tuple[int, int, int]:
    width, height, ratio = map(int, re.split("[x/]", text))
    if min(width, height, ratio) < 1 or width % (16 * ratio) or height % (16 * ratio):
        raise argparse.ArgumentTypeError("the peers need a sensor whose sides are multiples of 16")
    return width, height, ratio


def measure(case: Case, binary: Path, peers: list[str]) -> dict[Key, Timing]:
    timings = {}
    for precision in ["f32", "bf16"] if engines.has_bf16() else ["f32"]:
        if ours := engines.evsharp(binary, case, precision):
            timings[OURS, precision] = ours
        for peer in (PEERS[name] for name in peers if precision in PEERS[name].precisions):
            timings[peer.name, precision] = peer.time(case, precision)
    return timings


def distance(timing: Timing, reference: Timing) -> float:
    """Between their 8-bit frames, as a share of the reference's norm."""
    frames, expected = timing.frames.astype(np.float64), reference.frames[: len(timing.frames)].astype(np.float64)
    # Not `norm`, whose threads would spin on into the next timing.
    return float(np.sqrt(np.square(frames - expected).sum() / np.square(expected).sum()))


def row(timings: dict[Key, Timing], precision: str, names: list[str]) -> list[str]:
    """Where evsharp lacks the precision, the peers are set against its f32."""
    ours = timings.get((OURS, precision), timings[OURS, "f32"]).seconds

    def milliseconds(seconds: float) -> str:
        return f"{1e3 * seconds:.{1 if seconds < 0.1 else 0}f}"

    theirs = (timings.get((name, precision)) for name in names)
    cells = [f"{milliseconds(timing.seconds)} ({timing.seconds / ours:.1f}x)" if timing else "" for timing in theirs]
    return [precision, milliseconds(ours) + ("" if (OURS, precision) in timings else " in f32"), *cells]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("cases", nargs="*", type=size, default=list(map(size, CASES)), metavar="WxH/RATIO")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    add("--latents", type=int, default=7)
    add("--seconds", type=float, default=1.5, help="a peer's runs are repeated until they have taken this long")
    add("--evsharp", type=Path, help="the binary, which is otherwise built")
    add("--chart", type=Path, help="an SVG or PNG file to draw")
    arguments = parser.parse_args()
    if arguments.latents < 1 or arguments.seconds <= 0:
        parser.error("--latents and --seconds must be positive")
    return arguments


def main() -> int:
    arguments = parse()
    if not arguments.evsharp:
        subprocess.run(["cargo", "build", "--release", "--package", "evsharp-cli"], cwd=ROOT, check=True)
    binary = arguments.evsharp or ROOT / "target/release/evsharp"
    names, panels, worst = [PEERS[name].name for name in arguments.peers], {}, dict[Key, float]()

    print("| " + " | ".join(["frame", "ratio", "precision", OURS, *names]) + " |\n|" + "---|" * (4 + len(names)))
    for width, height, ratio in arguments.cases:
        timings = measure(Case(width, height, ratio, arguments.latents, arguments.seconds), binary, arguments.peers)
        for precision in dict.fromkeys(precision for _, precision in timings):
            print(f"| {width}x{height} | {ratio} | {' | '.join(row(timings, precision, names))} |", flush=True)
        for key, timing in timings.items():
            worst[key] = max(worst.get(key, 0), distance(timing, timings[OURS, "f32"]))
        panels[f"{width}x{height}, ratio {ratio}"] = {" ".join(key): timing.seconds for key, timing in timings.items()}

    print("\nMilliseconds for each latent frame, and how many times as fast evsharp is.")
    print(", ".join(f"{PEERS[name].name} {re.split('[-+]', PEERS[name].version)[0]}" for name in arguments.peers))
    print("The frames' largest distance from evsharp's in f32:")
    wrong = [key for key, error in worst.items() if not error <= TOLERANCES[key[1]]]
    for key, error in list(worst.items())[1:]:
        print(f"  {' '.join(key)}: {error:.1e}{', WRONG' if key in wrong else ''}")
    if arguments.chart and not wrong:
        chart.draw(panels, f"Sharp frames a second from SAN, on {os.cpu_count()} CPU cores", arguments.chart)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
