"""A trace, and its stored form in docs/traces/."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from tools.rig.recording.model import some
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS

FORMAT_VERSION = 1
RECORDED = DOCS / "traces"
WORKLOADS = ("http", "file", "broker")

# A step is something that the client or worker did. A wait is a call in which a thread waits for
# events, or slept until that step. Submissions and completions are not system calls.
Kind = Literal["step", "call", "wait", "submit", "complete"]


@dataclass(frozen=True)
class Event:
    kind: Kind
    text: str  # Such as "recvfrom(client) = 35".
    thread: int = 0  # From 1, in order of appearance.
    purpose: str = ""
    detail: str = ""  # With all its arguments.


@dataclass(frozen=True)
class Trace:
    stage: str
    workload: str
    flags: list[str]
    kernel: str
    events: list[Event]

    def count(self, *kinds: Kind) -> int:
        return sum(event.kind in kinds for event in self.events)

    @property
    def calls(self) -> int:
        return self.count("call", "wait")

    @property
    def threads(self) -> int:
        return max((event.thread for event in self.events), default=0)

    def summary(self) -> str:
        text = f"{some(self.calls, 'system call')} on {some(self.threads, 'thread')}"
        if submitted := self.count("submit"):
            completed = some(self.count("complete"), "completion")
            text += f", with {some(submitted, 'submission')} and {completed}"
        return text

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"


def recorded_path(stage: str, workload: str) -> Path:
    return RECORDED / f"{stage}-{workload}.json"


def load(path: Path) -> Trace:
    try:
        stored = json.loads(path.read_text("utf-8"))
        if (version := stored.pop("format_version")) != FORMAT_VERSION:
            raise ValueError(f"its format is {version}, not {FORMAT_VERSION}")
        return Trace(**{**stored, "events": [Event(**event) for event in stored["events"]]})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise LadderError(
            f"cannot read {path.name}: {error}; run ./ladder trace --record"
        ) from None
