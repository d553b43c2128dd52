"""Plays one request to a server a step at a time, and takes the text view of the recording."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from statistics import multimode

from tools.rig import site
from tools.rig.client import History
from tools.rig.naming import Subject
from tools.rig.recording.record import Scene, record
from tools.rig.script import CLIENT_HELLO, MESSAGE, WORKER_HELLO, Script, request
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, LadderError, UsageError
from tools.watch.trace.events import NARRATOR, events_of
from tools.watch.trace.model import Event, Trace

FILE_BYTES = 4096
# The first request warms the server up, and now and then one pays for a timed chore, such as
# refreshing a cache. So several are played, and one with the usual number of calls is kept.
ROUNDS = 6
KEPT_EVENTS = 30  # At each end of the trace of a server that has failed.
BEGINS, GOES_ON = "begins", "goes on"  # What a step does to a round.


class StuckError(LadderError):
    """The server hung, ran away or ended. `trace` shows how far it got."""

    def __init__(self, message: str, trace: Trace) -> None:
        super().__init__(message)
        self.trace = trace


def trace_of(subject: Subject, workload: str) -> Trace:
    if subject.has_one_page and workload != "http":
        raise UsageError(f"{subject} serves one page, and has no {workload}; trace a stage")
    recording = record(subject, SCENES[workload])
    flags = list(subject.flags)
    if subject.kind in ("stage", "lab") and not any(f.startswith("--threads") for f in flags):
        flags[:0] = ["--threads", "1"]
    trace = partial(Trace, subject.name, workload, flags, platform.release())
    starts = [one.start for one in recording.events if (one.who, one.name) == (NARRATOR, BEGINS)]
    if recording.failure or not recording.is_complete:
        problem = "; ".join(filter(None, [*recording.problems[-1:], recording.failure]))
        events = events_of(recording, max(starts, default=0), None)
        raise StuckError(f"{subject} failed: {problem}", trace(_shortened(events)))
    rounds = list(pairwise([*starts, recording.length]))[1:]
    # Where calls were left out, a round would seem to have few.
    whole = [(start, end) for start, end in rounds if start >= max(recording.gap, default=0)]
    traces = [trace(events_of(recording, start, end)) for start, end in whole or rounds[-1:]]
    usual = min(multimode(one.calls for one in traces))
    return next(one for one in traces if one.calls == usual)


def _shortened(events: list[Event]) -> list[Event]:
    """A server that spins makes the same calls without end. The first and the last tell it all."""
    if len(events) <= 2 * KEPT_EVENTS:
        return events
    return [*events[:KEPT_EVENTS], Event("step", "More is left out here"), *events[-KEPT_EVENTS:]]


def _narrator(script: Script) -> Callable[[str, str], None]:
    script.others.append(history := History(NARRATOR))

    def step(verb: str, text: str) -> None:
        """Waits until every thread sleeps, so that no race decides which calls are made."""
        for _ in range(2):
            script.loop.pause(0.005)
            if not script.settle(script.patience):
                raise FailedError("it never went to sleep")
        history.steps.append((script.now(), verb, text))

    return step


def _play_http(target: str, script: Script) -> None:
    step = _narrator(script)
    for _ in range(ROUNDS):
        step(BEGINS, "The client connects")
        client = script.connect(name="client")
        step(GOES_ON, f"The client sends GET {target}")
        client.send(request(target, close=False))
        client.expect(200)
        step(GOES_ON, "The client has its reply, and closes")
        client.close()


def _play_broker(script: Script) -> None:
    step = _narrator(script)
    worker, client = script.connect(name="worker"), script.connect(name="client")
    for peer, hello in ((worker, WORKER_HELLO), (client, CLIENT_HELLO)):
        peer.send(hello)
        script.settle()
    for _ in range(ROUNDS):
        for sender, receiver, verb, text in (
            (client, worker, BEGINS, "The client sends a request"),
            (worker, client, GOES_ON, "The worker sends its reply"),
        ):
            step(verb, text)
            sender.send(MESSAGE)
            if (got := receiver.take(len(MESSAGE))) != MESSAGE:
                raise FailedError(f"it passed on {got!r} in place of {MESSAGE!r}")


@contextmanager
def _site_with_a_file() -> Iterator[site.Site]:
    with site.temporary() as served:
        site.add(served.folder, "page.html", b"x" * FILE_BYTES)
        yield served


SCENES = {
    "http": Scene("A request for /", partial(_play_http, "/")),
    "file": Scene(
        "A request for a file",
        partial(_play_http, "/page.html"),
        Setup(threads=1),
        _site_with_a_file,
    ),
    "broker": Scene("An echo", _play_broker, Setup(protocol="broker", threads=1)),
}
