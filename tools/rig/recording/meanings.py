"""Decodes results, and says in a sentence what an event means."""

import errno
import os
import re

from tools.rig.recording import purposes, queues
from tools.rig.recording.model import IDLE, Event, duration, listed, some
from tools.rig.recording.strace import Call

ERRORS = {"EAGAIN": "not now", "ETIME": "the time has come", "ECANCELED": "withdrawn"}
TRANSFERS = ("read", "write", "sendfile", "splice")
NOT_CLIENTS = (
    "listener",
    "file",
    "folder",
    "eventfd",
    "timerfd",
    "pipe",
    "epoll",
    "ring",
    "output",
    "",
)
EPOLL_CHANGES = {
    "EPOLL_CTL_ADD": "add {} to the set that epoll watches",
    "EPOLL_CTL_MOD": "change what epoll watches {} for",
    "EPOLL_CTL_DEL": "take {} out of the set that epoll watches",
}
MOST_NAMED = 6  # Operations, in the sentence on the call that carries them.


def family(name: str) -> str:
    return purposes.FAMILY.get(name, name)


def result_of_call(call: Call) -> str:
    if error := re.match(r"(?:-1|\?) (E\w+)", call.result):
        return _error(error[1])
    word = call.result.partition(" ")[0]
    if call.name == "mmap" and word:
        return _size(int(call.arguments.split(", ")[1]))
    if re.fullmatch(r"\d+<.*", call.result):
        return f"descriptor {word.partition('<')[0]}"
    if not word.isdecimal():
        is_address = re.fullmatch(r"0x\w{7,}", word)  # A shorter one is a set of flags.
        return {"": "", "?": "it does not return"}.get(word, "an address" if is_address else word)
    if "FUTEX_WAKE" in call.arguments and call.name == "futex":
        return f"woke {some(int(word), 'thread')}"
    if "FUTEX_WAIT" in call.arguments and call.name == "futex":
        return "woken"
    if call.name in ("io_submit", "io_uring_enter"):
        return f"{word} submitted"
    if family(call.name) == "io_getevents":
        return f"{word} completed"
    if purposes.is_wait(call.name):
        return "the timeout has passed" if word == "0" else f"{word} ready"
    return _number(call.name, int(word))


def result_of_operation(name: str, result: int) -> str:
    if result < 0:
        return _error(errno.errorcode.get(-result, str(result)))
    if family(name) == "poll":
        bits = queues.poll_bits(result)
        return f"ready ({bits})" if bits else "withdrawn"
    return f"descriptor {result}" if name == "accept" else _number(name, result)


def _number(name: str, result: int) -> str:
    if family(name) == "read" and result == 0:
        return "end of input"
    return some(result, "byte") if family(name) in TRANSFERS else str(result or "done")


def _error(name: str) -> str:
    if name.startswith("ERESTART"):
        return "interrupted by a signal"
    text = ERRORS.get(name) or (os.strerror(getattr(errno, name)) if hasattr(errno, name) else "")
    return f"{name} ({text.lower()})" if text else name


def _size(size: int) -> str:
    return f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"


def purpose_of_call(call: Call, subject: str, keyword: str) -> str:
    if call.name == "mmap" and "MAP_STACK" in call.arguments:
        return "reserve addresses for a new thread's stack"
    if keyword in EPOLL_CHANGES:
        return EPOLL_CHANGES[keyword].format(the(subject))
    if call.name == "sendfile":
        return f"send {the(subject)} without copying it to us"
    return _purpose(call.name, subject, keyword)


def _purpose(name: str, subject: str, keyword: str = "") -> str:
    if subject.endswith(".bin"):
        subject = "file"
    if subject not in NOT_CLIENTS:
        by_name = {
            "read": "read what {} has sent",
            "write": "send to {}",
            "close": "close {}'s socket",
        }
        if family(name) in by_name:
            return by_name[family(name)].format(the(subject))
    return purposes.purpose(name, subject, keyword=keyword) or {
        "read": "read from the descriptor",
        "write": "write to the descriptor",
    }.get(family(name), "")


def the(subject: str) -> str:
    if subject == IDLE:
        return "an idle client"
    return f"the {subject}" if subject in (*NOT_CLIENTS, "client", "worker") else subject


def explain(event: Event, events: list[Event]) -> None:
    """Completes the meaning, once the events around this one are known."""
    if event.kind == "operation":
        sentences = _on_operation(event)
    else:
        purpose = event.meaning
        sentences = [f"A call to {purpose}." if purpose else f"See man 2 {event.name}."]
        if purpose.startswith("thread set-up"):
            sentences = [f"{purpose.capitalize().replace(' c ', ' C ')}."]
        sentences += _on_call(event, events)
    event.meaning = " ".join(sentences)


def _on_operation(event: Event) -> list[str]:
    purpose = _purpose(event.name, event.subject) or "do this"
    if purposes.is_wait(event.name):
        purpose = f"say when {the(event.subject)} is ready"
    sentences = [f"The kernel is asked to {purpose}. The thread need not wait for it."]
    if event.multishot:
        sentences.append("It is a multishot: one submission gives many completions.")
    if event.copies > 1:
        sentences.append(f"There are {event.copies} like it.")
    return sentences


def _on_call(event: Event, events: list[Event]) -> list[str]:
    sentences = []
    if event.watched > 1:
        sentences.append(f"The kernel looks at all {event.watched} in the list.")
    if event.name.startswith("io_"):
        submitted, completed = carried(event, events)
        if event.name == "io_uring_enter" and not event.unfinished:
            event.result += f", {len(completed)} completed"
        sentences += [f"It submits {names(submitted)}."] if submitted else []
        sentences += [f"It returns with the result of {names(completed)}."] if completed else []
    if event.result.startswith("EAGAIN"):
        lacks = {"accept": "No connection is waiting", "write": "The socket has no room"}
        sentences.append(f"{lacks.get(family(event.name), 'Nothing is there yet')}.")
    if event.result == "end of input" and event.subject not in NOT_CLIENTS:
        sentences.append("The other side has closed.")
    if event.sleep:
        cause = " until the disk has answered" if event.sleep == "disk" else ""
        time = duration(event.seen_for)
        who = "The thread" if event.copies == 1 else f"Each of these {event.copies} threads"
        sentences.append(
            f"{who} is still asleep here when the recording ends."
            if event.unfinished
            else f"{who} sleeps here{cause}, for {time}, and can do nothing else."
        )
    return sentences


def carried(call: Event, events: list[Event]) -> tuple[list[Event], list[Event]]:
    """The operations that a call submitted, and those whose results it brought."""

    def by(field: str) -> list[Event]:
        indexes = ((one, getattr(one, field)) for one in events if one.kind == "operation")
        return [one for one, index in indexes if index is not None and events[index] is call]

    return by("submitted_in"), by("completed_in")


def names(operations: list[Event]) -> str:
    words = [operation.text for operation in operations]
    if len(words) > MOST_NAMED:
        words[MOST_NAMED - 1 :] = [f"{len(words) - MOST_NAMED + 1} more"]
    return listed(words)
