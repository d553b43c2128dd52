"""The timeline as HTML. page.js places the marks, and page.css gives them their looks."""

import json
import shlex
from html import escape
from pathlib import Path

from tools.rig.recording.model import Client, Event, Recording, Show, duration
from tools.watch import lanes, scenes
from tools.watch.findings import Finding, findings
from tools.watch.lanes import Colour, Lane, Mark
from tools.watch.moments import moments

HERE = Path(__file__).parent
GENERATOR = '<meta name="generator" content="ladder watch">'
PASSED = "The case passes here. Tracing slows a server, which can hide a fault of timing."
CONTROLS = """
<div class="buttons">
<button data-do="start" title="Back to the start (Home)">Start</button>
<button data-do="back" aria-label="Previous event" title="Back (left arrow)">&larr;</button>
<button data-do="play" title="Play or pause (space)">Play</button>
<button data-do="next" aria-label="Next event" title="Next (right arrow)">&rarr;</button>
</div><div class="buttons">
<button data-do="out" aria-label="Zoom out" title="Zoom out (-)">&minus;</button>
<button data-do="in" aria-label="Zoom in" title="Zoom in (+)">+</button>
<button data-do="fit" title="Show the whole scene (0)">Fit</button>
<button data-do="present" title="One server at a time, in large text (P)">Present</button>
</div>"""
NOTES = """
<p>A call is drawn as blocked if the kernel reported its thread asleep during the call. A very short
sleep may be missed. A wake-up is a return from such a call. Time that a thread spends stopped by
strace is drawn as running, and each entry of an io_uring costs one such stop. An operation ends
when the server collects its completion. A call that names no connection, such as clone3, has the
colour of the one that its thread last dealt with.</p>
<p>Keys: left and right arrow step from event to event, and with Shift they move the view. Home goes
to the start, and space plays. 1 to 9 show a numbered sentence. + and &minus; zoom, and 0 shows
everything. P presents one server at a time; then up and down arrow change the server, and Escape
ends it. With a finger or a mouse: tap a mark, drag to move, and pinch or Ctrl+wheel to zoom.</p>"""


def document(show: Show) -> str:
    """One file that needs nothing else."""
    return (
        f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">{GENERATOR}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{show.scene}: I/O Ladder</title>\n'
        f'<body class="watch-alone"><h1>{_kind(show).title()}: {show.scene}</h1>'
        f"{fragment(show)}</body></html>\n"
    )


def _kind(show: Show) -> str:
    return "scene" if show.scene in scenes.SCENES else "case"


def fragment(show: Show, first: int = 0) -> str:
    """For a page that has one of them. The controls begin with the server at index `first`."""
    colours = lanes.colours(show)
    servers = "".join(_server(one, colours, _kind(show)) for one in show.recordings)
    styles = {m.style for r in show.recordings for lane in lanes.lanes(r) for m in lane.marks}
    key = "".join(
        f'<span><i class="mark {style}"></i>{text}</span>'
        for style, text in lanes.KEY.items()
        if style in styles
    )
    command = shlex.join(["./ladder", "watch", *show.typed, f"--{_kind(show)}", show.scene])
    length = max(recording.length for recording in show.recordings)
    return f"""<section class="watch" data-search-exclude data-span="{show.span}"
 data-length="{length}" tabindex="0" aria-label="Timeline of the scene {show.scene}"
 style="--grey:{_css(lanes.GREY)}">
<style>{(HERE / "page.css").read_text("utf-8")}</style>
<p class="story">{escape(scenes.named(show.scene).story)}</p>
<p class="key">{key}<span>{lanes.COLOUR_KEY} {lanes.CAVEAT}</span></p>
<noscript><p>The timeline needs JavaScript.</p></noscript>
<div class="stage">{servers}{_panel(show, first)}</div>
{_summary(show)}
<p class="small">Recorded on Linux {escape(show.kernel)} by
<code>{escape(command)}</code></p>
<details class="small"><summary>How to read it, and the keys</summary>{NOTES}</details>
<script type="module">{(HERE / "page.js").read_text("utf-8")}</script>
</section>"""


def _css(colour: Colour) -> str:
    return f"light-dark({colour[0]},{colour[1]})"


def _server(recording: Recording, colours: dict[str, Colour], kind: str) -> str:
    found = findings(recording)
    ids = {id(event): index for index, event in enumerate(recording.events)}
    own_lanes = lanes.lanes(recording)
    rows = "".join(_lane(lane, colours, ids, found) for lane in own_lanes)
    drawn = [mark.event for lane in own_lanes for mark in lane.marks if mark.event]
    stops = [[ids[id(one.event)], max(one.time, 0), one.text] for one in moments(drawn)]
    items = "".join(
        f'<button data-event="{ids[id(one.event)]}"><b class="badge">{number}</b>'
        f"<span>{escape(one.text)}</span></button>"
        for number, one in enumerate(found, 1)
    )
    problems = "".join(f'<p class="problem">{escape(text)}</p>' for text in recording.problems)
    if kind == "case" and recording.is_complete and not recording.failure:
        problems += f"<p>{PASSED}</p>"
    bands = (
        _band("gap", min(recording.gap), max(recording.gap), "left out") if recording.gap else ""
    )
    if recording.failure:
        bands += _band("failure", recording.length, recording.length, "fails")
    return (
        f'\n<div class="server" data-stops="{escape(json.dumps(stops))}">'
        f'<p class="title" role="heading" aria-level="2">'
        f"<b>{escape(recording.title)}</b> <span>{recording.counts()}</span></p>{problems}"
        f'<div class="lanes" aria-hidden="true"><div class="lane scale"><span></span>'
        f'<div class="track axis"></div></div>{rows}{bands}<div class="future"></div></div>'
        f'<div class="findings">{items}</div></div>'
    )


