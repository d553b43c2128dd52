"""Measures a server in ways that other load on the machine does not change.

The kernel counts how long each thread has run, how long it has waited for a CPU, and how often it
has gone to sleep. A server's *own time* is the time that has passed, less that wait.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tools.rig.server import Server
from tools.setup.errors import UnavailableError

LOOK_SECONDS = 0.1
LONGEST_WAIT_SECONDS = 60
# A server that never sleeps gains own time slowly on a busy machine. Either of these shows sooner
# that it has had its chance.
ENOUGH_CPU_SECONDS = 2
ENOUGH_TURNS = 2000
HAS_COUNTS = Path("/proc/self/schedstat").exists()


class BusyError(UnavailableError):
    """The machine was too busy for a verdict. Another try may give one."""


@dataclass(frozen=True)
class Effort:
    """Of one thread, since it began."""

    cpu_seconds: float = 0
    delay_seconds: float = 0  # Ready to run, and without a CPU. A wait is added when it ends.
    turns: int = 0  # On a CPU.
    sleeps: int = 0  # Voluntary context switches.
    is_ready: bool = False  # It needs only a CPU, or the disk.


def efforts(members: Iterable[psutil.Process]) -> dict[str, Effort]:
    """By each thread's id."""
    found = {}
    for member in members:
        with suppress(FileNotFoundError, ProcessLookupError):
            for thread in Path(f"/proc/{member.pid}/task").iterdir():
                with suppress(FileNotFoundError, ProcessLookupError):
                    found[thread.name] = _effort(thread)
    return found


def _effort(thread: Path) -> Effort:
    cpu, delay, turns = map(int, (thread / "schedstat").read_bytes().split())
    status = (thread / "status").read_bytes()
    sleeps = int(status.partition(b"\nvoluntary_ctxt_switches:")[2].split()[0])
    state = status.partition(b"\nState:")[2].split()[0]
    return Effort(cpu / 1e9, delay / 1e9, turns, sleeps, state in (b"R", b"D"))


def delay_seconds(server: Server) -> float:
    """How long the check and the server, which mostly take turns, have waited for a CPU."""
    ours = efforts([psutil.Process()]).values()
    its = efforts(server.members() if server.process else []).values()
    return sum(max((one.delay_seconds for one in each), default=0) for each in (ours, its))


class Stopwatch:
    """What a server has done from now until the latest look()."""

    def __init__(self, server: Server) -> None:
        self.seconds = self.cpu_seconds = 0.0
        self._server = server
        self._last, self._start = efforts(server.members()), time.monotonic()
        self._lost: dict[str, float] = {}
        self._turns: Counter[str] = Counter()
        self._sleeps: Counter[str] = Counter()

    def look(self) -> None:
        passed = time.monotonic() - self._start - self.seconds
        self.seconds += passed
        latest = efforts(self._server.members())
        for thread, now in latest.items():
            before = self._last.get(thread, Effort())
            ran, lost = now.cpu_seconds - before.cpu_seconds, now.delay_seconds
            lost -= before.delay_seconds
            if before.is_ready and now.is_ready and now.sleeps == before.sleeps:
                lost = passed - ran  # This includes a wait that has not ended.
            self.cpu_seconds += ran
            self._lost[thread] = self._lost.get(thread, 0) + lost
            self._turns[thread] += now.turns - before.turns
            self._sleeps[thread] += now.sleeps - before.sleeps
        self._last = latest

    @property
    def own_seconds(self) -> float:
        return self.seconds - max(self._lost.values(), default=0)

    @property
    def wake_ups(self) -> int:
        """Of the thread that had the most."""
        return max(self._sleeps.values(), default=0)

    def has_had(self, seconds: float) -> bool:
        """Whether it has had so much own time. Raises BusyError if that takes too long."""
        has_run = (
            self.cpu_seconds >= ENOUGH_CPU_SECONDS
            or max(self._turns.values(), default=0) >= ENOUGH_TURNS
        )
        if self.own_seconds >= seconds or (has_run and self.seconds >= seconds):
            return True
        if self.seconds > seconds + LONGEST_WAIT_SECONDS:
            raise BusyError(
                f"the machine is too busy: in {self.seconds:.0f} s, the server got only"
                f" {self.cpu_seconds:.2f} s on a CPU, though it was ready to run"
            )
        return False


def allow(server: Server, wait: Callable[[float], bool], seconds: float) -> bool:
    """Gives the server so much own time for something, and returns whether it was done.

    `wait` waits for it for the seconds that it is given, and returns the same.
    """
    if not server.process:
        return wait(seconds)
    if wait(min(seconds / 5, LOOK_SECONDS)):  # Most waits end here, and cost no look.
        return True
    stopwatch = Stopwatch(server)
    while not stopwatch.has_had(seconds):
        if wait(min(seconds, max(LOOK_SECONDS, seconds / 10))):
            return True
        stopwatch.look()
    return wait(0)
