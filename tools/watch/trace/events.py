"""The text view of a recording: a line for each call, submission and completion."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tools.rig.recording import model, purposes, queues
from tools.rig.recording.meanings import family
from tools.rig.recording.reader import NAMED
from tools.rig.recording.strace import STRING
from tools.watch.trace.model import Event

NARRATOR = "narrator"  # The recording's lane whose steps are the headings.
ROLES = ("listener", "client", "worker", "file", "folder", "eventfd", "timerfd", "pipe", "output")
OUTCOMES = {
    "accept": "a client has connected",
    "read": "the bytes are in our buffer",
    "write": "the kernel has taken the bytes",
    "poll": "the descriptor is ready",
    "close": "the descriptor is closed",
    "async_cancel": "the operation is withdrawn",
    "timeout_update": "the timeout is moved",
}
# At one instant, they come in this order.
STEP, SUBMISSION, CALL, COMPLETION = range(4)


def events_of(recording: model.Recording, start: int, end: int | None) -> list[Event]:
    """What returned from `start` to `end`. Without an end, what has not returned comes too."""
    events: list[Event] = []
    threads: dict[str, int] = {}
    last_step = start
    for time, kind, one in sorted(_moments(recording), key=lambda each: (*each[:2], each[2].place)):
        if time < start or (end is not None and time >= end):
            continue
        if kind == STEP:
            last_step = time
            events.append(Event("step", one.meaning))
        else:
            event = _line(kind, one, slept=one.start < last_step)
            events.append(replace(event, thread=threads.setdefault(one.who, len(threads) + 1)))
    return events


def _moments(recording: model.Recording) -> Iterator[tuple[int, int, model.Event]]:
    for one in recording.events:
        if one.kind == "step" and one.who == NARRATOR:
            yield one.start, STEP, one
        elif one.kind == "call":
            yield one.end, CALL, one
        elif one.kind == "operation":
            if not one.multishot or one.submitted_in is not None:
                yield one.start, SUBMISSION, replace(one, place=0)
            if one.returned:
                yield one.end, COMPLETION, one


def _line(kind: int, one: model.Event, slept: bool) -> Event:
    if kind == CALL:
        return _system_call(one, slept)
    subject = one.subject if one.subject in ROLES else ""
    text = f"{one.name}({subject})"
    if kind == SUBMISSION:
        again = ", again and again (multishot)" if one.multishot else ""
        asked = purposes.purpose(one.name, subject)
        if purposes.is_wait(one.name):  # Unlike the system call, a submitted poll does not wait.
            asked = "say when the descriptor is ready"
        return Event("submit", text, purpose=asked + again)
    result = one.returned
    if one.name == "accept" and result.isdecimal():
        result = "client"
    elif purposes.is_wait(one.name) and result.isdecimal():
        result = queues.poll_bits(int(result)) or result
    return Event("complete", f"{text} = {result}", purpose=_outcome(one.name, subject, result))


def _outcome(name: str, subject: str, result: str) -> str:
    """What the completion of an operation tells the server."""
    if result.startswith("E"):
        errors = {"ECANCELED": "it was withdrawn", "ETIME": "the time has come"}
        return errors.get(result, "it failed")
    if family(name) == "read" and (result == "0" or subject == "eventfd"):
        return _end_of_input(name, subject, result) or purposes.purpose(name, subject)
    return OUTCOMES.get(family(name), "it is done")


def _end_of_input(name: str, subject: str, result: str) -> str:
    is_end = (family(name), result) == ("read", "0") and subject in ("client", "worker")
    return f"the {subject} has closed" if is_end else ""


def _system_call(call: model.Event, slept: bool) -> Event:
    waits = purposes.is_wait(call.name)
    subjects = [name for name in call.descriptors if name in ROLES]
    if waits or call.name.startswith("io_"):
        subjects = []
    shown = filter(None, [*subjects[: 2 if call.name == "sendfile" else 1], call.keyword])
    text = f"{call.name}({', '.join(shown)})"
    detail = re.sub(f"{STRING}|{NAMED}", lambda found: found[2] or found[0], call.detail)
    if call.unfinished:
        return Event("wait", text, purpose="has not returned", detail=detail)
    # An address says nothing, and neither does the "?" of a call that never returns.
    if not re.fullmatch(r"0x\w{9,}|\?", call.returned) and "clone" not in call.name:
        text += f" = {call.returned}"
    purpose = _purpose(call, "".join(subjects[:1]))
    return Event("wait" if waits or slept else "call", text, purpose=purpose, detail=detail)


def _purpose(call: model.Event, subject: str) -> str:
    if call.returned == "EAGAIN" and (reason := purposes.why_not_now(call.name, bool(call.sleep))):
        return reason
    arguments = re.sub(STRING, '""', call.detail).partition("(")[2].rpartition(") = ")[0]
    return (
        _end_of_input(call.name, subject, call.returned)
        or purposes.by_arguments(call.name, arguments)
        or purposes.purpose(call.name, subject, call.keyword)
    )
