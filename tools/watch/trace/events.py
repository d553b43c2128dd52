"""Turns strace's calls into the events of a trace."""

import errno
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tools.rig.recording import purposes, queues
from tools.rig.recording.strace import Call
from tools.watch.trace.model import Event

ROLES = r"\b(?:listener|client|worker|file|folder|eventfd|timerfd|pipe)\b"
KEYWORDS = r"EPOLL_CTL_\w+|FUTEX_(?:WAIT|WAKE)|SHUT_\w+|\b(?:SO|TCP|F)_[A-Z_]+|FIONREAD|[ST]IOCOUTQ"
# strace's names for constants that the source calls something else.
SPELLINGS = {
    "TIOCOUTQ": "SIOCOUTQ",
    "SO_RCVTIMEO_OLD": "SO_RCVTIMEO",
    "SO_SNDTIMEO_OLD": "SO_SNDTIMEO",
}


def events_of(calls: Iterable[Call], steps: list[tuple[int, str]], end: int | None) -> list[Event]:
    """What returned between the first step and `end`. Both are placed by offset into the log.

    Without an end, the calls that have not returned come too.
    """
    events: list[Event] = []
    threads: dict[int, int] = {}
    in_flight: dict[str, tuple[str, str]] = {}
    to_come, last_step = list(steps), 0
    for call in calls:
        if end is not None and (call.ended > end or not call.result):
            break
        while to_come and (call.ended > to_come[0][0] or not call.result):
            last_step, text = to_come.pop(0)
            events.append(Event("step", text))
        # Start-up is left out, but it submits operations that complete during the request.
        described = list(_describe(call, call.began < last_step, in_flight))
        if events:
            thread = threads.setdefault(call.thread, len(threads) + 1)
            events += [replace(event, thread=thread) for event in described]
    return events + [Event("step", text) for _, text in to_come]


def _describe(call: Call, slept: bool, in_flight: dict[str, tuple[str, str]]) -> Iterator[Event]:
    for submission in queues.submissions(call):
        event = _submission(in_flight, submission.key, submission.name, submission.descriptor)
        if submission.multishot:
            event = replace(event, purpose=f"{event.purpose}, again and again (multishot)")
        yield event
    if not queues.is_note(call):
        yield _system_call(call, slept)
    for completion in queues.completions(call):
        yield _completion(in_flight, completion.key, completion.result)


def keyword(call: Call) -> str:
    """The one constant among a call's arguments that says what it does, if there is one."""
    found = re.search(KEYWORDS, call.without_strings)
    return SPELLINGS.get(found[0], found[0]) if found else ""


def _system_call(call: Call, slept: bool) -> Event:
    waits = purposes.is_wait(call.name)
    subjects = (
        [] if waits or call.name.startswith("io_") else re.findall(ROLES, call.without_strings)
    )
    shown = filter(None, [*subjects[: 2 if call.name == "sendfile" else 1], keyword(call)])
    text = f"{call.name}({', '.join(shown)})"
    if not call.result:
        return Event(
            "wait", text, purpose="has not returned", detail=f"{call.name}({call.arguments}"
        )
    result = call.result.removeprefix("-1 ").split()[0]
    # An address says nothing, and neither does the "?" of a call that never returns.
    ending = "" if re.fullmatch(r"0x\w{9,}|\?", result) or "clone" in call.name else f" = {result}"
    return Event(
        "wait" if waits or slept else "call",
        text + ending,
        purpose=purposes.purpose(call.name, "".join(subjects[:1]), result, keyword(call)),
        detail=f"{call.name}({call.arguments}) = {call.result}",
    )


def _submission(in_flight: dict[str, tuple[str, str]], key: str, name: str, on: str) -> Event:
    subject = on if re.fullmatch(ROLES, on) else ""
    in_flight[key] = name, subject
    return Event("submit", f"{name}({subject})", purpose=purposes.request(name, subject))


def _completion(in_flight: dict[str, tuple[str, str]], key: str, number: int) -> Event:
    name, subject = in_flight.get(key, ("message", ""))
    result = errno.errorcode.get(-number, str(number))
    if name == "accept" and number >= 0:
        result = "client"
    if purposes.is_wait(name) and number > 0:
        result = queues.poll_bits(number)
    purpose = purposes.outcome(name, subject, result)
    return Event("complete", f"{name}({subject}) = {result}", purpose=purpose)
