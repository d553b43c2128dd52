"""What a server has used, read from the kernel: all its processes and all their threads."""

import ctypes
import os
import re
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tools.rig.processes import Process

TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
MIN_TICKS = 5  # Fewer samples say nothing of the split between user and system time.
GONE = (FileNotFoundError, ProcessLookupError, psutil.Error)
UNCOUNTED = (
    "its children end without being waited for, so the kernel drops their CPU time, and no cgroup"
    " could be made to count it; collect them with waitpid(), or run this as root"
)

libc = ctypes.CDLL(None, use_errno=True)


@dataclass
class Usage:
    cpu_ns: int = 0
    user_ticks: int = 0
    system_ticks: int = 0
    thread_ns: dict[int, int] = field(default_factory=dict)  # Of threads that are still alive.
    thread_switches: dict[int, int] = field(default_factory=dict)
    pids: set[int] = field(default_factory=set)
    reaped_work: int = 0  # Page faults and switches of ended children. Every child has some.
    ignores_children: bool = False
    forks: bool = False  # It is known to start a process for each client.
    is_whole: bool = False  # A cgroup has counted the CPU time, so none can be missing.


class Meter:
    """Where it may, it puts the processes into a cgroup, which counts even those that vanish."""

    def __init__(self, process: Process, group: Path | None = None, forks: bool = False) -> None:
        self.process, self._group, self._forks = process, group, forks

    def read(self) -> Usage:
        self.process.reap_orphans()
        usage = Usage(cpu_ns=round(self.process.cpu_seconds * 1e9), forks=self._forks)
        usage.reaped_work = self.process.switches
        for member in self.process.members():
            with suppress(*GONE):
                _add_process(usage, member.pid)
        if self._group:
            counts = _fields(self._group / "cpu.stat")
            usage.cpu_ns, usage.is_whole = counts["usage_usec"] * 1000, True
            usage.user_ticks = counts["user_usec"] * 1000 // TICK_NS
            usage.system_ticks = counts["system_usec"] * 1000 // TICK_NS
        return usage

    def peak_mib(self) -> float:
        """Of the processes that are there now."""
        return sum(each.get("VmHWM", 0) for each in self._read_each("status")) / 1024

    def reset_peak(self) -> None:
        for member in self.process.members():
            with suppress(*GONE, PermissionError):
                Path(f"/proc/{member.pid}/clear_refs").write_text("5")

    def memory_mib(self) -> float:
        """Resident memory and page tables. A page that several processes share counts once."""
        statuses, shares = self._read_each("status"), self._read_each("smaps_rollup")
        files = max((each.get("RssFile", 0) for each in statuses), default=0)
        tables = sum(each.get("VmPTE", 0) for each in statuses)
        own = sum(each.get("Pss_Anon", 0) + each.get("Pss_Shmem", 0) for each in shares)
        return (files + tables + own) / 1024

    def _read_each(self, name: str) -> list[dict[str, int]]:
        found = []
        for member in self.process.members():
            with suppress(*GONE):
                found.append(_fields(Path(f"/proc/{member.pid}/{name}")))
        return found


@contextmanager
def new_cgroup() -> Iterator[Path | None]:
    """An empty one below our own. Root may make one, and so may a desktop's terminal."""
    mounts = [each.mountpoint for each in psutil.disk_partitions(True) if each.fstype == "cgroup2"]
    ours = re.search(r"(?m)^0::/(.*)", Path("/proc/self/cgroup").read_text())
    group = None
    with suppress(OSError):
        if mounts and ours:
            group = Path(tempfile.mkdtemp(prefix="ladder-", dir=Path(mounts[0], ours[1])))
    try:
        yield group
    finally:
        with suppress(OSError):
            if group:
                group.rmdir()


def metered(process: Process, group: Path | None, forks: bool = False) -> Meter:
    """`group` is from new_cgroup(), and must outlive the process."""
    try:
        for member in process.members() if group else ():
            with suppress(ProcessLookupError):
                Path(f"{group}/cgroup.procs").write_text(str(member.pid))
    except OSError:
        group = None
    return Meter(process, group, forks)


