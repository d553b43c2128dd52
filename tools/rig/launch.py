"""Starts a built server on loopback, finds its port, and stops it again."""

import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tools.rig import ports, processes
from tools.rig.ports import Address
from tools.rig.processes import Command, Process, Stream
from tools.rig.script import Script
from tools.rig.server import Server, local_host
from tools.rig.ways import CONFIG, Launch, Setup, Way
from tools.setup.errors import FailedError, UnableError, UnavailableError, UsageError

START_SECONDS = 20
ELSEWHERE_SECONDS = 1  # How long another port must be open before we ask whether it is the one.
LISTENING = re.compile(r"^listening on (\S+):(\d+)\r?\n", re.MULTILINE)


@dataclass
class Program:
    """A server that is ready to start. It remembers how it wants to be started."""

    name: str
    ways: list[Way]  # To try, in order.
    path: Path | None = None
    # If it ignores the port that it is given: which of its listeners serves, and of how many.
    elsewhere: tuple[int, int] | None = None
    last_launch: Launch | None = None


@dataclass(frozen=True)
class Options:
    """How the caller wants it run."""

    under: Command = ()  # Such as taskset or strace, with their flags.
    grace: float = 0
    memory_bytes: int | None = None
    stderr: Stream = None
    environment: dict[str, str] = field(default_factory=dict)
    give_up: Callable[[], bool] = lambda: False  # Whether to stop waiting for it to listen.
    on_hang: Callable[[], None] = lambda: None  # It neither listens nor ends, and will be stopped.


class NeverListenedError(FailedError):
    pass


class EndedEarlyError(FailedError):
    def __init__(self, process: Process) -> None:
        super().__init__(f"before it listened, the server {process.ending()}")
        self.ending, self.exit_status = process.ending(), process.status()
        self.said = processes.last_words(process.output())


@contextmanager
def started(
    program: Program, setup: Setup, options: Options | None = None, folder: Path | None = None
) -> Iterator[Server]:
    """Runs it until the block ends. `folder` is an empty one, for a configuration file.

    If the block raises FailedError, the error gains what became of the server.
    """
    with ExitStack() as cleanup:
        folder = folder or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        server = _start_in_some_way(program, setup, options or Options(), folder, cleanup)
        assert server.process
        try:
            yield server
        except FailedError as error:
            if server.process.has_passed_memory_cap:
                raise FailedError(processes.TOO_MUCH_MEMORY) from None
            # A crash explains more than a client's complaint, which can come a moment sooner.
            if server.process.status(0.3) is not None:
                raise FailedError(f"the server {server.process.ending()}; so {error}") from None
            raise


def _start_in_some_way(
    program: Program, setup: Setup, options: Options, folder: Path, cleanup: ExitStack
) -> Server:
    """The right way is the first in which it listens on the port that it was given. If there is
    none, it is the first in which it listens at all.
    """
    launches = [(way, launch) for way in program.ways if (launch := way(setup, folder))]
    if not launches:
        raise UnableError(f"this server has no {'TLS' if setup.certificate else setup.protocol}")
    endings: dict[str, tuple[Launch, EndedEarlyError]] = {}
    fallbacks = []
    for way, launch in launches:
        program.last_launch = launch
        with ExitStack() as attempt:
            process = _spawn(launch, options, folder, attempt)
            try:
                host, port = _await_listener(process, launch, program.elsewhere, options)
            except EndedEarlyError as error:
                endings.setdefault(error.ending, (launch, error))
                continue
            except _ListensElsewhereError as other:
                fallbacks.append((way, other.place))
                if other.answers:
                    continue
                break
            program.ways = [way]
            cleanup.push(attempt.pop_all())
            return Server(local_host(host), port, process, launch.port, setup.certificate)
    if not fallbacks:
        raise _explained(program, list(endings.values()))
    way, program.elsewhere = fallbacks[0]
    program.ways = [way]
    return _start_in_some_way(program, setup, options, folder, cleanup)


def _spawn(launch: Launch, options: Options, folder: Path, cleanup: ExitStack) -> Process:
    if launch.config:
        (folder / CONFIG).write_text(launch.config)
    if helper := launch.helper:
        _await_listener(_spawn(helper, options, folder, cleanup), helper, None, options)
    process = Process(
        [*options.under, "prlimit", "--core=0", *launch.command],
        launch.folder or folder,
        {"PYTHONUNBUFFERED": "1", **launch.environment, **options.environment},
        grace=options.grace,
        stderr=options.stderr,
    )
    cleanup.enter_context(process).guard(options.memory_bytes)
    return process


class _ListensElsewhereError(Exception):
    def __init__(self, listeners: list[Address], serving: Address | None) -> None:
        self.answers = serving is not None
        self.place = listeners.index(serving or listeners[-1]), len(listeners)


def _await_listener(
    process: Process, launch: Launch, elsewhere: tuple[int, int] | None, options: Options
) -> Address:
    """A debugger may open a port before the server does, so the first port is not the answer."""
    seconds = launch.start_seconds or START_SECONDS
    deadline, next_question = time.monotonic() + seconds, None
    others: list[Address] = []
    while process.status(0.003) is None and time.monotonic() < deadline and not options.give_up():
        if launch.announces:
            if found := LISTENING.search(process.output()):
                return found[1], int(found[2])
            continue
        listeners = ports.listeners(process)
        if given := [address for address in listeners if address[1] == launch.port]:
            return min(given)
        if elsewhere and len(listeners) >= elsewhere[1]:
            return listeners[elsewhere[0]]
        if listeners and not elsewhere and not launch.config:
            others = listeners
            next_question = next_question or time.monotonic() + ELSEWHERE_SECONDS
            if time.monotonic() > next_question:
                if serving := next(filter(_serves_a_page, listeners), None):
                    raise _ListensElsewhereError(listeners, serving)
                next_question = None
    if process.has_passed_memory_cap:
        raise FailedError(processes.TOO_MUCH_MEMORY)
    if others:
        raise _ListensElsewhereError(others, None)
    if process.status() is not None:
        raise EndedEarlyError(process)
    options.on_hang()
    raise NeverListenedError(f"after {seconds:g} s the server has not called listen()")


def _serves_a_page(address: Address) -> bool:
    with suppress(FailedError), Script(Server(local_host(address[0]), address[1])) as script:
        return script.get("").head().status == 200
    return False


def _explained(program: Program, tries: list[tuple[Launch, EndedEarlyError]]) -> Exception:
    for _, error in tries:
        if error.exit_status == UnavailableError.status:
            return UnavailableError(re.sub(r"^ladder-[\w-]+: ", "", error.said))
    (launch, error), *others = tries
    if launch.announces and error.exit_status == UsageError.status:
        return UsageError(f"{program.name} {error.ending}")
    if program.elsewhere:
        return FailedError(f"{error}; let it listen on the port in its argument, which is free")
    if not others:
        return error
    each = (
        f"given {shlex.join(map(str, launch.command[1:])) or 'no arguments'}, it {error.ending}"
        for launch, error in tries
    )
    return FailedError(f"the server ended before it listened: {'; '.join(each)}")


@contextmanager
def serving(*command: str | Path | int, options: Options | None = None) -> Iterator[Server]:
    """Runs a whole command line of a program that says where it listens, as a stage does."""
    launch = Launch(command, announces=True, folder=Path.cwd())
    with started(Program(Path(str(command[0])).name, [lambda *_: launch]), Setup(), options) as one:
        yield one
