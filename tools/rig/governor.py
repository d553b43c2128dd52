"""A program that keeps a server off its core whenever the server has used more than its share.

share.py starts it on that core: governor.py PERCENT (forks | steady) PID...
"""

import os
import signal
import struct
import sys
import time
from contextlib import suppress

# With autogroup the scheduler weighs sessions against each other; without it, or inside a CPU
# cgroup, it weighs threads: sched(7). So each spinner is a thread and a session of its own.
SPINNERS = 16
# A spinner weighs 1024, and a thread with these nice values 110 and 15. So the spinners can hold
# about 50 runnable threads to a quarter of the core, or 360. The lowest is only for when it must
# be, because any other program on the core can then starve the server.
LOW_PRIORITY, LOWEST_PRIORITY = 10, 19
LOOK_SECONDS = 0.001
MAX_SAVED_SECONDS = 0.001  # A server that has been idle may use this much at once.
MAX_OWED_SECONDS = 0.008  # A server that is further over its share outweighs the spinners.
DEADLINE = struct.Struct("d")


class Stopwatch:
    """Of the CPU time of some processes, with all their threads."""

    def __init__(self, pids: list[int]) -> None:
        # The kernel's numbers for these clocks, as clock_getcpuclockid() makes them.
        self._readings = {~pid << 3 | 2: 0.0 for pid in pids}
        self.lap()

    def lap(self) -> float:
        used = 0.0
        for clock, before in self._readings.items():
            with suppress(OSError):  # Its process has ended.
                self._readings[clock] = time.clock_gettime(clock)
            used += self._readings[clock] - before
        return used


class Spinner:
    """A process that spins when it is told to. It ends with the governor, however that ends."""

    def __init__(self) -> None:
        governor = os.getpid()
        reading, self.pipe = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(self.pipe)
            os.setsid()
            while message := os.read(reading, DEADLINE.size):
                [deadline] = DEADLINE.unpack(message)
                while time.monotonic() < deadline and os.getppid() == governor:
                    pass
            os._exit(0)
        os.close(reading)


def spin_until(deadline: float, spinners: list[Spinner]) -> None:
    for spinner in spinners:
        os.write(spinner.pipe, DEADLINE.pack(deadline))
    while time.monotonic() < deadline:
        pass


def lower_priority(pids: list[int], nice: int) -> None:
    """Given a process group, the call reaches every thread, and the children too."""
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):  # It has ended, or is lower already.
            os.setpriority(os.PRIO_PGRP, os.getpgid(pid), nice)


def govern(share: float, forks: bool, server: list[int], spinners: list[Spinner]) -> None:
    lower_priority(server, nice := LOW_PRIORITY)
    # No clock counts children that come and go. Then all the time that is not ours counts as used.
    stopwatch = Stopwatch([os.getpid(), *(each.pid for each in spinners)] if forks else server)
    print("ready", flush=True)
    credit, last_look = 0.0, time.monotonic()
    while True:
        time.sleep(LOOK_SECONDS)
        now = time.monotonic()
        passed, last_look = now - last_look, now
        used = passed - stopwatch.lap() if forks else stopwatch.lap()
        credit = min(credit + share * passed - used, MAX_SAVED_SECONDS)
        if credit < -MAX_OWED_SECONDS and nice != LOWEST_PRIORITY:
            lower_priority(server, nice := LOWEST_PRIORITY)
        if credit < 0:
            spin_until(now - credit / share, spinners)


def main() -> None:
    percent, kind, *pids = sys.argv[1:]
    spinners = [Spinner() for _ in range(SPINNERS - 1)]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        govern(int(percent) / 100, kind == "forks", [int(pid) for pid in pids], spinners)
    finally:
        # The rig would count an orphan's CPU time as the server's.
        for spinner in spinners:
            os.close(spinner.pipe)
        for _ in spinners:
            os.wait()


if __name__ == "__main__":
    main()
