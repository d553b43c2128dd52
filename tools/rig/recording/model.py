"""A recorded scene, and its stored form. Times are whole microseconds from the scene's start."""

import json
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from tools.rig.client import Role
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS

FORMAT_VERSION = 1
RECORDED = DOCS / "scenes"
LONG_POLL = 20  # Descriptors. From this many, a poll's list is worth a mention.
IDLE = "idle client"  # The name of every one of them.
OTHER = "another client"  # Of every one that has no lane of its own.
FAILS = "the case fails"  # The name of that step.


@dataclass
class Event:
    # A step is what a client does. An operation is one of AIO or io_uring.
    kind: Literal["step", "call", "operation"]
    who: str  # The client, or the thread.
    name: str
    start: int  # Negative if it began before the scene.
    end: int
    unfinished: bool = False  # Then `end` is the end of the recording.
    subject: str = ""  # What its descriptor is: a client's name, or a word such as "listener".
    result: str = ""  # Decoded.
    meaning: str = ""
    detail: str = ""  # With its arguments.
    clients: list[str] = field(default_factory=list)  # Those whose work it is.
    sleep: Literal["", "blocked", "disk"] = ""
    watched: int = 0  # The descriptors in a poll's list.
    copies: int = 1  # It stands for this many that waited alike, from start to end.
    # Of an operation: the calls that carried it, as indexes into the events.
    submitted_in: int | None = None
    completed_in: int | None = None
    multishot: bool = False
    # For the text view: what each descriptor among its arguments is, the constant that says what
    # it does, its result in one word, and its place in strace's log.
    descriptors: list[str] = field(default_factory=list)
    keyword: str = ""
    returned: str = ""
    place: int = 0

    @property
    def text(self) -> str:
        return self.name if self.kind == "step" else f"{self.name}({self.subject})"

    @property
    def with_result(self) -> str:
        return f"{self.text} = {self.result}" if self.result else self.text

    @property
    def is_idle(self) -> bool:
        """Whether it waits from before the scene until after it."""
        return self.unfinished and self.start < 0

    @property
    def is_on_a_connection(self) -> bool:
        return unnumbered(self.subject) in self.clients

    @property
    def is_on_a_file(self) -> bool:
        return self.subject.endswith(".bin")

    @property
    def seen_for(self) -> int:
        return self.end - max(self.start, 0)

    @property
    def waits_for_one(self) -> bool:
        """Whether it is a wait that only one connection, or one file, can end."""
        has_owner = self.subject in self.clients or self.is_on_a_file or self.name == "sendfile"
        return self.sleep == "disk" or (
            has_owner and (self.kind == "operation" or self.sleep != "")
        )


@dataclass
class Client:
    name: str
    role: Role
    start: int
    end: int
    asked: int | None = None  # When it had sent its whole request.
    answered: int | None = None  # When it had the whole reply.
    outcome: str = ""
    copies: int = 1

    @property
    def wait(self) -> int:
        """Without a reply, for as long as we watched."""
        until = self.end if self.answered is None else self.answered
        return 0 if self.asked is None else max(until - self.asked, 0)


@dataclass
class Thread:
    name: str
    start: int  # Negative if it began before the scene.
    end: int
    copies: int = 1


@dataclass
class Recording:
    title: str
    length: int
    clients: list[Client]
    threads: list[Thread]
    events: list[Event]
    problems: list[str] = field(default_factory=list)  # With the server, or with the recording.
    failure: str = ""  # Why the script failed, which it did at the very end.
    is_complete: bool = True  # Whether the script ran to its end, or to its failure.
    gap: list[int] = field(default_factory=list)  # From when and until when calls are left out.

    @property
    def is_sample(self) -> bool:
        return bool(self.gap) or any(client.name == OTHER for client in self.clients)

    @property
    def calls(self) -> list[Event]:
        """Those that returned during the scene."""
        return [event for event in self.events if event.kind == "call" and not event.unfinished]

    @property
    def wake_ups(self) -> int:
        return sum(call.sleep != "" for call in self.calls)

    @property
    def thread_count(self) -> int:
        return sum(thread.copies for thread in self.threads)

    def counts(self) -> str:
        return "in this sample, " * bool(self.gap) + ", ".join(
            [
                some(self.thread_count, "thread"),
                some(len(self.calls), "system call"),
                some(self.wake_ups, "wake-up"),
            ]
        )


@dataclass
class Show:
    """One scene, played to each of several servers."""

    scene: str
    typed: list[str]  # The arguments of ./ladder watch that name the servers.
    kernel: str
    recordings: list[Recording]

    @property
    def span(self) -> int:
        """The time in which something happens. A server that hangs is watched for much longer."""
        times = [1000]
        for recording in self.recordings:
            busy = [one.end for one in recording.events if one.clients and not one.unfinished]
            times += busy or [event.start for event in recording.events]
        return round(max(times) * 1.08)

    def to_json(self) -> str:
        """An event takes one line, and leaves out what has its default value."""
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        defaults = {one.name: one.default for one in fields(Event) if one.default is not MISSING}
        for recording in stored["recordings"]:
            for key, usual in (("failure", ""), ("is_complete", True), ("gap", [])):
                if recording[key] == usual:
                    del recording[key]
            recording["events"] = [
                {key: value for key, value in event.items() if value != defaults.get(key, [])}
                for event in recording["events"]
            ]
        return json.dumps(stored, separators=(",", ":")).replace('{"kind"', '\n{"kind"') + "\n"


def load(path: Path) -> Show:
    try:
        stored = json.loads(path.read_text("utf-8"))
        if (version := stored.pop("format_version")) != FORMAT_VERSION:
            raise ValueError(f"its format is {version}, not {FORMAT_VERSION}")
        return Show(**{**stored, "recordings": list(map(_recording, stored["recordings"]))})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise LadderError(
            f"cannot read {path.name}: {error}; record it with ./ladder watch ... --record NAME"
        ) from None


def _recording(stored: dict[str, Any]) -> Recording:
    parts = {"clients": Client, "threads": Thread, "events": Event}
    return Recording(**stored | {key: [parts[key](**one) for one in stored[key]] for key in parts})


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unnumbered(name: str) -> str:
    """An upstream has several connections, so their names and steps end with a number: #2."""
    return name.partition(" #")[0]


def duration(microseconds: int) -> str:
    if microseconds >= 1_000_000:
        return f"{microseconds / 1e6:.1f} s"
    return f"{microseconds / 1000:.1f} ms" if microseconds >= 100 else f"{microseconds} µs"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
