"""Runs programs that may hang, flood their output or leave children behind."""

import ctypes
import mmap
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MEMORY_MIB = 768
TOO_MUCH_MEMORY = f"it wanted more than {MEMORY_MIB} MiB of memory"
MAX_OUTPUT_BYTES = 16 << 20
KEPT_BYTES = 64 << 10  # Of the output's start, and as many of its end.
PR_SET_CHILD_SUBREAPER = 36

_leaving = threading.Event()


class OutOfTimeError(Exception):
    """The time for a whole check has passed."""


@dataclass(frozen=True)
class Ended:
    status: int  # Minus the signal, if one killed it.
    output: str
    cut_short: str = ""  # Why it was killed: "time", "memory", "output" or "unwanted".


@dataclass(frozen=True)
class Running:
    pid: int
    parent: int
    session: int


def run(
    command: Sequence[str | Path],
    *,
    seconds: float,
    folder: Path,
    memory_bytes: int | None = None,
    environment: Mapping[str, str] | None = None,
    unwanted: threading.Event = _leaving,
) -> Ended:
    """Runs a command in a process group of its own, and ends that group."""
    give_up = time.monotonic() + seconds
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            cwd=folder,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        cut_short = ""
        try:
            # WNOWAIT leaves it a zombie, so that its group's number is still ours to signal.
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            while not cut_short and os.waitid(os.P_PID, process.pid, flags) is None:
                time.sleep(0.02)
                if unwanted.is_set() or _leaving.is_set():
                    cut_short = "unwanted"
                elif os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
                    cut_short = "output"
                elif memory_bytes and _most_resident(process.pid) > memory_bytes:
                    cut_short = "memory"
                elif time.monotonic() > give_up:
                    cut_short = "time"
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        size = os.fstat(output.fileno()).st_size
        kept = os.pread(output.fileno(), KEPT_BYTES, 0)
        kept += os.pread(output.fileno(), KEPT_BYTES, max(len(kept), size - KEPT_BYTES))
    return Ended(process.returncode, kept.decode(errors="replace"), cut_short)


def _most_resident(pid: int) -> int:
    """The bytes that the process holds, or its largest descendant."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0
    children = []
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return max([pages * mmap.PAGESIZE, *(_most_resident(int(child)) for child in children)])


@contextmanager
def leaving_none_behind(seconds: int = 0) -> Iterator[None]:
    """Ends whatever run() started, also what has left its group, however the block ends.

    As a subreaper this process, and not init, inherits the orphans among its descendants.
    With `seconds`, it raises OutOfTimeError in the block when they have passed.
    """

    def interrupt(number: int, _frame: object) -> None:
        _leaving.set()
        raise OutOfTimeError if number == signal.SIGALRM else KeyboardInterrupt

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        while orphans := _children_in_other_sessions():
            for pid in orphans:
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _children_in_other_sessions() -> list[int]:
    us, ours = os.getpid(), os.getsid(0)
    return [each.pid for each in everyone() if each.parent == us and each.session != ours]


def everyone() -> list[Running]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError):
            stat = Path(f"/proc/{pid}/stat").read_bytes()
            _state, parent, _group, session, *_ = stat.rpartition(b")")[2].split()
            found.append(Running(int(pid), int(parent), int(session)))
    return found


def in_session(leader: int) -> list[int]:
    return [each.pid for each in everyone() if each.session == leader]


@contextmanager
def memory_capped(leader: int) -> Iterator[threading.Event]:
    """Kills any process of that session which passes the cap, and sets the event.

    Files that it has mapped do not count. The caller must not reap the leader before the end.
    """
    exceeded, over = threading.Event(), threading.Event()

    def watch() -> None:
        while not over.wait(0.03):
            for pid in in_session(leader):
                with suppress(OSError, ValueError):
                    _size, resident, mapped, *_ = Path(f"/proc/{pid}/statm").read_text().split()
                    if (int(resident) - int(mapped)) * mmap.PAGESIZE > MEMORY_MIB << 20:
                        exceeded.set()
                        os.kill(pid, signal.SIGKILL)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield exceeded
    finally:
        over.set()
        watcher.join()


@cache
def fixed_addresses() -> tuple[str, ...]:
    """Older sanitizers crash at random where the kernel spreads addresses over 32 bits."""
    allowed = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    return ("setarch", "-R") if allowed else ()
