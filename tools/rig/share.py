"""Gives a server a share of one core, without root, and says whether it really had that share.

governor.py takes the core from the server for a few milliseconds whenever the server is over its
share. The server gets no signal, and none of its calls is interrupted.
Nothing here needs systemd or a cgroup's CPU controller, which many users are not given.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.rig import processes, usage
from tools.rig.processes import Command, Process
from tools.setup.errors import FailedError, UsageError

LEAST, MOST = 10, 80  # Percent of a core.
TOLERANCE = 0.1  # Of the share.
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

    It keeps a lower priority afterwards. If it `forks` for each client, no clock counts all of
    its time, so the governor leaves the core free for that share of the time instead.
    """
    check(percent)
    command: Command = [sys.executable, "-I", "-S", GOVERNOR, percent]
    command = [*command, "forks" if forks else "steady", *(each.pid for each in server.members())]
    with Process(processes.pinned([cpu], command), grace=1, stdout=subprocess.PIPE) as governor:
        assert governor.stdout
        with governor.stdout:
            governor.stdout.readline()
        share, start, idle_before = Share(percent), time.monotonic(), _idle_seconds(cpu)
        yield share
        share.idle_percent = 100 * (_idle_seconds(cpu) - idle_before) / (time.monotonic() - start)
        if governor.status() is not None:
            raise FailedError(f"the program that sets the share of a core {governor.ending()}")


def _idle_seconds(cpu: int) -> float:
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    idle, iowait = next(line[4:6] for line in lines if line[0] == f"cpu{cpu}")
    return (int(idle) + int(iowait)) * usage.TICK_NS / 1e9
