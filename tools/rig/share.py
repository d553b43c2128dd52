"""Gives a server a share of one core, without root, and says whether it really had that share.

The server gets the lowest priority, and governor.py takes the core from it for a few milliseconds
whenever it is over its share. The server gets no signal, and none of its calls is interrupted.
Nothing here needs systemd or a cgroup's CPU controller, which many users are not given.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tools.rig import processes, usage
from tools.rig.processes import Process
from tools.setup.errors import FailedError, UsageError

LEAST, MOST = 5, 80  # Percent of a core.
TOLERANCE = 0.1  # Of the share.
LOWEST_PRIORITY = 19
AUTOGROUP_SECONDS = 5
GOVERNOR = Path(__file__).with_name("governor.py")


@dataclass
class Share:
    percent: int
    idle_percent: float = 0  # How much of the time the core had nothing to do. Known at the end.

    def was_given(self, used_percent: float) -> bool:
        """A server that waits for its clients uses less than its share, but then the core idles."""
        least, most = self.percent * (1 - TOLERANCE), self.percent * (1 + TOLERANCE)
        return used_percent <= most and used_percent + self.idle_percent >= least


def check(percent: int) -> None:
    if not LEAST <= percent <= MOST:
        raise UsageError(f"a share of a core is from {LEAST} to {MOST} percent, not {percent}")


@contextmanager
def limited(server: Process, cpu: int, percent: int, forks: bool = False) -> Iterator[Share]:
    """Holds a server that is pinned to `cpu` to its share, until the block ends.

    It keeps its low priority afterwards. If it `forks` for each client, no clock counts all of its
    time, so the governor leaves the core free for that share of the time instead.
    """
    check(percent)
    members = server.members()
    _lower_priority(members)
    clocks = [] if forks else [usage.cpu_clock(member.pid) for member in members]
    command = [sys.executable, "-I", "-S", str(GOVERNOR), str(percent)]
    command += [str(clock) for clock in clocks if clock is not None]
    with Process(processes.pinned([cpu], command), grace=1, stdout=subprocess.PIPE) as governor:
        assert governor.stdout
        with governor.stdout:
            governor.stdout.readline()
        share, start, idle_before = Share(percent), time.monotonic(), _idle_seconds(cpu)
        yield share
        share.idle_percent = 100 * (_idle_seconds(cpu) - idle_before) / (time.monotonic() - start)
        if governor.status() is not None:
            raise FailedError(f"the program that sets the share of a core {governor.ending()}")


def _lower_priority(members: list[psutil.Process]) -> None:
    """The scheduler weighs either sessions or threads against each other, so we lower both.

    It weighs sessions where autogroup is on, and the process is in the root CPU cgroup: sched(7).
    """
    sessions: dict[int, int] = {}
    for member in members:
        with suppress(*usage.GONE):
            sessions.setdefault(os.getsid(member.pid), member.pid)
            for thread in member.threads():
                with suppress(ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, thread.id, LOWEST_PRIORITY)
    for pid in sessions.values():
        _lower_autogroup(pid)


def _lower_autogroup(pid: int) -> None:
    deadline = time.monotonic() + AUTOGROUP_SECONDS
    while time.monotonic() < deadline:
        try:
            Path(f"/proc/{pid}/autogroup").write_text(str(LOWEST_PRIORITY))
        except BlockingIOError:  # Without root, the whole machine may do this 10 times a second.
            time.sleep(0.01)
            continue
        except OSError:  # The kernel has no autogroup. Any other cause shows in the measured share.
            pass
        return


def _idle_seconds(cpu: int) -> float:
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    idle, iowait = next(line[4:6] for line in lines if line[0] == f"cpu{cpu}")
    return (int(idle) + int(iowait)) * usage.TICK_NS / 1e9
