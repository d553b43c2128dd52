"""Plays a scene to one server, and makes a recording of it."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from tools.rig import launch
from tools.rig.recording import strace
from tools.rig.recording.model import IDLE, Client, Event, Recording, duration
from tools.rig.recording.reader import Reader
from tools.rig.recording.tracer import MAX_EVENTS, MAX_LOG_BYTES, Tracer, traced
from tools.watch import disk
from tools.watch.clients import Clients, Peer
from tools.watch.scenes import WARM_UP, Scene

STRACE_WIDTH = 128  # So that it shows every block of a large io_submit.
LAST_CALLS = 30  # What we show of a program that did not get as far as the scene.


def record(server: launch.Server, scene: Scene) -> Recording:
    with ExitStack() as cleanup:
        site = cleanup.enter_context(disk.cold_site()) if scene.has_files else None
        arguments = [scene.protocol, *(["--root", str(site)] if site else [])]
        tracer = cleanup.enter_context(traced(server, arguments, scene.threads, STRACE_WIDTH))
        if not tracer.address:
            return _recording_of_start_up(server, tracer)
        clients = Clients(tracer, *tracer.address)
        cleanup.enter_context(closing(clients))
        clients.settle()
        clients.begin()
        scene.play(clients, site)
        clients.await_replies()
        clients.settle()
        return _recording_of_scene(server, clients, site)


def _recording_of_scene(server: launch.Server, clients: Clients, site: Path | None) -> Recording:
    tracer, end = clients.tracer, time.time()
    ports = {one.port: one.peer.name for one in clients.connections}

    def name(number: int, description: str) -> str:
        file = description.rpartition("/")[2]
        return f"{number}<{file if file in disk.OWNERS else strace.role(description, ports)}>"

    owners = {peer: peer for peer in ports.values()} | disk.OWNERS
    calls = tracer.calls(name)
    start, stop = _last_moments(calls) if tracer.is_full else (end, end)
    reader = Reader(tracer, min(clients.origin, start), stop, owners)
    if site:
        calls = [replace(one, arguments=one.arguments.replace(str(site), "site")) for one in calls]
    recording = reader.read(str(server), calls)
    peers = [*clients.others, *(one.peer for one in clients.connections)]
    _add_peers(recording, peers, reader, end)
    if any(client.name == WARM_UP for client in recording.clients):
        recording.problems.append("The scene was not played, because one request before it failed.")
    if reader.is_cut or tracer.is_full:
        limit = f"{MAX_EVENTS:,} calls" if reader.is_cut else f"{MAX_LOG_BYTES >> 20} MiB of log"
        recording.problems.append(
            f"The threads' lanes stop at {duration(recording.length)}, at the limit of {limit}."
        )
    uses_queues = any(call.name in ("io_uring_enter", "io_submit") for call in recording.calls)
    if uses_queues and all(event.kind != "operation" for event in recording.events):
        recording.problems.append(
            "Its operations cannot be seen. For that, give --binary the program itself, linked"
            " with the shared liburing or libaio."
        )
    if ending := tracer.ending():
        recording.problems.append(f"The server {ending}")
    return recording


def _recording_of_start_up(server: launch.Server, tracer: Tracer) -> Recording:
    calls = tracer.calls(lambda number, text: f"{number}<{strace.role(text, {})}>")
    start, stop = _last_moments(calls)
    reader = Reader(tracer, start, stop if tracer.is_full else time.time(), {})
    recording = reader.read(str(server), calls)
    recording.problems.append("The server never listened on a TCP port. These are its last calls.")
    return recording


def _last_moments(calls: list[strace.Call]) -> tuple[float, float]:
    """When the last few calls in the log began."""
    starts = sorted(call.start for call in calls)[-LAST_CALLS:]
    return starts[0], starts[-1]


def _add_peers(recording: Recording, peers: list[Peer], reader: Reader, until: float) -> None:
    idle = sum(peer.name == IDLE for peer in peers)
    if idle:
        recording.clients.append(Client(IDLE, "idle", -1, reader.time(until), copies=idle))
    for peer in peers:
        end = reader.time(peer.end or until)
        if peer.name == IDLE or end < 0:
            continue
        times = [
            None if when is None else reader.time(when) for when in (peer.asked, peer.answered)
        ]
        recording.clients.append(
            Client(
                peer.name, peer.role, reader.time(peer.start), end, times[0], times[1], peer.outcome
            )
        )
        for when, verb, sentence in peer.steps:
            if (at := reader.time(when)) >= 0:
                step = Event("step", peer.name, verb, at, at, meaning=sentence, clients=[peer.name])
                recording.events.append(step)
