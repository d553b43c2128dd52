"""Runs one case against a server, and says whose fault a failure is."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Literal

import psutil

from tools.levels import reading, rest
from tools.levels.case import AfterKillError, Case, SymptomError
from tools.rig import effort, launch, processes
from tools.rig.effort import BusyError
from tools.rig.launch import Program
from tools.rig.replies import shown
from tools.rig.script import Script
from tools.rig.server import Server
from tools.rig.site import Site
from tools.rig.upstream import listening
from tools.setup.errors import FailedError, LadderError, UnableError, UnavailableError

MEMORY_BYTES = processes.MEMORY_MIB << 20
SHOWN_HEAD_BYTES = 400
OUTPUT_LINES = 10  # Of the server's, in a failure.
CASE_SECONDS = 120
ENDING_SECONDS = 0.2  # Of its own time, for a server that is crashing to say why.
TRIES = 3  # While the machine is too busy for a verdict.

Status = Literal["passed", "failed", "could not tell", "not run"]


@dataclass(frozen=True)
class Result:
    name: str
    rule: str
    source: str
    status: Status
    message: str
    read: str

    @staticmethod
    def of(case: Case, status: Status, message: str = "", read: str = "") -> "Result":
        return Result(case.name, case.rule, case.source, status, message, read or case.read)


@dataclass(frozen=True)
class Attached:
    """A server that the user has started."""

    server: Server
    upstream_ports: tuple[int, ...] = ()  # Those that it was given, if it is a proxy.


def judge(case: Case, subject: Program | Attached, site: Site, patience: float) -> Result:
    try:
        for _ in range(TRIES - 1):
            with suppress(BusyError):
                return _try(case, subject, site, patience)
        return _try(case, subject, site, patience)
    except UnableError as reason:
        return Result.of(case, "not run", str(reason))
    except FailedError as error:
        read = reading.STARTING_A_PROXY if case.upstreams else reading.STARTING
        return Result.of(case, "failed", str(error), read)
    except UnavailableError as reason:
        return Result.of(case, "could not tell", str(reason))
    except LadderError:
        raise
    except Exception as error:
        return Result.of(case, "could not tell", f"the check itself failed with {error!r}")


def _try(case: Case, subject: Program | Attached, site: Site, patience: float) -> Result:
    """Raises FailedError only if the server does not start."""
    with _script_for(case, subject, site, patience) as script:
        try:
            check(case, script)
        except FailedError as error:
            return _failure(case, script, error)
        if (process := script.server.process) and process.has_passed_memory_cap:
            return Result.of(case, "failed", processes.TOO_MUCH_MEMORY)
    return Result.of(case, "passed")


@contextmanager
def _script_for(
    case: Case, subject: Program | Attached, site: Site, patience: float
) -> Iterator[Script]:
    """A program is started afresh for each case, so that no case pays for an earlier one."""
    with ExitStack() as cleanup:
        if isinstance(subject, Attached):
            _require_usual_start(case, subject)
            upstreams = cleanup.enter_context(listening(case.upstreams, subject.upstream_ports))
            server = subject.server
        else:
            upstreams = cleanup.enter_context(listening(case.upstreams))
            addresses = tuple(upstream.address for upstream in upstreams)
            setup = replace(case.setup, root=site.root, upstreams=addresses)
            options = launch.Options(memory_bytes=MEMORY_BYTES, on_hang=_excuse_a_slow_start)
            server = cleanup.enter_context(launch.started(subject, setup, options))
        yield cleanup.enter_context(Script(server, site, patience, upstreams=upstreams))


def _require_usual_start(case: Case, attached: Attached) -> None:
    if case.idle_seconds:
        raise UnableError("it must start the server itself, to set IDLE_SECONDS")
    if case.upstream_seconds:
        raise UnableError("it must start the proxy itself, to set UPSTREAM_SECONDS")
    if case.upstreams != len(attached.upstream_ports):
        raise UnableError(f"it needs a proxy with {case.upstreams} of --upstream")


def _excuse_a_slow_start() -> None:
    threads = effort.efforts(psutil.Process().children(recursive=True)).values()
    delay = max((thread.delay_seconds for thread in threads), default=0)
    if delay > launch.START_SECONDS / 2:
        raise BusyError(f"the machine is too busy: to start, it waited {delay:.0f} s for a CPU")


def check(case: Case, script: Script) -> None:
    def give_up(_signal: int, _frame: object) -> None:
        if effort.delay_seconds(script.server) - earlier_delay > CASE_SECONDS / 4:
            raise BusyError(f"the machine is too busy to finish the case in {CASE_SECONDS} s")
        raise FailedError(f"the case was stopped after {CASE_SECONDS} s")

    earlier_delay = effort.delay_seconds(script.server)
    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(CASE_SECONDS)
    try:
        case.check(script)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


def _head(message: bytes) -> str:
    """A proxy's fault is often in one field, so this shows them all, and no body."""
    head, end, _ = message.partition(b"\r\n\r\n")
    return repr(head + end)[1:] if len(head) <= SHOWN_HEAD_BYTES else shown(head)


def _failure(case: Case, script: Script, error: FailedError) -> Result:
    notes, process = [str(error)], script.server.process
    read = error.read if isinstance(error, SymptomError) else ""
    if process and not isinstance(error, AfterKillError):
        script.loop.tasks.clear()  # An upstream could find a second fault.
        script.settle()  # A server's sockets close a moment before it has ended.
        effort.allow(script.server, lambda wait: process.status(wait) is not None, ENDING_SECONDS)
        status = process.status()
        if process.has_passed_memory_cap:
            return Result.of(case, "failed", processes.TOO_MUCH_MEMORY)
        if status == -signal.SIGKILL:
            raise BusyError("something killed the server; the machine may be out of memory")
        if status is not None:
            notes[0] = f"the server {process.ending()}; so {error}"
            # A shell gives its child's signal as a status above 128.
            read = reading.BY_SIGNAL.get(-status if status < 0 else status - 128, "")
        elif "gave up" in notes[0]:
            symptom = rest.unrest(script)
            notes.append(
                f"Meanwhile the server {symptom or 'sleeps: it waits for something else'}."
            )
    if script.clients and (sent := script.clients[-1].sent):
        notes.append(
            f"The newest client had sent {_head(sent) if case.upstreams else shown(sent)}."
        )
    notes = [case.worded(note) for note in notes]
    for upstream in script.upstreams:
        if used := [one for one in upstream.connections if one.received]:
            notes.append(f"The newest request at {upstream.name} was {_head(used[-1].received)}.")
            if used[-1].replied:
                notes.append(f"It replied {_head(used[-1].replied)}.")
        else:
            got = "a connection, and no bytes" if upstream.connections else "no connection"
            notes.append(f"{upstream.name.capitalize()} got {got}.")
    if process and (lines := process.output().strip().splitlines()):
        notes += [case.worded("The server's last output:"), *lines[-OUTPUT_LINES:]]
    return Result.of(case, "failed", "\n".join(notes), read)
