"""Child processes that never outlive the harness."""

import os
import resource
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Command = Sequence[str | int | Path]
GRACE_SECONDS = 6  # A stage may take 5 to finish its replies.


class VoidError(Exception):
    """A reply was wrong, a request failed or a program did: the cell's figures mean nothing."""


@dataclass(frozen=True)
class Finished:
    output: str
    cpu_seconds: float
    seconds: float


def pinned(cpus: Sequence[int], command: Command) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, command)]


@contextmanager
def child(
    command: Command, stdout: IO[bytes] | int, stderr: IO[bytes] | int, folder: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command, and on leaving ends it and everything that it started.

    In a session of its own it does not see the terminal's Ctrl-C, and its process group holds its
    children. The death signal covers a harness that is killed outright.
    """
    process = subprocess.Popen(
        ["setpriv", "--pdeathsig", "TERM", *map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        start_new_session=True,
    )
    with process:
        try:
            yield process
        finally:
            _stop(process)


def run(command: Command, timeout: float, folder: Path | None = None) -> Finished:
    """Runs a command to its end. Raises VoidError if it fails or is late."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.monotonic()
    with child(command, subprocess.PIPE, subprocess.PIPE, folder) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise VoidError(f"the load did not finish in {timeout:.0f} s") from None
    seconds = time.monotonic() - start
    if process.returncode != 0:
        raise VoidError(f"the load {ending(process.returncode)}: {last_words(errors or output)}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Finished(output.decode(errors="replace"), cpu, seconds)


def ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def last_words(output: bytes) -> str:
    """The end of a program's output, as one printable line."""
    text = " ".join(output.decode(errors="replace").strip().splitlines()[-2:])[-300:]
    return "".join(c if c.isprintable() else " " for c in text) or "it said nothing"


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C, and only the first counts, so that clearing up finishes."""

    def interrupt(_number: int, _frame: object) -> None:
        for number in previous:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
