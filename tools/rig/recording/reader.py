"""Turns strace's calls into the threads, calls and operations of a recording."""

import errno
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from itertools import chain

from tools.rig.recording import answers, meanings, purposes, queues, strace
from tools.rig.recording.model import OTHER, Event, Recording, Thread, duration, some
from tools.rig.recording.strace import Call
from tools.rig.recording.tracer import Tracer

NAMED = r"(\d+)<([^<>]*)>"  # A descriptor, such as 7<quick 1>.
EPOLL_DATA = r"events=([\w|]+), data=(\{[^}]*\}|\w+)"
MAX_CALLS = 3000  # Of more, the first half and the last half are kept.
MOST_IDLE_LANES = 4  # More threads than this that wait alike share one lane.
MOST_THREAD_LANES = 16


class Reader:
    """`owners` gives the client that a descriptor's name belongs to."""

    def __init__(self, tracer: Tracer, origin: float, end: float, owners: dict[str, str]) -> None:
        self.origin, self.end = origin, end
        self._gap, self._left_out = (end, end), 0
        self._sleeps, self._owners = tracer.sleeps, owners
        self._endings = strace.endings(tracer.text())
        self._events: list[Event] = []
        self._descriptors: dict[str, str] = {}  # What each number is now.
        self._registered: dict[tuple[str, str], str] = {}  # By epoll instance and data.
        self._accepted: dict[str, Event] = {}  # The next use of the number shows who it is.
        self._in_flight: dict[str, list[Event]] = defaultdict(list)  # By key.
        self._queued: dict[int, list[Event]] = defaultdict(list)  # By thread, for its next call.
        self._last_call: dict[int, Event] = {}
        self._carriers: list[tuple[Event, str, Event]] = []  # An operation, a field, and a call.
        self._first_seen: dict[int, float] = {}
        self._children: list[tuple[Event, str]] = []

    def time(self, seconds: float) -> int:
        return round((seconds - self.origin) * 1e6)

    def read(self, title: str, calls: list[Call]) -> Recording:
        for call in self._within_limit(queues.lasting_until_noted(calls)):
            self._see(call.thread, call.start)
            self._read_call(call)
        length = self.time(self.end)
        for event in self._events:
            if event.unfinished:
                event.end = length
        self._events = [event for event in self._events if event.end >= 0]
        self._events = [one for one in self._events if not self._is_in_gap(one.start, one.end)]
        threads = self._threads(length)
        events = _fold_idle_operations(self._events)
        self._link(events)
        _infer_clients(events)
        for event in events:
            meanings.explain(event, events)
        recording = Recording(title, length, [], threads, events)
        if self._left_out:
            recording.gap = [self.time(edge) for edge in self._gap]
            start, end = map(duration, recording.gap)
            recording.problems.append(
                f"This is a sample: {self._left_out:,} calls from {start} to {end} are left out."
            )
        return recording

    def _is_in_gap(self, start: int, end: int) -> bool:
        return self.time(self._gap[0]) <= start and end < self.time(self._gap[1])

    def _see(self, thread: int, time: float) -> None:
        self._first_seen[thread] = min(time, self._first_seen.get(thread, time))

    def _within_limit(self, calls: list[Call]) -> list[Call]:
        starts = sorted(call.start for call in calls if self.origin <= call.start < self.end)
        if len(starts) > MAX_CALLS:
            self._gap = starts[MAX_CALLS // 2], starts[-MAX_CALLS // 2]
        return [
            replace(call, result="") if call.end > self.end else call
            for call in calls
            if call.start < self.end
        ]

    def _read_call(self, call: Call) -> None:
        for number, name in re.findall(NAMED, f"{call.without_strings} {call.result}"):
            if name != "client" or "client" in self._owners:  # Else strace has lost its address.
                self._descriptors[number] = name
            if accept := self._accepted.pop(number, None):
                accept.result, accept.clients = name, self._clients([name])
        for submission in queues.submissions(call):
            self._submit(call, submission)
        is_left_out = self._gap[0] <= call.start and call.end < self._gap[1]
        if is_left_out and not queues.is_note(call) and call.name != "epoll_ctl":
            self._left_out += 1
            self._last_call.pop(call.thread, None)
            self._queued.pop(call.thread, None)
        elif not queues.is_note(call):
            self._left_out += is_left_out
            event = self._last_call[call.thread] = self._system_call(call)
            self._events.append(event)
            if call.name in ("io_uring_enter", "io_submit"):
                for operation in self._queued.pop(call.thread, []):
                    operation.start = event.start
                    operation.end = max(operation.end, operation.start)
                    self._carriers.append((operation, "submitted_in", event))
        for completion in queues.completions(call) if call.result else []:
            self._complete(call, completion)

    def _system_call(self, call: Call) -> Event:
        family = purposes.FAMILY.get(call.name, call.name)
        names = descriptors = [name for _, name in re.findall(NAMED, call.without_strings)]
        if family in ("epoll_ctl", "sendfile"):
            names = names[1:] if family == "epoll_ctl" else names[::-1]
        if family == "openat2":
            names = [name for _, name in re.findall(NAMED, call.result)]
        is_lone_poll = family == "poll" and len(names) == 1
        if (purposes.is_wait(call.name) and not is_lone_poll) or call.name.startswith("io_"):
            names = []
        event = Event(
            "call",
            str(call.thread),
            call.name,
            self.time(call.start),
            self.time(min(call.end, self.end)),
            unfinished=not call.result,
            subject=names[0] if names else "",
            detail=f"{call.name}({answers.decoded_arguments(call)}"
            + (f") = {call.result}" if call.result else " …"),
            clients=self._clients(names),
            descriptors=descriptors,
            keyword=call.keyword,
            returned=re.sub(NAMED, r"\2", call.result.removeprefix("-1 ")).partition(" ")[0],
            place=call.ended,
        )
        sleeps = self._sleeps.get(call.thread, [])
        first, last = (bisect_left(sleeps, (edge,)) for edge in (call.start, call.end))
        for _, after, for_disk in sleeps[first:last]:
            if after <= call.end:
                has_file = any(".bin>" in text for text in (call.without_strings, call.result))
                event.sleep = "disk" if for_disk and has_file else "blocked"
        event.result = answers.of(call) or meanings.result_of_call(call)
        event.meaning = meanings.purpose_of_call(call, event.subject, call.keyword)
        if family == "accept" and (accepted := re.fullmatch(NAMED, call.result)):
            event.result, event.clients = accepted[2], self._clients([accepted[2]])
        elif family == "clone" and call.result.isdecimal():
            self._children.append((event, call.result))
            self._see(int(call.result), call.end)
        elif family in ("poll", "epoll_wait", "epoll_ctl"):
            self._read_readiness(call, family, event)
        return event

    def _read_readiness(self, call: Call, family: str, event: Event) -> None:
        instance = call.arguments.partition("<")[0]
        pairs = re.findall(EPOLL_DATA, call.arguments)
        if family == "epoll_ctl":
            self._registered |= {(instance, data): event.subject for _, data in pairs}
            return
        if family == "epoll_wait":
            ready = [(self._registered.get((instance, data), data), bits) for bits, data in pairs]
        else:
            found = re.findall(r"fd=(\d+), revents=([\w|]+)", call.result)
            for direction, numbers in re.findall(r"\b(in|out|except) \[([\d ]+)\]", call.result):
                found += [(number, direction) for number in numbers.split()]
            ready = [(self._descriptors.get(number, number), bits) for number, bits in found]
            count = re.search(r"\], (\d+)", call.arguments) if "poll" in call.name else None
            event.watched = int(count[1]) if count else len(re.findall(NAMED, call.arguments))
        if ready:
            event.result = "ready: " + ", ".join(f"{name} ({bits})" for name, bits in ready)
            event.clients = self._clients([name for name, _ in ready])

    def _submit(self, call: Call, submission: queues.Submission) -> None:
        named = re.fullmatch(NAMED, submission.descriptor)
        subject, now = named[2] if named else "", self.time(call.start)
        operation = Event(
            "operation",
            str(call.thread),
            submission.name,
            now,
            now,
            unfinished=not submission.silent,
            subject=subject,
            result="no completion, unless it fails" if submission.silent else "",
            detail=submission.fields,
            clients=self._clients([subject]),
            multishot=submission.multishot,
            place=call.ended,
        )
        self._events.append(operation)
        self._queued[call.thread].append(operation)
        if not submission.silent:
            self._in_flight[submission.key].append(operation)

    def _complete(self, call: Call, completion: queues.Completion) -> None:
        # Each thread has its own ring as a rule, and may use the same keys as another.
        candidates = self._in_flight[completion.key]
        own = [one for one in candidates if one.who == str(call.thread)] or candidates
        if not own:
            return
        operation = own[0]
        candidates[:] = [one for one in candidates if one is not operation]
        carrier = self._last_call.get(call.thread)
        if completion.is_late:
            carrier = None
        if carrier and carrier.name.startswith("io_") and carrier.end >= operation.start:
            operation.end = carrier.end
            self._carriers.append((operation, "completed_in", carrier))
        else:
            operation.end = self.time(call.start)  # It was found in the queue, without a call.
        if completion.more:
            sequel = replace(
                operation, start=operation.end, clients=self._clients([operation.subject])
            )
            candidates.append(sequel)
            self._events.append(sequel)
        operation.unfinished, operation.place = False, call.ended
        operation.meaning = meanings.FOUND_LATE if completion.is_late else ""
        operation.returned = errno.errorcode.get(-completion.result, str(completion.result))
        operation.result = meanings.result_of_operation(operation.name, completion.result)
        operation.detail += f"; res={completion.result}"
        if operation.name == "accept" and completion.result >= 0:
            self._accepted[str(completion.result)] = operation

    def _clients(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(self._owners[name] for name in names if name in self._owners))

    def _threads(self, length: int) -> list[Thread]:
        """Gives them names in place of their numbers, and folds the many that only wait."""
        events: dict[str, list[Event]] = defaultdict(list)
        for event in self._events:
            events[event.who].append(event)
        alike: dict[str, list[Thread]] = defaultdict(list)
        threads = []
        for number, first_seen in sorted(self._first_seen.items(), key=lambda pair: pair[1]):
            end = min(self.time(self._endings.get(number, self.end)), length)
            was_ending = all(one.name == "exit" and one.start < 0 for one in events[str(number)])
            if end == length or (end >= 0 and not was_ending):
                threads.append(thread := Thread(str(number), self.time(first_seen), end))
                if len(own := events[thread.name]) == 1 and own[0].is_idle:
                    alike[own[0].text].append(thread)
        for first, *rest in (group for group in alike.values() if len(group) > MOST_IDLE_LANES):
            first.copies = events[first.name][0].copies = 1 + len(rest)
            folded = {thread.name for thread in rest}
            threads = [thread for thread in threads if thread.name not in folded]
            self._events = [event for event in self._events if event.who not in folded]
        threads = _sample_of_threads(threads, events)
        threads.sort(key=lambda thread: thread.copies)
        names: dict[str, str] = {}
        for index, thread in enumerate(threads, 1):
            name = f"thread {index}" if thread.copies == 1 else some(thread.copies, "thread")
            names[thread.name] = thread.name = (
                name if name not in names.values() else f"{name}, {index}"
            )
        self._events = [event for event in self._events if event.who in names]
        for event in self._events:
            event.who = names[event.who]
        for clone, child in self._children:
            clone.result = names.get(child, clone.result)
        return threads

    def _link(self, events: list[Event]) -> None:
        indexes = {id(event): index for index, event in enumerate(events)}
        for operation, field, call in self._carriers:
            if id(operation) in indexes and id(call) in indexes:
                setattr(operation, field, indexes[id(call)])
                # When an accept is submitted, its client has yet to come.
                if field == "completed_in" or operation.name != "accept":
                    call.clients = list(dict.fromkeys([*call.clients, *operation.clients]))


def _sample_of_threads(threads: list[Thread], events: dict[str, list[Event]]) -> list[Thread]:
    """The first, and those that work for a client that has a lane. The rest share an empty one."""
    if len(threads) <= MOST_THREAD_LANES:
        return threads

    def is_wanted(thread: Thread) -> bool:
        return any(set(event.clients) - {OTHER} for event in events[thread.name])

    ranked = [threads[0], *sorted(threads[1:], key=lambda thread: not is_wanted(thread))]
    kept, rest = ranked[: MOST_THREAD_LANES - 1], ranked[MOST_THREAD_LANES - 1 :]
    start, end = min(thread.start for thread in rest), max(thread.end for thread in rest)
    folded = Thread("the rest", start, end, sum(thread.copies for thread in rest))
    return [*sorted(kept, key=lambda thread: thread.start), folded]


def _fold_idle_operations(events: list[Event]) -> list[Event]:
    firsts: dict[tuple[str, str], Event] = {}
    kept = []
    for event in events:
        is_anothers = event.unfinished and event.subject == OTHER
        if event.kind == "operation" and (event.is_idle or is_anothers):
            first = firsts.setdefault((event.who, event.text), event)
            if first is not event:
                first.copies += 1
                continue
        kept.append(event)
    return kept


def _infer_clients(events: list[Event]) -> None:
    """Gives a call that names no client, such as clone, to the client that its thread is serving:
    the last one since the thread woke, or else the next.
    """
    runs: dict[str, list[list[Event]]] = defaultdict(list)
    for call in (event for event in events if event.kind == "call"):
        if call.sleep or purposes.is_wait(call.name) or not runs[call.who]:
            runs[call.who].append([])
        runs[call.who][-1].append(call)
    for run in chain.from_iterable(runs.values()):
        serving = next((call.clients for call in run if call.clients), [])
        for call in run:
            serving = call.clients or serving
            if len(serving) == 1 and call.subject != "listener":
                call.clients = call.clients or list(serving)
