"""What a server has used, read from the kernel: all its processes and all their threads."""

import ctypes
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.results import Figures

TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
MIN_TICKS = 5  # Fewer samples say nothing of the split between user and system time.
GONE = (FileNotFoundError, ProcessLookupError)

libc = ctypes.CDLL(None, use_errno=True)


@dataclass
class Usage:
    cpu_ns: int = 0
    user_ticks: int = 0
    system_ticks: int = 0
    thread_ns: dict[int, int] = field(default_factory=dict)  # Of threads that are still alive.
    thread_switches: dict[int, int] = field(default_factory=dict)


def family(pid: int) -> list[int]:
    """The processes in the session that `pid` leads."""
    members = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(*GONE, PermissionError):
            if os.getsid(int(name)) == pid:
                members.append(int(name))
    return members


def read(pid: int) -> Usage:
    usage = Usage()
    for member in family(pid):
        with suppress(*GONE):
            _add_process(usage, member)
    return usage


def spent(before: Usage, after: Usage, requests: float) -> Figures:
    """The cost of each request that was served between two readings."""
    cpu_us = (after.cpu_ns - before.cpu_ns) / 1000 / requests
    user = after.user_ticks - before.user_ticks
    ticks = user + after.system_ticks - before.system_ticks
    switches = _growth(before.thread_switches, after.thread_switches)
    return {
        "cpu_us": cpu_us,
        # The kernel knows the total exactly, but only samples which mode it was spent in.
        "user_us": cpu_us * user / ticks if ticks >= MIN_TICKS else None,
        "system_us": cpu_us * (ticks - user) / ticks if ticks >= MIN_TICKS else None,
        "switches": sum(switches) / requests if _all_threads_seen(before, after) else None,
        "busiest_thread": busiest_thread(before, after),
    }


def busiest_thread(before: Usage, after: Usage) -> float | None:
    """The percentage of the CPU time that one thread took; None if it may have ended."""
    if not _all_threads_seen(before, after):
        return None
    times = _growth(before.thread_ns, after.thread_ns)
    return 100 * max(times) / sum(times)


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def reset_peak(pid: int) -> None:
    for member in family(pid):
        with suppress(*GONE, PermissionError):
            Path(f"/proc/{member}/clear_refs").write_text("5")


def memory_mib(pid: int) -> float:
    """Resident memory and page tables."""
    return _status_mib(pid, "VmRSS|VmPTE")


def kernel_mib() -> float:
    """The whole machine's kernel stacks and unreclaimable objects, sockets among them."""
    return _sum_fields(Path("/proc/meminfo"), "KernelStack|SUnreclaim") / 1024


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
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user, system, reaped_user, reaped_system = map(int, fields[11:15])
    usage.cpu_ns += (reaped_user + reaped_system) * TICK_NS
    usage.user_ticks += user + reaped_user
    usage.system_ticks += system + reaped_system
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


def _status_mib(pid: int, names: str) -> float:
    total = 0
    for member in family(pid):
        with suppress(*GONE):
            total += _sum_fields(Path(f"/proc/{member}/status"), names)
    return total / 1024


def _sum_fields(file: Path, names: str) -> int:
    text = file.read_text(errors="replace")
    return sum(map(int, re.findall(rf"^(?:{names}):\s+(\d+)", text, re.MULTILINE)))
