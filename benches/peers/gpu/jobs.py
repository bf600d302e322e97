"""Runs commands under a deadline, and keeps what they print."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

# Of each end of a job's output.
KEPT_CHARACTERS = 60_000


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    OVERRAN = "out of time"
    NOT_RUN = "not run"


@dataclass
class Job:
    group: str
    name: str
    command: list[str]
    judge: Callable[["Job"], None] | None = None
    """Corrects the status and the note, which otherwise follow from how the command ended."""
    status: Status = Status.NOT_RUN
    note: str = "its turn did not come"
    seconds: float = 0
    output: str = ""
    records: list[dict[str, Any]] = field(default_factory=list)
    """The lines of JSON that it printed, even if it went on to fail."""


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            children += [int(status.parent.name)] if f"\nPPid:\t{pid}\n".encode() in status.read_bytes() else []
    return children + [later for child in children for later in descendants(child)]


class Process:
    def __init__(self, job: Job) -> None:
        # A file, since a pipe fills up, and stays open for as long as any grandchild lives.
        self.job, self.start, self.file = job, time.monotonic(), tempfile.TemporaryFile()
        self.child = subprocess.Popen(
            job.command,
            stdin=subprocess.DEVNULL,
            stdout=self.file,
            stderr=subprocess.STDOUT,
            cwd=Path(__file__).parents[1],
            process_group=0,
        )

    def end(self) -> None:
        job, code = self.job, self.child.poll()
        # Nothing may run on into a timing: neither its group, nor a child that has left the group.
        for pid in [-self.child.pid, *(descendants(self.child.pid) if code is None else [])]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(1)
        with self.file:
            self.file.seek(0)
            job.output = self.file.read().decode(errors="replace")
        job.seconds, lines = time.monotonic() - self.start, job.output.strip().splitlines()
        for line in lines:
            with contextlib.suppress(ValueError):
                job.records += [json.loads(line)] if line.startswith('{"') else []
        if code is None:
            job.status, job.note = Status.OVERRAN, f"stopped after {job.seconds:.0f} s"
        elif code:
            messages = [line for line in lines if not line.startswith('{"')]
            job.status, job.note = Status.FAILED, f"exit status {code}: {''.join(messages[-1:])[:160]}"
        else:
            job.status, job.note = Status.PASSED, ""
        if job.judge:
            job.judge(job)


class Runner:
    def __init__(self, seconds: float, log: Path, on_end: Callable[[Job], None]) -> None:
        self.deadline, self.log, self.on_end = time.monotonic() + seconds, log, on_end
        log.write_text("")

    def run(self, seconds: float, *queues: tuple[list[Job], int]) -> None:
        """Works through all the queues at once, each with its number of processes, for `seconds` at most."""
        deadline = min(self.deadline, time.monotonic() + seconds)
        lanes: list[tuple[list[Job], int, list[Process]]] = [(list(jobs), width, []) for jobs, width in queues]
        try:
            while time.monotonic() < deadline and any(waiting or running for waiting, _, running in lanes):
                for waiting, width, running in lanes:
                    for process in [process for process in running if process.child.poll() is not None]:
                        running.remove(process)
                        self.end(process)
                    if waiting and len(running) < width:
                        running += self.start(waiting.pop(0))
                time.sleep(0.05)
        finally:
            for process in [process for _, _, running in lanes for process in running]:
                self.end(process)

    def start(self, job: Job) -> list[Process]:
        try:
            if job.command:
                return [Process(job)]
        except OSError as error:
            job.note = str(error)
        self.on_end(job)
        return []

    def end(self, process: Process) -> None:
        process.end()
        job, output = process.job, process.job.output
        if len(output) > 2 * KEPT_CHARACTERS:
            output = f"{output[:KEPT_CHARACTERS]}\n[...]\n{output[-KEPT_CHARACTERS:]}"
        with self.log.open("a") as log:
            log.write(f"==== {job.group}, {job.name}: {job.status}\n$ {shlex.join(job.command)}\n{output}\n")
        self.on_end(job)
