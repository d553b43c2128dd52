"""Writes a show in the Trace Event format, which Perfetto opens. Each server is a process."""

import json

from tools.rig.recording.model import FORMAT_VERSION, Show
from tools.watch import lanes

MAKER = "ladder watch"


def to_json(show: Show) -> str:
    entries: list[dict[str, object]] = []
    track = 1000  # A lane is a thread. Its number must be that of no other thread or process.
    for process, recording in enumerate(show.recordings, 1):
        entries.append(_name("process", process, 0, recording.title))
        for lane in lanes.lanes(recording):
            track += 1
            place = {"pid": process, "tid": track}
            entries.append(_name("thread", process, track, lane.name or "in kernel"))
            entries += [place | _entry(mark) for mark in lane.marks]
    about = {"maker": MAKER, "format_version": FORMAT_VERSION, "scene": show.scene}
    return json.dumps({"otherData": about | {"note": lanes.CAVEAT}, "traceEvents": entries}) + "\n"


def _name(of: str, process: int, thread: int, name: str) -> dict[str, object]:
    return {"ph": "M", "name": f"{of}_name", "pid": process, "tid": thread, "args": {"name": name}}


def _entry(mark: lanes.Mark) -> dict[str, object]:
    start, event = max(mark.start, 0), mark.event
    name = mark.label or (event.text if event else mark.style)
    entry: dict[str, object] = {"name": name, "cat": mark.style, "ts": start}
    if mark.style == "step":
        entry.update(ph="i", s="t")
    else:
        entry.update(ph="X", dur=mark.end - start)
    if event:
        entry["args"] = {"result": event.result, "meaning": event.meaning, "detail": event.detail}
    return entry
