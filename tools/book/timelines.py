"""Directives that draw the recorded traces."""

from html import escape

from tools.bench.tables import Table
from tools.book.expand import Html
from tools.setup import stages
from tools.setup.errors import LadderError
from tools.watch.trace import model

KEY = {"call": "system call", "wait": "system call that waits", "submit": "queue entry, not a call"}


def timeline(stage: str, workload: str = "http") -> Html:
    """Time runs down the page, and each thread has a lane."""
    trace = _recorded(stage, workload)
    rows = "".join(_row(event, trace.threads) for event in trace.events)
    lanes = f" Lanes are threads 1 to {trace.threads}, from the left." * (trace.threads > 1)
    command = " ".join(["./ladder trace", trace.stage, trace.workload, *trace.flags])
    listing = "".join(_line(event, trace.threads) for event in trace.events)
    return Html(
        f'<section class="timeline" data-search-exclude><ol>{rows}</ol>{_key([trace])}'
        f'<p class="caption">{trace.summary()}, each shown when it returns.{lanes} Recorded on'
        f" Linux {escape(trace.kernel)} by <code>{escape(command)}</code></p></section>",
        f"```text\n{listing}```\n\n*{trace.summary()}. Recorded by `{command}`.*",
    )


def overview(workload: str = "http", *names: str) -> Html:
    """A line for each stage, with a mark for each call."""
    traces = [_recorded(str(stage), workload) for stage in names or stages.all_stages()]
    rows = "".join(
        f'<div class="strip"><span>{trace.stage}</span><b>{trace.calls} calls</b><div>'
        + "".join(_mark(event) for event in trace.events if event.kind != "complete")
        + "</div></div>"
        for trace in traces
    )
    steps = "; ".join(event.text for event in traces[0].events if event.kind == "step")
    counts = [[trace.stage, str(trace.calls)] for trace in traces]
    return Html(
        f'<section class="timeline" data-search-exclude>{rows}{_key(traces)}<p class="caption">'
        f"Each upright line is a step: {escape(steps.replace('The ', 'the '))}.</p></section>",
        Table(["Stage", "System calls"], counts).markdown(),
    )


def call_count(stage: str, workload: str = "http") -> str:
    return str(_recorded(stage, workload).calls)


def _recorded(stage: str, workload: str) -> model.Trace:
    if workload not in model.WORKLOADS:
        raise LadderError(f"choose a workload from {', '.join(model.WORKLOADS)}")
    return model.load(model.recorded_path(stages.resolve(stage).name, workload))


def _mark(event: model.Event) -> str:
    return f'<i class="{escape(event.kind)}" title="{escape(event.text)}"></i>'


def _line(event: model.Event, threads: int) -> str:
    if event.kind == "step":
        return f"{event.text}\n"
    thread = f"thread {event.thread}: " * (threads > 1)
    verb = f"  {event.kind} " if event.kind in ("submit", "complete") else ""
    return f"    {thread}{verb + event.text:<50}  {event.purpose}".rstrip() + "\n"


def _row(event: model.Event, threads: int) -> str:
    if event.kind == "step":
        return f'<li class="step">{escape(event.text)}</li>'
    lanes = "".join(
        f'<span class="lane">{_mark(event) * (lane == event.thread)}</span>'
        for lane in range(1, threads + 1)
    )
    verb = f"<em>{event.kind}</em> " if event.kind in ("submit", "complete") else ""
    return (
        f'<li title="{escape(event.detail)}">{lanes}<div><code>{verb}{escape(event.text)}</code>'
        f"<span>{escape(event.purpose)}</span></div></li>"
    )


def _key(traces: list[model.Trace]) -> str:
    kinds = {event.kind for trace in traces for event in trace.events}
    entries = [f'<span><i class="{kind}"></i> {KEY[kind]}</span>' for kind in KEY if kind in kinds]
    return f'<p class="caption key">{" ".join(entries)}</p>'
