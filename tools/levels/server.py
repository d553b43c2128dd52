"""The server under test: one that is started for each case, or one that is already running."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tools.levels.client import CaseError, Client, comes_true, request
from tools.rig import launch, processes
from tools.setup.errors import UsageError

START_SECONDS = 15
MOST_CONNECTIONS = 10_100
BUSY_SHARE = 0.05  # Of a core. A thread that spins gets more, even beside a dozen others.


class NotRunError(Exception):
    """A case needs something that --attach cannot give."""


@dataclass(frozen=True)
class Place:
    """What stays the same from case to case."""

    root: Path  # The folder that is served.
    prefix: str  # What the path of each of our files starts with.
    secret: Path  # A file outside `root`.
    patience: float


@dataclass
class Server:
    place: Place
    host: str
    port: int
    find_pids: Callable[[], list[int]]
    is_attached: bool = False
    clients: list[Client] = field(default_factory=list)

    def connect(self, small_buffer: bool = False) -> Client:
        self.clients.append(Client(self.host, self.port, self.place.patience, small_buffer))
        return self.clients[-1]

    def request(self, name: str, *fields: str, method: str = "GET", close: bool = True) -> bytes:
        return request(self.place.prefix + name, *fields, method=method, close=close)

    def get(self, name: str, small_buffer: bool = False) -> Client:
        """A new client, which has asked for the file."""
        client = self.connect(small_buffer)
        client.send(self.request(name))
        return client

    def threads(self) -> int:
        return len(self._entries("task"))

    def descriptors(self) -> list[str]:
        """What each of them refers to."""
        names = []
        for entry in self._entries("fd"):
            with suppress(FileNotFoundError):
                names.append(os.readlink(entry))
        return names

    def memory_map(self) -> str:
        return "".join(self._read("maps"))

    def sleeps(self) -> bool:
        """Whether it leaves the CPU alone for the next half second."""
        before = self._cpu_seconds()
        time.sleep(0.5)
        return self._cpu_seconds() - before < 0.5 * BUSY_SHARE

    def _cpu_seconds(self) -> float:
        rows = (stat.rpartition(")")[2].split() for stat in self._read("stat"))
        return sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")

    def _pids(self) -> list[int]:
        pids = self.find_pids()
        if not pids and self.is_attached:
            raise NotRunError("it looks at the server's process, which is another user's")
        return pids

    def _read(self, name: str) -> list[str]:
        texts = []
        for pid in self._pids():
            with suppress(OSError):
                texts.append(Path(f"/proc/{pid}/{name}").read_text(errors="replace"))
        return texts

    def _entries(self, folder: str) -> list[Path]:
        entries: list[Path] = []
        for pid in self._pids():
            with suppress(OSError):
                entries += Path(f"/proc/{pid}/{folder}").iterdir()
        return entries


class Started:
    """Starts the program afresh for each case, so that no case pays for an earlier one."""

    def __init__(self, program: str, flags: Sequence[str], place: Place) -> None:
        self._program, self._flags, self._place = program, flags, place
        self._is_stage = False

    @contextmanager
    def server(self, idle_seconds: int | None) -> Iterator[Server]:
        process = self._listening(idle_seconds or 120)
        try:
            with processes.memory_capped(process.pid) as exceeded:
                pid = process.pid
                try:
                    yield Server(
                        self._place, process.host, process.port, lambda: processes.in_session(pid)
                    )
                except CaseError as error:
                    if exceeded.is_set():
                        raise CaseError(processes.TOO_MUCH_MEMORY) from None
                    if comes_true(lambda: process.status() is not None, 0.2):
                        raise CaseError(f"the server {process.ending()}; so {error}") from None
                    if said := process.last_lines():
                        raise CaseError(f"{error}\nThe server's last output:\n{said}") from None
                    raise
        finally:
            process.kill()

    def _listening(self, idle_seconds: int) -> launch.Process:
        as_a_stage = ["http", "--port", "0", "--root", ".", "--timeout", str(idle_seconds)]
        as_a_stage += ["--max-connections", str(MOST_CONNECTIONS)]
        endings = []
        for words in [as_a_stage] if self._is_stage else [["0"], as_a_stage]:
            if (ended := self._start(words, idle_seconds)).port:
                self._is_stage = words is as_a_stage
                return ended
            endings.append(ended.ending())
            ended.kill()
        raise CaseError(f"before it listened, the server {endings[0]}")

    def _start(self, words: list[str], idle_seconds: int) -> launch.Process:
        """Returns once it listens or has ended."""
        command = ["setpriv", "--pdeathsig", "KILL", "prlimit", "--core=0", self._program]
        environment = {"IDLE_SECONDS": str(idle_seconds), "PYTHONUNBUFFERED": "1"}
        process = launch.Process([*command, *words, *self._flags], self._place.root, environment)
        try:
            with processes.memory_capped(process.pid) as exceeded:
                is_ready = comes_true(
                    lambda: process.find_listener() or process.status() is not None, START_SECONDS
                )
            if exceeded.is_set():
                raise CaseError(processes.TOO_MUCH_MEMORY)
            if not is_ready:
                raise CaseError(f"after {START_SECONDS} s the server has not called listen()")
        except BaseException:
            process.kill()
            raise
        return process


class Attached:
    """A server on this machine that the user has started, and that we never signal or limit."""

    def __init__(self, port: int, place: Place) -> None:
        self._port, self._place = port, place
        hosts = [launch.local_host(line.split()[3]) for line in self._listeners()]
        if not hosts:
            raise UsageError(f"nothing listens on port {port} of this machine; start the server")
        self._host = min(hosts)

    @contextmanager
    def server(self, idle_seconds: int | None) -> Iterator[Server]:
        if idle_seconds:
            raise NotRunError("it must start the server itself, to set IDLE_SECONDS")
        yield Server(self._place, self._host, self._port, self._pids, is_attached=True)

    def _listeners(self) -> list[str]:
        command = ["ss", "-Hltnp", f"sport = :{self._port}"]
        return subprocess.check_output(command, text=True, errors="replace").splitlines()

    def _pids(self) -> list[int]:
        """Those that hold the listener, and their children, which may have closed it."""
        owners = {int(pid) for pid in re.findall(r"pid=(\d+)", " ".join(self._listeners()))}
        return [each.pid for each in processes.everyone() if owners & {each.pid, each.parent}]
