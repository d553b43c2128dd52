"""What a command asks of a server, and the command lines that say it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.rig import ports
from tools.rig.processes import Command

CONFIG = "server.conf"
LONG_IDLE_SECONDS = 300


@dataclass(frozen=True)
class Setup:
    root: Path | None = None  # The folder to serve.
    protocol: str = "http"
    port: int = 0  # One from ports.reserved(), or any.
    page: bool = False  # A stage serves its compiled-in page. The others serve the root.
    threads: int | None = None  # Unless the user's flags say.
    idle_seconds: int | None = None
    certificate: Path | None = None  # Serve over TLS. The file holds the key too.
    stage_flags: dict[str, int] = field(default_factory=dict)
    # For a proxy, which is started as the lab own-proxy says.
    upstreams: tuple[str, ...] = ()  # Each is HOST:PORT.
    environment: dict[str, str] = field(default_factory=dict)
    # What a peer is tuned for.
    connections: int = 1024  # The most that it must hold at once.
    file_bytes: int = 0  # The size of the file that will be asked for.
    cold: bool = False  # Files will come from the disk.
    pipelined: bool = False


@dataclass(frozen=True)
class Launch:
    command: Command
    port: int = 0  # The one that it is told to use.
    config: str = ""  # It is written to CONFIG in an empty folder.
    announces: bool = False  # It prints "listening on HOST:PORT", and that can be trusted.
    folder: Path | None = None  # Where it runs, if not in the empty folder.
    environment: dict[str, str] = field(default_factory=dict)
    helper: "Launch | None" = None  # A server that must be running first.
    start_seconds: float | None = None  # If it needs longer than most.


# It is given the empty folder. It returns None if it cannot say what is asked.
Way = Callable[[Setup, Path], Launch | None]


def like_a_stage(program: Path, flags: Sequence[str], *, is_ours: bool) -> Way:
    def way(setup: Setup, _folder: Path) -> Launch | None:
        if setup.upstreams:
            return None
        port = setup.port or (0 if is_ours else ports.unused())
        wanted = {
            "--port": port,
            "--threads": setup.threads,
            "--root": None if setup.page else setup.root,
            "--timeout": setup.idle_seconds,
            "--tls-cert": setup.certificate,
            "--tls-key": setup.certificate,
            **setup.stage_flags,
        }
        command: Command = [program, setup.protocol, *_unless_typed(wanted, flags)]
        # It runs where the user is, since a flag may name a file from there.
        return Launch([*command, *flags], port, announces=is_ours, folder=Path.cwd())

    return way


def as_the_proxy_example(program: Path, stage: str, flags: Sequence[str]) -> Way:
    def way(setup: Setup, _folder: Path) -> Launch:
        wanted: dict[str, str | int | None] = {
            "--port": setup.port,
            "--upstream": ",".join(setup.upstreams),
            "--threads": setup.threads,
        }
        command: Command = [program, stage, *_unless_typed(wanted, flags), *flags]
        return Launch(command, setup.port, announces=True, folder=Path.cwd())

    return way


def _unless_typed(wanted: Mapping[str, str | int | Path | None], flags: Sequence[str]) -> Command:
    """The flags that have a value, and that the user has not given."""
    typed = {flag.lower().partition("=")[0] for flag in flags}
    words: list[str | int | Path] = []
    for flag, value in wanted.items():
        if value is not None and flag not in typed:
            words += [flag, value]
    return words


def like_a_sketch(program: Path) -> Way:
    def way(setup: Setup, _folder: Path) -> Launch | None:
        launch = Launch([program, setup.port], setup.port, announces=True)
        return launch if _is_plain(setup) else None

    return way


def with_a_port(program: Path, flags: Sequence[str], *, shares_it: bool) -> Way:
    """As the lab own-server says: in the folder to serve, with the port as its argument.

    Only a server that sets SO_REUSEADDR can share a reserved port.
    """

    def way(setup: Setup, _folder: Path) -> Launch | None:
        port = setup.port if setup.port and shares_it else ports.unused()
        return _in_the_root([program, port, *setup.upstreams, *flags], port, setup)

    return way


def with_no_port(program: Path, flags: Sequence[str]) -> Way:
    def way(setup: Setup, _folder: Path) -> Launch | None:
        return None if setup.upstreams else _in_the_root([program, *flags], ports.unused(), setup)

    return way


def _in_the_root(command: Command, port: int, setup: Setup) -> Launch | None:
    environment = {"IDLE_SECONDS": str(setup.idle_seconds or LONG_IDLE_SECONDS)}
    launch = Launch(command, port, folder=setup.root, environment=environment | setup.environment)
    return launch if _is_plain(setup) else None


def _is_plain(setup: Setup) -> bool:
    return setup.protocol == "http" and not setup.certificate
