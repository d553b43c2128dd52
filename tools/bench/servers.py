"""Contenders, and how one is started on loopback and stopped again."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.bench import ports, processes
from tools.bench.processes import Command, VoidError
from tools.setup.errors import UnavailableError
from tools.setup.paths import BUILD

START_SECONDS = 10
LISTENING = re.compile(rb"^listening on \S+:(\d+)\r?\n", re.MULTILINE)


@dataclass(frozen=True)
class Setup:
    """What a suite asks of a server."""

    protocol: str = "http"
    port: int = 0  # The trial fills it in for HTTP.
    root: Path | None = None
    page: bool = False  # Serve the compiled-in page. A peer serves the root's copy of it.
    file_bytes: int = 0  # The size of the file that will be asked for; a peer may be tuned for it.
    threads: int = 1
    connections: int = 1024  # The most that it must hold at once.
    cold: bool = False  # Files will come from the disk, which a peer may be tuned for.
    certificate: Path | None = None  # Serve over TLS. The file holds the key too.


@dataclass(frozen=True)
class Launch:
    """How to start a server. It runs in an empty folder, which will hold `config` as CONFIG."""

    command: Command
    port: int | None = None  # None if it says where it is listening.
    config: str = ""
    helper: "Launch | None" = None  # A server that must be running first.
    start_seconds: float = START_SECONDS


CONFIG = "server.conf"


@dataclass(frozen=True)
class Contender:
    name: str
    launch: Callable[[Setup, Path], Launch] | None = None  # Given the folder that it will run in.
    address: tuple[str, int] | None = None  # Instead of `launch`: the user has started it.
    driver: Path = BUILD / "bin" / "ladder-mq"  # A broker's echo worker and client.
    has_page: bool = True  # A compiled-in one, at /.
    lasting: bool = False  # Too slow to start for every run, so kept until the suite ends.


@dataclass(frozen=True)
class Program:
    """A running child whose output goes to a file."""

    role: str
    process: subprocess.Popen[bytes]
    log: Path

    def check_alive(self, patience: float = 0) -> None:
        try:
            status = self.process.wait(patience)
        except subprocess.TimeoutExpired:
            return
        words = processes.last_words(self.log.read_bytes())
        if status == UnavailableError.status:
            raise UnavailableError(words)
        raise VoidError(f"the {self.role} {processes.ending(status)}: {words}")

    def wait_until(self, ready: Callable[[], object], what: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise VoidError(f"the {self.role} did not {what} within {seconds:.0f} s")
            time.sleep(0.003)


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    program: Program | None = None  # None if the user started it, so it cannot be watched.
    certificate: Path | None = None  # If it speaks TLS, the one that it signed for itself.

    def url(self, target: str) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}{target}"


def ladder_program(name: str, program: Path, *flags: str) -> Contender:
    """A stage, or any program with a stage's command line."""

    def launch(setup: Setup, _folder: Path) -> Launch:
        command: Command = [program, setup.protocol, "--port", setup.port]
        command = [*command, "--threads", setup.threads]
        if setup.root and not setup.page:
            command = [*command, "--root", setup.root]
        if setup.connections > Setup.connections:  # Opening so many may outlast the default.
            command = [*command, "--timeout", 300]
        if setup.certificate:
            command = [*command, "--tls-cert", setup.certificate, "--tls-key", setup.certificate]
        return Launch([*command, *flags])

    return Contender(" ".join([name, *flags]), launch)


@contextmanager
def background(role: str, command: Command, folder: Path) -> Iterator[Program]:
    log = folder / f"{role}.log"
    with log.open("wb") as file, processes.child(command, file, file, folder) as process:
        yield Program(role, process, log)


@contextmanager
def started(
    launch: Launch, cpus: tuple[int, ...], folder: Path, role: str = "server"
) -> Iterator[Server]:
    """Yields once the server accepts connections."""
    if launch.config:
        (folder / CONFIG).write_text(launch.config)
    with ExitStack() as stack:
        if launch.helper:
            stack.enter_context(started(launch.helper, cpus, folder, "helper"))
        program = stack.enter_context(
            background(role, processes.pinned(cpus, launch.command), folder)
        )
        yield Server(ports.LOOPBACK, _wait_for_port(program, launch), program)


def _wait_for_port(program: Program, launch: Launch) -> int:
    port = launch.port or 0
    if port:
        program.wait_until(lambda: ports.accepts(port), "listen", launch.start_seconds)
        return port
    what = "print and flush `listening on HOST:PORT`"
    program.wait_until(
        lambda: LISTENING.search(program.log.read_bytes()), what, launch.start_seconds
    )
    port = int(LISTENING.findall(program.log.read_bytes())[0])
    if not 0 < port < 65536:
        raise VoidError(f"the server says that it listens on port {port}; ask getsockname()")
    return port
