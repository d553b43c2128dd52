"""Says in words what a recording shows. Each function looks for one pattern in the events."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tools.rig.recording import meanings, purposes
from tools.rig.recording.meanings import family
from tools.rig.recording.model import (
    FAILS,
    IDLE,
    LONG_POLL,
    Client,
    Event,
    Recording,
    duration,
    listed,
    some,
)
from tools.watch.proxy_scene import MUST_WAIT, NEVER_WAITED

THREAD_CALLS = ("clone", "rseq", "set_robust_list", "rt_sigprocmask", "exit", "exit_group")
MEMORY_CALLS = ("mmap", "mprotect", "munmap", "madvise")
MANY_CLIENTS = 5
LONG_DELAY = 2000  # Microseconds.
SPIN_CALLS = 300
SPIN_MICROSECONDS = 400_000
MOST_STUCK_THREADS = 3


@dataclass(frozen=True)
class Finding:
    text: str
    event: Event  # Where to look.


def findings(recording: Recording) -> list[Finding]:
    found = [Finding(one.meaning, one) for one in recording.events if one.name == FAILS]
    # The other looks count calls and clients, or tell a story of success.
    is_diagnosis = bool(recording.failure) or recording.is_sample
    held_up = list(_held_up(recording))
    found += held_up if held_up or is_diagnosis else _served_meanwhile(recording)
    for look in (_spins, _stuck) if is_diagnosis else LOOKS:
        found += [one for one in look(recording) if all(one.event is not f.event for f in found)]
    return [Finding(one.text[0].upper() + one.text[1:], one.event) for one in found]


def _askers(recording: Recording) -> list[Client]:
    return [client for client in recording.clients if client.asked is not None]


def _work(recording: Recording, client: str) -> list[Event]:
    return [one for one in recording.events if one.kind != "step" and client in one.clients]


def _sends(recording: Recording, client: str) -> list[Event]:
    return [one for one in _work(recording, client) if _is_send(one, client)]


def _is_send(event: Event, client: str) -> bool:
    return event.name == "sendfile" or (family(event.name) == "write" and event.subject == client)


def _names(clients: list[Client]) -> str:
    return listed([client.name for client in clients])


def _longest(clients: list[Client], *, only: bool = False) -> str:
    several, one = ("at most ", "only ") if only else ("up to ", "")
    return (several if len(clients) > 1 else one) + duration(max(c.wait for c in clients))


def _held_up(recording: Recording) -> Iterator[Finding]:
    """A thread slept for the sake of one client, while another waited for that very thread."""

    def is_held(client: Client, call: Event) -> bool:
        asked, threads = client.asked or 0, {one.who for one in _work(recording, client.name)}
        overlap = min(call.end, asked + client.wait) - max(call.start, asked)
        is_next = call.who in threads if client.answered else call.unfinished and not threads
        # A script may read a reply long after it was sent.
        sends = [one.start for one in _sends(recording, client.name) if one.start >= asked]
        outlasts = client.answered is None or max(sends, default=client.answered) >= call.start
        matters = overlap > min(client.wait / 2, LONG_DELAY)
        return client.name not in call.clients and is_next and outlasts and matters

    for call in recording.events:
        if call.kind != "call" or not call.waits_for_one or call.copies > 1:
            continue
        if held := [client for client in _askers(recording) if is_held(client, call)]:
            fate = "got no reply" if call.unfinished else f"waited {_longest(held)}"
            yield Finding(
                f"{_names(held)} {fate}, because {call.who} was blocked in {call.text} for"
                f" {duration(call.seen_for)}, waiting for {_awaited(call)}. A blocked thread can"
                " serve nobody else.",
                call,
            )


def _awaited(call: Event) -> str:
    if call.sleep == "disk":
        return "the disk"
    if call.name == "sendfile":  # Its subject is the file.
        return f"{meanings.the(call.clients[0]) if call.clients else 'a client'} to read"
    verb = {"read": " to send more", "write": " to read"}.get(family(call.name), "")
    return meanings.the(call.subject) + verb * call.is_on_a_connection


def _served_meanwhile(recording: Recording) -> Iterator[Finding]:
    """Clients were answered while another one, or its file, was not ready."""

    def within(start: int, end: int) -> list[Client]:
        return [
            one for one in _askers(recording) if start < one.start and (one.answered or end) < end
        ]

    def since(stall: Event) -> int:
        """An operation leaves its thread free only once the call that submits it has returned."""
        call = meanings.blocker(stall, recording.events)
        return call.end if call else max(stall.start, 0)

    stalls = [one for one in recording.events if one.waits_for_one and IDLE not in one.clients]
    # These share one mark, so a sentence could not point at one of them.
    stalls = [one for one in stalls if not (one.kind == "operation" and one.is_idle)]
    for stall in sorted(stalls, key=lambda one: since(one) - one.end)[:1]:
        if served := within(since(stall), stall.end):
            how = (
                f"{stall.text} was waiting in the kernel, and {stall.who} was free meanwhile"
                if stall.kind == "operation"
                else f"{stall.who} was blocked in {stall.text}, but other threads served them"
            )
            yield Finding(f"{_names(served)} waited {_longest(served, only=True)}: {how}.", stall)
            return
    waits = [one for one in recording.calls if one.sleep and purposes.is_wait(one.name)]
    waits = [one for one in waits if not one.waits_for_one]
    for slow in _askers(recording):
        own = [one for one in waits if slow.start <= one.end and one.start < (slow.asked or 0)]
        if own and (served := within(slow.start, slow.asked or 0)):
            wait = max(own, key=lambda one: one.seen_for)
            yield Finding(
                f"{_names(served)} waited {_longest(served, only=True)}: {wait.who} slept in"
                f" {wait.name}, which waits for many descriptors at once, and not for {slow.name}"
                " alone.",
                wait,
            )


def _hot_file_from_disk(recording: Recording) -> Iterator[Finding]:
    done = [one for one in recording.calls if one.subject == "hot.bin" and one.returned[:1] != "E"]
    is_direct = any(re.search(r"\bO_DIRECT\b", one.detail) for one in done)
    for read in recording.events:
        if is_direct and read.subject == "hot.bin" and family(read.name) == "read":
            yield Finding(
                f"The file hot.bin is in memory, but O_DIRECT sends every read to the disk:"
                f" {read.text} took {duration(read.seen_for)}.",
                read,
            )
            return


def _hasty_reply(recording: Recording) -> Iterator[Finding]:
    for client in recording.clients:
        if client.role == "client" and client.asked is None and client.answered is not None:
            for send in _sends(recording, client.name)[:1]:
                yield Finding(
                    f"The server answered {client.name} before its request was complete. One read"
                    " may bring only a part of a request.",
                    send,
                )


def _gets_work_done(call: Event) -> bool:
    if call.name == "io_uring_enter":
        return bool(call.clients)
    if family(call.name) in meanings.TRANSFERS:
        return "byte" in call.result
    return family(call.name) in ("accept", "close") and not call.result.startswith("E")


def _spins(recording: Recording) -> Iterator[Finding]:
    # A server that sends a large file repeats its calls too, but it gets something done between.
    runs: dict[str, list[list[Event]]] = defaultdict(lambda: [[]])
    for call in recording.calls:
        if call.sleep or _gets_work_done(call):
            runs[call.who].append([])
        else:
            runs[call.who][-1].append(call)
    longest = max((run for own in runs.values() for run in own), key=len, default=[])
    for text, count in Counter(call.with_result for call in longest).most_common(1):
        if count >= SPIN_CALLS:
            first = next(call for call in longest if call.with_result == text)
            yield Finding(f"{first.who} spins: {text} comes {count:,} times, with no sleep.", first)
    for thread in recording.threads:
        calls = [one for one in recording.events if one.kind == "call" and one.who == thread.name]
        is_last = calls and calls[-1].end >= max(recording.gap, default=calls[-1].end)
        if is_last and thread.end - calls[-1].end > SPIN_MICROSECONDS:
            yield Finding(
                f"{thread.name} spins in its own code: after {calls[-1].with_result} it runs for"
                f" {duration(thread.end - calls[-1].end)} without a system call.",
                calls[-1],
            )


def _stuck(recording: Recording) -> Iterator[Finding]:
    waiting = [one for one in _askers(recording) if one.outcome.endswith("reply")]
    if recording.clients and not waiting:
        return
    asleep = [one for one in recording.events if one.unfinished and one.sleep]
    for call in sorted(asleep, key=lambda one: -one.start)[:MOST_STUCK_THREADS]:
        lead = f"{_names(waiting)} got {waiting[0].outcome}. " if waiting else ""
        yield Finding(f"{lead}At the end, {call.who} is still blocked in {call.text}.", call)
        waiting = []


def _idle(recording: Recording) -> Iterator[Finding]:
    if all(client.name != IDLE for client in recording.clients):
        return
    for event in recording.events:
        if event.subject == IDLE and event.copies > 1:
            text = (
                f"{event.copies} threads only sleep in {event.text}. Each idle client holds a"
                " thread, with its stack."
                if event.kind == "call"
                else f"{event.copies} operations {event.text} wait in the kernel, on no thread."
            )
            yield Finding(text, event)
    waits = [call for call in recording.calls if family(call.name) == "epoll_wait"]
    if waits and not any(IDLE in call.detail for call in recording.calls):
        yield Finding(
            "No call names an idle client. The kernel remembers them between calls, and"
            f" {waits[0].name} returns only what is ready.",
            waits[0],
        )


def _scans(recording: Recording) -> Iterator[Finding]:
    if polls := [call for call in recording.calls if call.watched >= LONG_POLL]:
        total, longest = sum(call.watched for call in polls), max(polls, key=lambda c: c.watched)
        yield Finding(
            f"Idle clients hold no thread, but every {longest.name} lists them all again, up to"
            f" {longest.watched} descriptors. In {some(len(polls), 'call')} the kernel looked at"
            f" {total:,}.",
            longest,
        )


def _wake_ups(recording: Recording) -> Iterator[Finding]:
    """For a client that came alone, and for the many that came after it had left."""
    clients = _askers(recording)
    if len(clients) < MANY_CLIENTS or clients[0].end > clients[1].start:
        return
    wakes = sorted((one for one in recording.calls if one.sleep), key=lambda one: one.end)
    for_one = [one for one in wakes if clients[0].start <= one.end < clients[1].start]
    for_many = [one for one in wakes if clients[1].start <= one.end]
    for who, client, calls in (
        ("the first client", clients[0], for_one),
        (f"the other {len(clients) - 1} clients", clients[1], for_many),
    ):
        woken = [one.name for one in recording.threads if any(c.who == one.name for c in calls)]
        steps = [one for one in recording.events if one.who == client.name]
        if woken and steps:
            new = sum(_tells_of_a_connection(call, recording) for call in calls)
            rest = f", and {len(calls) - new} for other events" * (new < len(calls))
            yield Finding(
                f"For {who}, {some(len(woken), 'thread')} woke: {listed(woken)}. That makes"
                f" {some(new, 'wake-up')} for a new connection{rest}.",
                steps[0],
            )


def _tells_of_a_connection(wait: Event, recording: Recording) -> bool:
    completed = meanings.carried(wait, recording.events)[1]
    return "listener" in wait.result or any(one.subject == "listener" for one in [wait, *completed])


def _accepts(recording: Recording) -> Iterator[Finding]:
    taken = [one for one in recording.events if family(one.name) == "accept" and one.clients]
    if len(_askers(recording)) < MANY_CLIENTS or not taken:
        return
    shares = [f"{who} took {n}" for who, n in sorted(Counter(one.who for one in taken).items())]
    yield Finding(f"Of all {len(taken)} connections, {listed(shares)}.", taken[-1])
    last_wait: dict[str, Event] = {}  # By thread, until it calls accept.
    in_vain = []
    for call in recording.calls:
        if purposes.is_wait(call.name):
            last_wait[call.who] = call
        elif family(call.name) == "accept" and (wait := last_wait.pop(call.who, None)):
            rivals = [one for one in taken if wait.start <= one.end and one.start <= call.end]
            if call.returned == "EAGAIN" and _tells_of_a_connection(wait, recording) and rivals:
                in_vain.append(call)
    if in_vain:
        yield Finding(
            f"{some(len(in_vain), 'time')}, a thread was told of a new connection and found none:"
            " another thread had taken it.",
            in_vain[0],
        )


def _hand_over(recording: Recording) -> Iterator[Finding]:
    def transfers(kind: str, subject: str) -> list[Event]:
        events = (one for one in recording.events if not one.unfinished and one.subject == subject)
        return [one for one in events if family(one.name) == kind and "byte" in one.result]

    reads, sends = transfers("read", "client"), transfers("write", "worker")
    if not reads or not sends:
        return
    read, send = reads[0], sends[0]
    if read.who == send.who:
        yield Finding(f"{read.who} both read the request and sent it to the worker.", send)
        return
    between = [
        one for one in recording.calls if one.who == read.who and read.end <= one.start < send.start
    ]
    signals = [one for one in between if family(one.name) == "write" or "woke" in one.result]
    how = f" The first woke the second with {signals[0].text}." if signals else ""
    yield Finding(
        f"{read.who} read the request, and {send.who} sent it to the worker.{how}",
        signals[0] if signals else send,
    )


def _receives(recording: Recording) -> Iterator[Finding]:
    if all(client.role != "worker" for client in recording.clients):
        return
    receives = [one for one in recording.events if one.kind == "operation" and one.name == "recv"]
    if multishots := [one for one in receives if one.multishot and not one.unfinished]:
        yield Finding(
            f"{some(len(multishots), 'message')} came by multishot receives, which go on after a"
            " completion. They needed no new submission.",
            multishots[0],
        )
    elif again := [one for one in receives if one.start > 0]:
        yield Finding(
            f"A receive ends with its message, so the server submitted {len(again)} new ones.",
            again[0],
        )


def _threads(recording: Recording) -> Iterator[Finding]:
    calls = recording.calls
    starts = [one for one in calls if family(one.name) == "clone" and "thread" in one.result]
    if not starts:
        return
    noun = "thread" if "CLONE_THREAD" in starts[0].detail else "child"
    chores = sum(family(call.name) in (*THREAD_CALLS, *MEMORY_CALLS) for call in calls)
    stacks = [call.result for call in calls if call.name == "mmap" and "MAP_STACK" in call.detail]
    stack = f" A new stack reserves {stacks[0]} of addresses." if stacks else ""
    started = some(len(starts), noun).replace("childs", "children")
    yield Finding(
        f"The price: the server started {started} for {some(len(_askers(recording)), 'client')}."
        f" {chores} of its {len(calls)} calls only start or end a {noun}, or manage memory."
        f"{stack}",
        starts[0],
    )


def _batch(recording: Recording) -> Iterator[Finding]:
    calls = [call for call in recording.calls if call.name in ("io_uring_enter", "io_submit")]
    loads = [meanings.carried(call, recording.events) for call in calls]
    if not any(len(submitted) > 1 for submitted, _ in loads):
        return
    call, (submitted, completed) = max(
        zip(calls, loads, strict=True), key=lambda pair: (len(pair[1][0]), len(pair[1][1]))
    )
    results = (
        f" The same call returned with the result of {meanings.names(completed)}."
        if completed
        else " Their results take another call." * (call.name == "io_submit")
    )
    yield Finding(
        f"One call, {call.name}, gave the kernel {len(submitted)} operations:"
        f" {meanings.names(submitted)}.{results}",
        call,
    )


def _backpressure(recording: Recording) -> Iterator[Finding]:
    """What became of the upstream of a client that did not read."""
    verdicts = {
        MUST_WAIT: "while the slow client read nothing, the proxy stopped reading from its"
        " upstream, so the upstream had to wait",
        NEVER_WAITED: "the slow client read nothing, but the upstream never had to wait. The proxy"
        " took the whole reply, or closed that connection",
    }
    for step in [one for one in recording.events if one.name in verdicts][:1]:
        yield Finding(f"{verdicts[step.name]}.", step)


LOOKS = (
    _backpressure,
    _hot_file_from_disk,
    _hasty_reply,
    _spins,
    _stuck,
    _idle,
    _scans,
    _wake_ups,
    _accepts,
    _hand_over,
    _receives,
    _threads,
    _batch,
)