def cpu_ns(readings: list[Usage]) -> int | None:
    """Between the first reading and the last. None if some of it may be missing."""
    before, after = readings[0], readings[-1]
    if not after.is_whole and loses_children(readings):
        return None
    return after.cpu_ns - before.cpu_ns


def loses_children(readings: list[Usage]) -> bool:
    """Whether processes may have ended with nobody to collect their totals."""
    none_reaped = readings[-1].reaped_work == readings[0].reaped_work
    return readings[-1].ignores_children or (
        none_reaped and (readings[-1].forks or _some_vanished(readings))
    )


def has_brief_children(readings: list[Usage]) -> bool:
    return loses_children(readings) or readings[-1].reaped_work != readings[0].reaped_work


def _some_vanished(readings: list[Usage]) -> bool:
    return any(reading.pids - readings[-1].pids for reading in readings)


def spent(readings: list[Usage], requests: float) -> dict[str, float | None]:
    """The cost of each request that was served between the first reading and the last."""
    before, after = readings[0], readings[-1]
    total = cpu_ns(readings)
    figures = dict.fromkeys(("cpu_us", "user_us", "system_us", "switches", "busiest_thread"))
    if total is None:
        return figures
    figures["cpu_us"] = cpu_us = total / 1000 / requests
    user = after.user_ticks - before.user_ticks
    ticks = user + after.system_ticks - before.system_ticks
    if ticks >= MIN_TICKS:
        # The kernel knows the total exactly, but only samples which mode it was spent in.
        figures["user_us"] = cpu_us * user / ticks
        figures["system_us"] = cpu_us * (ticks - user) / ticks
    if _all_threads_seen(before, after):
        figures["switches"] = sum(_growth(before.thread_switches, after.thread_switches)) / requests
    figures["busiest_thread"] = busiest_thread(before, after)
    return figures


def busiest_thread(before: Usage, after: Usage) -> float | None:
    """The percentage of the CPU time that one thread took; None if it may have ended."""
    if not _all_threads_seen(before, after):
        return None
    times = _growth(before.thread_ns, after.thread_ns)
    return 100 * max(times) / sum(times)


def kernel_mib() -> float:
    """The whole machine's kernel stacks and unreclaimable objects, sockets among them."""
    fields = _fields(Path("/proc/meminfo"))
    return (fields["KernelStack"] + fields["SUnreclaim"]) / 1024


def _add_process(usage: Usage, pid: int) -> None:
    # Unlike the files in /proc, a process's clock is in nanoseconds and includes threads that have
    # ended. io_uring's workers are threads of the process, so it includes them too.
    clock = ctypes.c_int()
    if libc.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        return
    try:
        usage.cpu_ns += time.clock_gettime_ns(clock.value)
    except OSError:  # It has just gone.
        return
    usage.pids.add(pid)
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user, system, reaped_user, reaped_system = map(int, fields[11:15])
    reaped_work, ignored_signals = int(fields[8]), int(fields[30])
    usage.cpu_ns += (reaped_user + reaped_system) * TICK_NS
    usage.user_ticks += user + reaped_user
    usage.system_ticks += system + reaped_system
    usage.reaped_work += reaped_work
    usage.ignores_children |= bool(ignored_signals & 1 << (signal.SIGCHLD - 1))
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(*GONE), open(f"/proc/{pid}/task/{thread}/schedstat", "rb", 0) as file:
            running_ns, _waiting_ns, times_scheduled = map(int, file.read().split())
            usage.thread_ns[int(thread)] = running_ns
            usage.thread_switches[int(thread)] = times_scheduled


def _growth(before: dict[int, int], after: dict[int, int]) -> list[int]:
    return [value - before.get(thread, 0) for thread, value in after.items()]


def _all_threads_seen(before: Usage, after: Usage) -> bool:
    seen = sum(_growth(before.thread_ns, after.thread_ns))
    return seen > 0 and seen >= 0.95 * (after.cpu_ns - before.cpu_ns)


def _fields(file: Path) -> dict[str, int]:
    """Of a file of the kernel's that has a name and a number on each line."""
    pairs = re.findall(r"(?m)^(\w+):?\s+(\d+)", file.read_text(errors="replace"))
    return {name: int(number) for name, number in pairs}
