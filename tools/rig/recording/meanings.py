"""Decodes results, and says in a sentence what an event means.

A sentence on what happened is worked out from the recording, and never from the call's name alone.
"""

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
    "socket",
    "output",
    "",
)
EPOLL_CHANGES = {
    "EPOLL_CTL_ADD": "add {} to the set that epoll watches",
    "EPOLL_CTL_MOD": "change what epoll watches {} for",
    "EPOLL_CTL_DEL": "take {} out of the set that epoll watches",
}
MOST_NAMED = 6  # Operations, in the sentence on the call that carries them.
LONG_CALL = 2000  # Microseconds.
FOUND_LATE = (
    "Its result arrives between two calls. The recorder sees it now, but the thread may have taken"
    " it from the queue a little earlier."
)


def family(name: str) -> str:
    return purposes.FAMILY.get(name, name)


def result_of_call(call: Call) -> str:
    if error := re.match(r"(?:-1|\?) (E\w+)", call.result):
        return _error(error[1])
    word = call.result.partition(" ")[0]
    if flags := re.search(r"\(flags (.*)\)", call.result):
        return flags[1]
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
        return "nothing is ready" if word == "0" else f"{word} ready"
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
    if size < 1 << 10:
        return some(size, "byte")
    return f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"


def purpose_of_call(call: Call, subject: str, keyword: str) -> str:
    if purpose := purposes.by_arguments(call.name, call.without_strings):
        return purpose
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
        sentences = _on_operation(event, events)
    else:
        purpose = event.meaning
        sentences = [f"A call to {purpose}." if purpose else f"See man 2 {event.name}."]
        if purpose.startswith("thread set-up"):
            sentences = [f"{purpose.capitalize().replace(' c ', ' C ')}."]
        sentences += _on_call(event, events)
    event.meaning = " ".join(sentences)


def _on_operation(event: Event, events: list[Event]) -> list[str]:
    purpose = _purpose(event.name, event.subject) or "do this"
    if purposes.is_wait(event.name):
        purpose = f"say when {the(event.subject)} is ready"
    sentences = [f"The kernel is asked to {purpose}.", *_on_its_thread(event, events)]
    if event.multishot:
        sentences.append("It is a multishot: one submission gives many completions.")
    if event.copies > 1:
        sentences.append(f"This mark stands for {event.copies} like it.")
    return sentences


def blocker(operation: Event, events: list[Event]) -> Event | None:
    """The io_submit that carried it, if the thread slept there. That call waits for no completion,
    so such a sleep is the kernel doing the work on the caller's thread.
    """
    call = None if operation.submitted_in is None else events[operation.submitted_in]
    return call if call and call.name == "io_submit" and call.sleep else None


def _on_its_thread(operation: Event, events: list[Event]) -> list[str]:
    """What the thread does while the operation is in the kernel."""
    if call := blocker(operation, events):
        cause = ", waiting for the disk" if call.sleep == "disk" else ""
        time = duration(call.seen_for)
        return [f"But the thread is blocked for {time} in the io_submit that submits it{cause}."]
    if operation.unfinished:
        return ["It is still in the kernel when the recording ends."]
    if operation.completed_in is None:
        return [FOUND_LATE] if operation.meaning == FOUND_LATE else []
    last = events[operation.completed_in]
    if operation.completed_in == operation.submitted_in:
        how = "sleeps, and returns" if last.sleep else "also returns"
        return [f"The call that submits it {how} with its result."]
    own = (one for one in events if one.kind == "call" and one.who == operation.who)
    count = sum(operation.start < one.start < last.start for one in own)
    sentences = [f"Meanwhile the thread makes {some(count, 'other call')}."] if count else []
    how = "sleeps in" if last.sleep else "calls"
    return [*sentences, f"The thread {how} {last.name}, which returns with the result."]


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
    if event.returned == "EAGAIN" and (why := purposes.why_not_now(event.name, bool(event.sleep))):
        sentences.append(f"EAGAIN means: {why}.")
    if event.result == "end of input" and event.is_on_a_connection:
        sentences.append(_on_end_of_input(event, events))
    if event.sleep:
        sentences.append(_on_sleep(event))
    elif event.seen_for > LONG_CALL:
        sentences.append(
            f"It takes {duration(event.seen_for)} with no sleep that we saw. That includes strace's"
            " own work, and any wait for a core."
        )
    return sentences


def _on_end_of_input(read: Event, events: list[Event]) -> str:
    for one in events:
        ends_input = one.keyword in ("SHUT_RD", "SHUT_RDWR") and one.subject == read.subject
        if ends_input and one.start <= read.end:
            return "The server itself has ended the input, with shutdown."
    return "The other side has closed, or has shut down its sending half."


def _on_sleep(call: Event) -> str:
    if call.unfinished:
        who = "The thread" if call.copies == 1 else f"Each of these {call.copies} threads"
        return f"{who} is still asleep here when the recording ends."
    time = duration(call.seen_for)
    if call.start < 0:
        return f"The thread has slept here since before the scene, and wakes at {time}."
    cause = " until the disk has answered" if call.sleep == "disk" else ""
    if call.waits_for_one:
        return f"The thread sleeps here{cause}, and can do nothing else for {time}."
    return f"The thread sleeps here, and the call takes {time}."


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