def _band(style: str, start: int, end: int, label: str) -> str:
    """It crosses all the lanes."""
    return f'<div class="band {style}" data-start="{start}" data-end="{end}">{label}</div>'


def _lane(lane: Lane, colours: dict[str, Colour], ids: dict[int, int], found: list[Finding]) -> str:
    marks = "".join(_mark(mark, colours, ids) for mark in lane.marks)
    badges = "".join(
        f'<b class="badge" data-finding="{number - 1}">{number}</b>'
        for number, one in enumerate(found, 1)
        if any(mark.event is one.event for mark in lane.marks)
    )
    own = lane.kind == "client" and lane.name in colours
    name = (
        f' data-follow="{escape(lane.name)}" style="color:{_css(colours[lane.name])}"'
        if own
        else ""
    )
    return (
        f'\n<div class="lane {lane.kind}"><span{name}>{escape(lane.name)}</span>'
        f'<div class="track">{marks}{badges}</div></div>'
    )


def _mark(mark: Mark, colours: dict[str, Colour], ids: dict[int, int]) -> str:
    data: dict[str, object] = {"start": mark.start, "end": mark.end}
    data["clients"] = "|".join(mark.event.clients if mark.event else mark.clients)
    if event := mark.event:
        data |= {"id": ids[id(event)], **_description(event)}
    else:
        data |= {"heading": mark.heading, "meaning": mark.meaning}
    attributes = "".join(f' data-{key}="{escape(str(value))}"' for key, value in data.items())
    own = [_css(colours[name]) for name in mark.clients if name in colours]
    style = f"--colour:{own[0]}" if own else ""
    if len(own) > 1 and mark.style == "call":  # A stripe for each.
        stripes = (f"{colour} 0 {100 * n // len(own)}%" for n, colour in enumerate(own, 1))
        style = f"background:linear-gradient({','.join(stripes)})"
    label = "".join(f"<span>{escape(text)}</span>" for text in mark.labels)
    return f'<i class="mark {mark.style}" style="{style}"{attributes}>{label}</i>'


def _description(event: Event) -> dict[str, object]:
    carriers = (event.submitted_in, event.completed_in)
    return {
        "text": event.text,
        "meaning": event.meaning,
        "detail": event.detail,
        "carriers": "|".join(str(index) for index in carriers if index is not None),
    }


def _panel(show: Show, first: int) -> str:
    servers = "".join(
        f"<option{' selected' * (index == first)}>{escape(one.title)}</option>"
        for index, one in enumerate(show.recordings)
    )
    everyone = [client for one in show.recordings for client in one.clients]
    names = dict.fromkeys(one.name for one in everyone if one.role in ("client", "worker"))
    clients = "".join(f"<option>{escape(name)}</option>" for name in names)
    workers = {one.name for one in everyone if one.role == "worker"}
    # Without autocomplete="off", Firefox keeps the old choices when the page is loaded again.
    return f"""
<div class="panel"><div class="event" aria-live="polite">
<p><span data-show="server"></span> <b data-show="head"></b></p>
<p data-show="meaning"></p><p><code data-show="detail"></code></p></div>
<div class="controls">{CONTROLS}<div class="choices">
<label>Server <select name="server" autocomplete="off">{servers}</select></label>
<label>Follow <select name="follow" autocomplete="off" data-helpers="{escape("|".join(workers))}">
<option value="">everyone</option>{clients}</select></label>
</div></div></div>"""


def _askers(show: Show) -> list[str]:
    clients = (client for recording in show.recordings for client in recording.clients)
    return list(dict.fromkeys(client.name for client in clients if client.asked is not None))


def wait_of(client: Client) -> str:
    is_usual = client.answered is not None and client.outcome.endswith(("200", "bytes"))
    return duration(client.wait) + ("" if is_usual else f" ({client.outcome})")


def _summary(show: Show) -> str:
    def row(name: str, cells: list[str]) -> str:
        return f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(c)}</td>' for c in cells)}</tr>"

    recordings = show.recordings
    rows = [
        row(
            f"{name} waits",
            ["".join(wait_of(c) for c in one.clients if c.name == name) for one in recordings],
        )
        for name in _askers(show)
    ]
    rows.append(row("threads", [f"{one.thread_count:,}" for one in recordings]))
    rows.append(row("system calls", [f"{len(one.calls):,}" for one in recordings]))
    rows.append(row("wake-ups", [f"{one.wake_ups:,}" for one in recordings]))
    head = "".join(f"<th>{escape(one.title)}</th>" for one in recordings)
    return (
        f'<div class="summary"><table class="totals"><thead><tr><th>Summary</th>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
