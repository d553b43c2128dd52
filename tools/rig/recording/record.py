"""Plays a scene to one server under strace, and makes a recording of it."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field, replace

from tools.rig import building, launch, processes, site
from tools.rig.client import Client, History
from tools.rig.far_end import far_end
from tools.rig.naming import Subject
from tools.rig.recording import model, strace
from tools.rig.recording.model import IDLE, OTHER, Event, Recording, duration
from tools.rig.recording.reader import Reader
from tools.rig.recording.tracer import MAX_LOG_BYTES, LogFullError, Tracer, traced
from tools.rig.script import Script
from tools.rig.site import Site
from tools.rig.upstream import listening
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, UsageError

LAST_CALLS = 30  # What we show of a program that did not get as far as the scene.
# Of more clients than both together, only the first and the last to act have lanes of their own.
FIRST_CLIENTS, LAST_CLIENTS = 3, 7


@dataclass(frozen=True)
class Scene:
    """A script, and what it needs. If the script raises FailedError, the recording ends there."""

    story: str
    play: Callable[[Script], None]
    setup: Setup = field(default_factory=lambda: Setup(page=True, threads=1))
    site: Callable[[], AbstractContextManager[Site]] = site.temporary
    owners: Mapping[str, str] = field(default_factory=dict)  # The client that each file is for.
    is_crowd: bool = False  # It has thousands of connections.
    memory_bytes: int | None = None
    upstreams: int = 0  # For a proxy.


def record(subject: Subject, scene: Scene) -> Recording:
    """Builds the server first."""
    if scene.setup.protocol != "http" and (subject.has_one_page or subject.kind == "folder"):
        raise UsageError(f"{subject} has no {scene.setup.protocol}")
    program = building.built_as_a_proxy(subject) if scene.upstreams else building.built(subject)
    with ExitStack() as cleanup:
        served = cleanup.enter_context(scene.site())
        if subject.kind == "program" and scene.setup.page:
            site.link_current_folder(served.root)
        setup = replace(scene.setup, root=served.root if scene.setup.protocol == "http" else None)
        upstreams = cleanup.enter_context(listening(scene.upstreams))
        setup = replace(setup, upstreams=tuple(upstream.address for upstream in upstreams))
        options = launch.Options(memory_bytes=scene.memory_bytes)
        tracer = cleanup.enter_context(traced(program, setup, options, not scene.is_crowd))
        if not tracer.server:
            return _recording_of_start_up(str(subject), tracer)
        script = Script(tracer.server, served, watcher=tracer, upstreams=upstreams)
        cleanup.enter_context(script)
        listeners = set(tracer.server.descriptors())
        failure = ""
        with suppress(LogFullError):
            script.settle()
            script.begin()
            try:
                scene.play(script)
                script.await_replies()
                script.settle()
            except FailedError as error:
                failure = str(error)
        end = tracer.now()
        shown = _shown(script.clients)
        name = _namer(script, shown, listeners, scene)
        recording = _read(str(subject), script, tracer, name, scene, end)
        _add_clients(recording, script, shown, end)
        if failure:
            _add_failure(recording, failure, shown)
        recording.is_complete = not tracer.is_full
        recording.problems += _problems(recording, tracer)
        return recording


def _shown(clients: list[Client]) -> list[Client]:
    """The last of them is the one that acted last."""
    named = [client for client in clients if client.history.name != IDLE]
    by_activity = sorted(named, key=lambda client: client.history.last_time)
    first = named[:FIRST_CLIENTS]
    kept = {*first, *[client for client in by_activity if client not in first][-LAST_CLIENTS:]}
    return [client for client in by_activity if client in kept]


def _outgoing(script: Script) -> dict[tuple[int, ...], str]:
    """A name for each connection that a proxy has made, by the ports of its two ends."""
    return {
        (connection.proxys_port, upstream.port): f"{upstream.name} #{connection.number}"
        for upstream in script.upstreams
        for connection in upstream.connections
    }


def _namer(script: Script, shown: list[Client], listeners: set[str], scene: Scene) -> strace.Namer:
    ports = {one.port: IDLE if one.history.name == IDLE else OTHER for one in script.clients}
    ports |= {one.port: one.history.name for one in shown}
    ports |= {upstream.port: upstream.name for upstream in script.upstreams}
    outgoing = _outgoing(script)
    # In a crowd strace gives only a socket's inode, and we ask the kernel whose it is.
    inodes = dict.fromkeys(listeners, "listener")
    for client in shown:
        with suppress(OSError):
            if end := far_end(client.socket):
                inodes[f"socket:[{end.inode}]"] = client.history.name

    def name(number: int, description: str) -> str:
        if (file := description.rpartition("/")[2]) in scene.owners:
            return f"{number}<{file}>"
        if number in (1, 2) and "/#" in description:  # The rig's file, which has no name.
            return f"{number}<output>"
        if scene.is_crowd and description.startswith("socket:"):
            return f"{number}<{inodes.get(description, OTHER)}>"
        role = outgoing.get(strace.ports_of(description)) or strace.role(description, ports)
        is_unconnected = (
            role in ("client", "listener") and f":{script.server.port}]" not in description
        )
        if script.upstreams and is_unconnected:  # It may be for either side.
            role = "socket"
        return f"{number}<{role}>"

    return name


def _read(
    title: str, script: Script, tracer: Tracer, name: strace.Namer, scene: Scene, end: float
) -> Recording:
    names = [OTHER, *(client.history.name for client in script.clients)]
    names += [upstream.name for upstream in script.upstreams]
    names += _outgoing(script).values()
    owners = {**{each: model.unnumbered(each) for each in names}, **scene.owners}
    root = re.compile(re.escape(str(script.site.root.parent)) + "/?")
    calls = [replace(one, arguments=root.sub("", one.arguments)) for one in tracer.calls(name)]
    stop = max(call.start for call in calls) if tracer.is_full else end
    script.origin = min(script.origin, _start_of_last_calls(calls)) if stop < end else script.origin
    return Reader(tracer, script.origin, stop, owners).read(title, calls)


def _problems(recording: Recording, tracer: Tracer) -> list[str]:
    problems = []
    if tracer.is_full:
        problems.append(
            f"The scene was stopped after {duration(recording.length)}, at the limit of"
            f" {MAX_LOG_BYTES >> 20} MiB of log."
        )
    uses_queues = any(call.name in ("io_uring_enter", "io_submit") for call in recording.calls)
    if uses_queues and all(event.kind != "operation" for event in recording.events):
        problems.append(
            "Its operations cannot be seen. For that, it must be linked with the shared liburing"
            " or libaio."
        )
    if tracer.server and tracer.server.process and tracer.server.process.has_passed_memory_cap:
        problems.append(f"The server was killed, because {processes.TOO_MUCH_MEMORY}.")
    elif ending := tracer.ending():
        problems.append(f"The server {ending}")
    return problems


def _recording_of_start_up(title: str, tracer: Tracer) -> Recording:
    calls = tracer.calls(lambda number, text: f"{number}<{strace.role(text, {})}>")
    stop = max(call.start for call in calls) if tracer.is_full else time.time()
    recording = Reader(tracer, _start_of_last_calls(calls), stop, {}).read(title, calls)
    recording.is_complete = False
    recording.problems.append("The server never listened on a TCP port. These are its last calls.")
    return recording


def _start_of_last_calls(calls: list[strace.Call]) -> float:
    return sorted(call.start for call in calls)[-LAST_CALLS:][0]


def _add_clients(recording: Recording, script: Script, shown: list[Client], end: float) -> None:
    def at(seconds: float) -> int:
        return round((seconds - script.origin) * 1e6)

    hidden = [client.history for client in script.clients if client not in shown]
    if idle := [history for history in hidden if history.name == IDLE]:
        recording.clients.append(model.Client(IDLE, "idle", -1, at(end), copies=len(idle)))
    in_order = sorted((client.history for client in shown), key=lambda history: history.start)
    for history in (*script.others, *in_order):
        if at(history.end or end) >= 0:
            _add_client(recording, history, at, end)
    if others := [history for history in hidden if history.name != IDLE]:
        last = max(history.end or end for history in others)
        lane = model.Client(OTHER, "others", at(others[0].start), at(last), copies=len(others))
        recording.clients.append(lane)


def _add_client(
    recording: Recording, history: History, at: Callable[[float], int], end: float
) -> None:
    name = history.name
    client = model.Client(name, history.role, at(history.start), at(history.end or end))
    client.asked = None if history.asked is None else at(history.asked)
    client.answered = None if history.answered is None else at(history.answered)
    client.outcome = history.outcome
    recording.clients.append(client)
    for when, verb, sentence in history.steps:
        if at(when) >= 0:
            step = Event("step", name, verb, at(when), at(when), meaning=sentence, clients=[name])
            recording.events.append(step)


def _add_failure(recording: Recording, failure: str, shown: list[Client]) -> None:
    """It is the last thing that happens, and is drawn on the lane of the client that acted last."""
    recording.failure = failure
    who = [client.name for client in recording.clients]
    who = [client.history.name for client in shown if client.history.name in who][-1:]
    when, meaning = recording.length, f"The case fails here: {failure}."
    if not who:
        recording.problems.append(meaning)
    recording.events += [
        Event("step", name, model.FAILS, when, when, meaning=meaning, clients=[name])
        for name in who
    ]
