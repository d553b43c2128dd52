"""Arranges a recording as lanes of marks, for whatever draws it."""

from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from tools.rig.recording.meanings import family
from tools.rig.recording.model import (
    LONG_POLL,
    Client,
    Event,
    Recording,
    Show,
    Thread,
    duration,
)

# A light theme's colour, and a dark theme's.
PALETTE = [
    ("#c2410c", "#fb9a5b"),
    ("#1d62c9", "#7ab3ff"),
    ("#15803d", "#62c985"),
    ("#9333ea", "#c9a0ff"),
    ("#be185d", "#ff8fbc"),
    ("#0e7490", "#56cfe1"),
    ("#8a6d00", "#e0c341"),
    ("#7c4a2d", "#cfa98f"),
    ("#4d5bd1", "#aab2ff"),
]
GREY = ("#5f6875", "#a5aebb")

Style = Literal["open", "wait", "step", "running", "call", "blocked", "operation"]
KEY: dict[Style, str] = {
    "wait": "a client waits for its reply",
    "running": "a thread runs",
    "call": "a system call",
    "blocked": "blocked: asleep in a call",
    "operation": "an operation, from submission to completion",
}
COLOUR_KEY = "A colour is one client or upstream. Grey belongs to none, or waits for any."
NOT_SHOWN = "not shown one by one"
CAVEAT = (
    "Every mark is from a recording. Tracing slows a server: compare order and counts, not speed."
)

LABELS = {"idle": "connected, and silent", "disk": "kept busy by the scene", "others": NOT_SHOWN}

LINES = {
    "idle": "Each has sent four bytes, and sends no more.",
    "disk": "The scene reads a large file, so that a read by the server must queue behind it.",
    "others": "They share this line, because a timeline has room for only a few clients.",
}
CONNECTED = "The line lasts as long as its connection."
RUNNING = "Between its calls it runs its own code, waits for a core, or is stopped by strace."
FOLDED = "They share this line, because a timeline has room for only a few threads."

Colour = tuple[str, str]


@dataclass(frozen=True)
class Mark:
    style: Style
    start: int
    end: int
    label: str = ""
    clients: tuple[str, ...] = ()  # Whose colours it has.
    event: Event | None = None
    # What a tap says of a mark that is no event.
    heading: str = ""
    meaning: str = ""

    @property
    def labels(self) -> list[str]:
        """The label, and shorter ones for where it does not fit."""
        event = self.event if self.label else None
        shorter = [_label(event), event.name] if event else []
        return list(dict.fromkeys(filter(None, [self.label, *shorter])))


@dataclass(frozen=True)
class Lane:
    kind: Literal["client", "thread", "operations"]
    name: str
    marks: list[Mark]


def _label(event: Event) -> str:
    if event.watched >= LONG_POLL:
        return f"{event.name}({event.watched} descriptors)"
    if event.kind == "operation" and event.copies > 1:
        return f"{event.copies} \N{MULTIPLICATION SIGN} {event.text}"
    return "multishot " * event.multishot + event.text


def colours(show: Show) -> dict[str, Colour]:
    """A client has the same colour with every server."""
    clients = (one for recording in show.recordings for one in recording.clients)
    names = dict.fromkeys(one.name for one in clients if one.role not in ("disk", "others"))
    return dict(zip(names, cycle(PALETTE)))


def lanes(recording: Recording) -> list[Lane]:
    result = [_client_lane(client, recording.events) for client in recording.clients]
    for thread in recording.threads:
        events = [event for event in recording.events if event.who == thread.name]
        result.append(_thread_lane(thread, [event for event in events if event.kind == "call"]))
        result += _operation_lanes([event for event in events if event.kind == "operation"])
    return result


def _client_lane(client: Client, events: list[Event]) -> Lane:
    own = () if client.role == "disk" else (client.name,)
    steps = [event for event in events if event.kind == "step" and event.who == client.name]
    label = LABELS.get(client.role, "")
    if any(step.name == "starts" for step in steps):
        label = "has sent only a part of its request"
    is_group = client.role in ("idle", "others")
    name = f"{client.copies:,} {client.role}" if is_group else client.name
    meaning = LINES.get(client.role, CONNECTED)
    marks = [Mark("open", client.start, client.end, label, own, heading=name, meaning=meaning)]
    if client.asked is not None:
        text = f"waits {duration(client.wait)}" + f": {client.outcome}" * (client.answered is None)
        end, meaning = client.asked + client.wait, _on_wait(client, client.asked, events)
        marks.append(Mark("wait", client.asked, end, text, own, None, f"{name} {text}", meaning))
    for step in steps:
        # A client's bar usually tells its story. Without one, its steps must.
        has_no_bar = client.role == "client" and client.asked is None
        label = step.name * (client.role in ("worker", "upstream") or has_no_bar)
        marks.append(Mark("step", step.start, step.end, label, own, step))
    return Lane("client", name, marks)


def _on_wait(client: Client, asked: int, events: list[Event]) -> str:
    """Where the time went."""
    own = [one for one in events if one.subject == client.name and one.end >= asked]
    reads = [one for one in own if family(one.name) == "read" and "byte" in one.result]
    sentences = [f"It sends the end of its request at {duration(max(asked, 0))}."]
    if reads:
        first = min(reads, key=lambda one: one.end)
        delay = duration(first.end - asked)
        sentences.append(f"After {delay}, {first.who} gets input from it, with {first.text}.")
    if client.answered is None:
        return " ".join([*sentences, f"The wait ends without a reply ({client.outcome})."])
    return " ".join([*sentences, f"It has the whole reply at {duration(client.answered)}."])


def _thread_lane(thread: Thread, calls: list[Event]) -> Lane:
    if thread.copies > 1 and not calls:
        line = Mark("open", thread.start, thread.end, NOT_SHOWN, (), None, thread.name, FOLDED)
        return Lane("thread", thread.name, [line])
    marks = [Mark("running", thread.start, thread.end, heading=thread.name, meaning=RUNNING)]
    for call in calls:
        if call.sleep:
            label = f"blocked in {_label(call)}{', for the disk' * (call.sleep == 'disk')}"
            clients = tuple(call.clients) if call.waits_for_one else ()
            marks.append(Mark("blocked", call.start, call.end, label, clients, call))
        else:
            marks.append(
                Mark("call", call.start, call.end, _label(call), tuple(call.clients), call)
            )
    return Lane("thread", thread.name, marks)


def _operation_lanes(operations: list[Event]) -> list[Lane]:
    """As few as hold them without overlap. Those that wait all the time share the last."""
    rows: list[list[Mark]] = []
    for one in sorted((one for one in operations if not one.is_idle), key=lambda one: one.start):
        clients = () if one.name == "accept" else tuple(one.clients)
        row = next((row for row in rows if row[-1].end <= one.start), None)
        if row is None:
            rows.append(row := [])
        row.append(Mark("operation", one.start, one.end, _label(one), clients, one))
    if idle := sorted((one for one in operations if one.is_idle), key=lambda one: -one.copies):
        label = ", ".join(map(_label, idle))
        first = idle[0]
        rows.append([Mark("operation", first.start, first.end, label, tuple(first.clients), first)])
    return [Lane("operations", "in kernel" if row is rows[0] else "", row) for row in rows]
