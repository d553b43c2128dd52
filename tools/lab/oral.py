"""Questions for a short oral exam on a student's own server, answered from recordings of it.

This runs the student's code, so only inside.py calls questions(). An answer says only what was
recorded. Why the server does so is for the student to explain.
"""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby, islice
from pathlib import Path

from tools.levels import site
from tools.levels.verdict import MEMORY_BYTES
from tools.rig import processes
from tools.rig.naming import Subject
from tools.rig.recording import meanings
from tools.rig.recording.model import Event, Recording, listed, some
from tools.rig.recording.record import Scene, record
from tools.rig.script import Script
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, LadderError

COUNT = 3
MOST_SECONDS = 180
CLIENT = "client 1"
PAUSE_SECONDS = 0.3
SETTLE_SECONDS = 3
SHOWN_CALLS = 8
SENDS = ("write", "sendfile", "splice")
QUEUES = ("io_uring_enter", "io_submit")
# What a runtime does for itself says nothing about the student's design.
HOUSEKEEPING = (
    *("brk", "mmap", "munmap", "mprotect", "madvise", "futex", "rseq", "set_robust_list"),
    *("rt_sigprocmask", "rt_sigaction", "rt_sigreturn", "sigaltstack", "getpid", "gettid"),
    *("clock_gettime", "getrusage", "sched_getaffinity", "sched_yield", "tgkill", "mremap"),
    "nanosleep",  # Go's monitor thread. A program's own sleep is clock_nanosleep.
)

Answer = Callable[[Recording], list[str]]  # It gives no lines if the recording does not show it.


def _slow_request(script: Script) -> None:
    client, whole = script.connect(), script.request("")
    client.deliver(whole[:10])
    _pause(script)
    client.send(whole[10:])
    client.body(client.head())
    _pause(script)
    client.close()
    _pause(script)


def _abandoned_download(script: Script) -> None:
    client = script.get("large.bin", narrow=True)
    head = client.head()
    if head.status == 200 and head.fields.get("content-length") == str(len(_large())):
        client.stall()
        _pause(script)
        client.reset()
        _pause(script)


def _large() -> bytes:
    return site.files()["large.bin"]


def _pause(script: Script) -> None:
    script.settle(SETTLE_SECONDS)
    script.loop.pause(PAUSE_SECONDS)


def _waiting(recording: Recording) -> list[str]:
    if len(sends := _times(recording, "sends")) < 2:
        return []
    if any(_is_send(call) for call in _calls(recording, 0, sends[1])):
        return ["It did not wait. It answered when it had 10 bytes:", *_story(recording, 0)]
    return [_state(recording, sends[1]), "When the rest came:", *_story(recording, sends[1])]


def _full_socket(recording: Recording) -> list[str]:
    if not (resets := _times(recording, "resets")):
        return []
    state = _state(recording, resets[0])
    if not (sends := _sends(recording, resets[0])):
        is_queued = not recording.gap and any(call.name in QUEUES for call in recording.calls)
        return ["It makes no call to send, but submits that to a queue.", state] * is_queued
    last = sends[-1]
    if last.end >= resets[0] and last.sleep:
        return [f"It blocked in {last.text}, and that call had not returned.", state]
    after = [call for call in _calls(recording, last.start, resets[0]) if call.who == last.who]
    lines = _lines([*sends[-2:-1], *after], until=resets[0])
    return ["Its last sends, and what that thread did next:", *lines, state]


def _reset(recording: Recording) -> list[str]:
    if not (resets := _times(recording, "resets")):
        return []
    endings = [problem for problem in recording.problems if problem.startswith("The server")]
    return ["After the reset:", *_story(recording, resets[0]), *endings]


def _new_client(recording: Recording) -> list[str]:
    sends = _times(recording, "sends")
    return ["When it connected:", *_story(recording, 0, sends[1])] if sends[1:] else []


def _ending(recording: Recording) -> list[str]:
    sends = _sends(recording, recording.length)
    if not sends or not _times(recording, "has the reply"):
        return []
    return ["From its last send:", *_story(recording, sends[-1].end - 1)]


# The first three that the recordings can answer are asked.
QUESTIONS: list[tuple[str, Callable[[Script], None], Answer]] = [
    (
        "A client has sent 10 bytes of its request, and says no more. In which system call does"
        " your server wait? What wakes it, and where are those 10 bytes meanwhile?",
        _slow_request,
        _waiting,
    ),
    (
        "A client asks for a 16 MiB file and stops reading, so its socket fills. What happens to"
        " your next send? Show where your code keeps its place in the file.",
        _abandoned_download,
        _full_socket,
    ),
    (
        "That client now resets its connection. Which call tells your server? What does it close,"
        " and what would be left open if it did not?",
        _abandoned_download,
        _reset,
    ),
    (
        "A client connects. Which calls does your server make, up to its first read of the"
        " request? Which thread or process makes them?",
        _slow_request,
        _new_client,
    ),
    (
        "Your server has sent the last byte of a reply to `Connection: close`. Which calls follow,"
        " and what does the client see of each?",
        _slow_request,
        _ending,
    ),
]


