"""The machine: what it is, and which of its CPUs the server and the load get."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools.bench import network
from tools.rig.processes import Command
from tools.setup import build
from tools.setup.paths import ROOT


@dataclass(frozen=True)
class Placement:
    server: tuple[int, ...]
    load: tuple[int, ...]

    @property
    def shared(self) -> bool:
        return bool(set(self.server) & set(self.load))


def cores() -> list[list[int]]:
    """The CPUs that this process may use, with hyper-threads of one core together."""
    found: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        found.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    return list(found.values())


def place(threads: int, available: list[list[int]]) -> Placement:
    """A core for each server thread and the rest for the load, which shares if none is left."""
    if len(available) == 1:  # Two hyper-threads are further apart than one.
        available = [[cpu] for cpu in available[0]]
    server = tuple(core[0] for core in available[:threads])
    return Placement(
        server, tuple(cpu for core in available[threads:] or available for cpu in core)
    )


def anywhere(available: list[list[int]]) -> Placement:
    """Leaves the choice to the kernel's scheduler."""
    every = tuple(cpu for core in available for cpu in core)
    return Placement(every, every)


def describe() -> dict[str, str]:
    """Enough to judge the figures by, and nothing that identifies the machine."""
    cpu_info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpu_info, re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    placement = place(1, cores())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cpus": str(len(os.sched_getaffinity(0))),
        "virtual": "yes" if " hypervisor" in cpu_info else "no sign",
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": _distribution(),
        "kernel": platform.release(),
        "TCP congestion control": network.congestion_control(),
        "placement": f"server on CPUs {list(placement.server)}, load on {list(placement.load)}",
        "load average at start": f"{os.getloadavg()[0]:.2f}",
        "build": build.cached("CMAKE_BUILD_TYPE") or "unknown",
    }


def commit() -> str:
    """Marked if the code differs from it. Results kept in docs/ do not count as a difference."""
    head = _output(["git", "-C", ROOT, "rev-parse", "--short=12", "HEAD"]).strip()
    if not re.fullmatch("[0-9a-f]+", head):
        return "unknown"
    changes = _output(["git", "-C", ROOT, "status", "--porcelain", "-uno", "--", ":!docs"])
    return f"{head}-modified" if changes else head


def version(command: Command) -> str:
    """The first version number that a command prints."""
    match = re.search(r"\d+\.\d+(\.\d+)?", _output(command))
    return match[0] if match else "unknown"


def _output(command: Command) -> str:
    try:
        words = list(map(str, command))
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout + done.stderr


def _distribution() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "Linux"
