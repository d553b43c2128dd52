"""A server that is running, and what the kernel says of its processes."""

import os
import resource
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

from tools.rig.ports import listening
from tools.rig.processes import Process
from tools.setup.errors import UnableError, UsageError

Fact = TypeVar("Fact")
DESCRIPTORS_WANTED = 32768


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    process: Process | None = None  # None if the user started it. Then we never signal it.
    given_port: int = 0  # The one that it was told to listen on.
    certificate: Path | None = None  # If it speaks TLS, the one that it signed for itself.
    is_traced: bool = False  # Then the first of its processes is strace.

    def url(self, target: str) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}{target}"

    def members(self) -> list[psutil.Process]:
        if not self.process:
            return _holders(self.port)
        observer = self.process.pid if self.is_traced else None
        return [member for member in self.process.members() if member.pid != observer]

    def ask_each(self, question: Callable[[psutil.Process], Fact]) -> list[Fact]:
        """The answer of each of its processes that has not gone meanwhile."""
        answers = []
        for member in self.members():
            with suppress(psutil.Error, FileNotFoundError, ProcessLookupError):
                answers.append(question(member))
        return answers

    def threads(self) -> int:
        return sum(self.ask_each(psutil.Process.num_threads))

    def cpu_seconds(self) -> float:
        """User and system time, with that of the children that it has waited for."""
        return sum(self.ask_each(lambda member: sum(member.cpu_times()[:4])))

    def descriptors(self) -> list[str]:
        """What each of them refers to, such as socket:[1234] or anon_inode:[eventpoll]."""
        return [name for names in self.ask_each(_descriptors) for name in names]

    def mapped_files(self) -> list[str]:
        return [area.path for areas in self.ask_each(psutil.Process.memory_maps) for area in areas]

    def thread_states(self) -> dict[int, str]:
        """By each thread's id."""
        threads = (thread for each in self.ask_each(psutil.Process.threads) for thread in each)
        return {thread.id: state_of(thread.id) for thread in threads}


def attached(port: int) -> Server:
    """One that the user has started on this machine."""
    hosts = [host for host, number in listening(psutil.net_connections("tcp")) if number == port]
    if not hosts:
        raise UsageError(f"nothing listens on port {port} of this machine; start the server")
    return Server(min(map(local_host, hosts)), port)


def local_host(address: str) -> str:
    """Where on loopback a client reaches a listener."""
    host = address.strip("[]").removeprefix("::ffff:")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if host != "::1" and not host.startswith("127."):
        raise UsageError(f"the server listens on {address}; let it use 127.0.0.1")
    return host


def state_of(thread: int) -> str:
    """The kernel's letter for it. A thread that waits for strace has a t, and is not asleep."""
    try:
        with open(f"/proc/{thread}/task/{thread}/stat", "rb", buffering=0) as stat:
            return chr(stat.read(512).rpartition(b") ")[2][0])
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def raise_descriptor_limit() -> int:
    """Raises the limit for this process and its children as far as allowed, and returns it."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for limits in ((min(hard, DESCRIPTORS_WANTED), hard), (DESCRIPTORS_WANTED,) * 2):
        if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < DESCRIPTORS_WANTED:
            with suppress(ValueError, OSError):  # Only root may raise the hard limit.
                resource.setrlimit(resource.RLIMIT_NOFILE, (limits[0], limits[1]))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _holders(port: int) -> list[psutil.Process]:
    """Those that hold the listener, and their children, which may have closed it."""
    found: set[psutil.Process] = set()
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if any(number == port for _, number in listening(each.net_connections("tcp"))):
                found |= {each, *each.children(recursive=True)}
    if not found:
        raise UnableError("it looks at the server's process, which is another user's")
    return list(found)


def _descriptors(member: psutil.Process) -> list[str]:
    names = []
    for entry in Path(f"/proc/{member.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            names.append(os.readlink(entry))
    return names