def questions(server: Path) -> str:
    """The page for the teacher. `server` is a program that takes a port."""
    parts: list[str] = []
    try:
        with processes.leaving_none_behind(MOST_SECONDS):
            parts += islice(_answered(server), COUNT)
    except processes.OutOfTimeError:
        parts.append(not_recorded(f"it took more than {MOST_SECONDS} s"))
    except LadderError as error:
        parts.append(not_recorded(str(error)))
    return "\n\n".join(parts)


def not_recorded(reason: str) -> str:
    return f"Questions are missing here, because the server could not be recorded: {reason}"


def _answered(server: Path) -> Iterator[str]:
    """Each question with its answer. Raises FailedError when there are no more."""
    recordings: dict[Callable[[Script], None], Recording] = {}
    numbers = count(1)
    for question, play, answer in QUESTIONS:
        if play not in recordings:
            scene = Scene("", play, Setup(), site.prepared, memory_bytes=MEMORY_BYTES)
            recordings[play] = record(Subject(server.name, "program", server), scene)
        if recordings[play].is_complete and (lines := answer(recordings[play])):
            asked = textwrap.fill(f"{next(numbers)}. {question}", 100, subsequent_indent="   ")
            yield "\n   ".join([f"{asked}\n", *lines])
    troubles = (each.failure or " ".join(each.problems) for each in recordings.values())
    raise FailedError(next(filter(None, troubles), "too few of its calls could be kept"))


def _times(recording: Recording, verb: str) -> list[int]:
    return [one.start for one in recording.events if one.kind == "step" and one.name == verb]


def _calls(recording: Recording, start: int, end: int) -> list[Event]:
    """Those that were under way between the two times, in the order of their ends."""
    calls = (event for event in recording.events if event.kind == "call")
    between = (call for call in calls if call.end >= start and call.start < end)
    return sorted(between, key=lambda call: (call.unfinished, call.end))


def _is_send(call: Event) -> bool:
    return meanings.family(call.name) in SENDS and CLIENT in call.descriptors


def _sends(recording: Recording, until: int) -> list[Event]:
    """Those to the client, if the last of them is sure to be in the recording."""
    since = recording.gap[1] if recording.gap and recording.gap[0] < until else 0
    return [call for call in _calls(recording, since, until) if _is_send(call)]


def _state(recording: Recording, when: int) -> str:
    """What the threads did in the pause that ends then."""
    start = when - round(PAUSE_SECONDS * 1e6) + 10_000
    calls = _calls(recording, start, when)
    asleep: Counter[str] = Counter()
    for call in calls:
        if call.start <= start and call.end >= when:
            asleep[call.text] += call.copies
    sentences = []
    if asleep:
        places = [f"{some(many, 'thread')} in {text}" for text, many in asleep.items()]
        sentences.append(f"Throughout the pause of {PAUSE_SECONDS} s it had {listed(places)}.")
    if made := Counter(call.name for call in calls if start < call.start):
        names = listed([name for name, _ in made.most_common(3)])
        least = "at least " if recording.gap else ""
        sentences.append(f"In the pause it made {least}{some(made.total(), 'call')}: {names}.")
    return " ".join(sentences) or "The recording shows no call during the pause."


def _story(recording: Recording, start: int, until: int | None = None) -> list[str]:
    """The first calls that end after that time, of the threads that deal with the client."""
    until = until or recording.length + 1
    if recording.gap and recording.gap[0] <= start <= recording.gap[1]:
        return ["  (It makes so many calls that these were not kept.)"]
    is_cut = recording.gap and start < recording.gap[0]
    calls = _calls(recording, start, min(until, recording.gap[0]) if is_cut else until)
    threads = {call.who for call in calls if call.clients} or {call.who for call in calls}
    return _lines([call for call in calls if call.who in threads], until)


def _lines(calls: Sequence[Event], until: int) -> list[str]:
    def line(call: Event) -> str:
        if call.unfinished or call.end >= until:
            call = replace(call, result="(has not returned)")
        elif call.name in QUEUES or call.result == "an address":
            call = replace(call, result=call.returned)  # The sandbox cannot look into a queue.
        return f"  {call.who}: {call.with_result}{f'  [{call.keyword}]' if call.keyword else ''}"

    lines = []
    for text, alike in groupby(line(call) for call in calls if call.name not in HOUSEKEEPING):
        times = len(list(alike))
        lines.append(text if times == 1 else f"{text}, {times} times")
    more = ["  ..."] if len(lines) > SHOWN_CALLS else []
    return [*lines[:SHOWN_CALLS], *more] or ["  no system call"]
