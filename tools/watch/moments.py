"""The order in which a recording is told, one sentence at a time.

A call acts at some instant between its start and its end, and we do not know which. So what a call
gives to others is told at its start, and what it learns from them at its end. In that way no effect
is told before its cause.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tools.rig.recording.meanings import family
from tools.rig.recording.model import FAILS, Event

GIVING = ("write", "sendfile", "splice", "shutdown", "close", "connect", "clone", "io_submit")
# At one instant, they come in this order.
STEP, CALL, SUBMISSION, RETURN, COMPLETION, SEQUEL = range(6)


@dataclass(frozen=True)
class Moment:
    time: int  # Negative if it was before the scene.
    rank: int
    event: Event
    text: str


def moments(events: Iterable[Event]) -> list[Moment]:
    found = [moment for event in events for moment in _of(event)]
    return sorted(found, key=lambda one: (one.time, one.rank, one.event.place))


def _of(event: Event) -> Iterator[Moment]:
    def at_start(rank: int, verb: str, what: str = event.text) -> Moment:
        return Moment(event.start, rank, event, f"{event.who} {verb} {what}")

    def at_end(rank: int, verb: str) -> Iterator[Moment]:
        if not event.unfinished:
            yield Moment(event.end, rank, event, f"{event.who} {verb} {event.with_result}")

    if event.kind == "step":
        text = FAILS if event.name == FAILS else f"{event.who} {event.text}"
        yield Moment(event.start, STEP, event, text)
    elif event.kind == "operation":
        is_silent = not event.unfinished and not event.returned
        if event.start < 0 or (event.multishot and event.submitted_in is None):
            yield at_start(SEQUEL, "still has in flight")
        else:
            yield at_start(SUBMISSION, "submits")
        if not is_silent:
            yield from at_end(COMPLETION, "collects")
    elif event.sleep:
        yield at_start(CALL, "is blocked in" if event.start < 0 else "blocks in")
        yield from at_end(RETURN, "wakes from")
    elif event.unfinished or event.name == "io_uring_enter":  # That one both gives and learns.
        yield at_start(CALL, "calls")
        yield from at_end(RETURN, "returns from")
    elif _gives(event):
        yield at_start(CALL, "calls", event.with_result)
    else:
        yield from at_end(RETURN, "calls")


def _gives(call: Event) -> bool:
    """One that fails gives nothing, and may have learned that the peer is gone."""
    has_failed = call.returned.startswith("E")
    return not has_failed and (family(call.name) in GIVING or call.keyword == "FUTEX_WAKE")
