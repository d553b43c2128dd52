"""Directives that take tables, charts and single figures from the reference results.

Keyword arguments that a directive does not name are conditions, such as file=4K.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from tools.bench import (
    answer,
    charts,
    cost_chart,
    doubts,
    metrics,
    rerun,
    results,
    scoreboard,
    scoreboard_chart,
    stats,
    tables,
)
from tools.bench.results import Case, Cell, SuiteResults
from tools.bench.scoreboard import Scoreboard
from tools.bench.sweep import curves, sections
from tools.book.expand import Block, Html
from tools.setup.errors import LadderError

# These suites measure again what the scoreboard or another suite has measured, to pair it with
# other contenders. The book takes only ratios from them, so that one case has one figure.
REPEATED_CASES: dict[str, Case] = {
    "keepalive": {"load": "wrk", "file": "4K"},
    "cold": {"file": "100K"},
    "tls": {"tls": "off"},
    "tuning": {},
    "cost": {},
}
REPEATED_METRICS = {"cpu_us", "rate", "hot_p50_us"}


def figure(suite: str, metric: str, contender: str, **case: str) -> str:
    cell = _cell(suite, contender, case)
    _refuse_second_figure(suite, [cell], [metric])
    return tables.figure(cell, metric).replace(" ", "&nbsp;")


def ratio(suite: str, metric: str, ours: str, theirs: str, *, expect: str = "", **case: str) -> str:
    """`ours` over `theirs`. A condition written a/b is a for ours and b for theirs."""
    top = _cell(suite, ours, {key: value.split("/")[0] for key, value in case.items()})
    bottom = _cell(suite, theirs, {key: value.split("/")[-1] for key, value in case.items()})
    found = (stats.ratio if top.case == bottom.case else stats.unpaired_ratio)(top, bottom, metric)
    if expect and found.verdict not in expect.split(","):
        raise LadderError(f"the text expects {expect}, but the verdict is {found.verdict}: {found}")
    return str(found)


def table(
    suite: str,
    shown: str,
    *contenders: str,
    across: str = "",
    against: str = "",
    best: str = "",
    **case: str,
) -> Block:
    cells, names = _cells(suite, contenders, case), shown.split(",")
    for name in names:
        if not any(name in cell.runs for cell in cells):
            raise LadderError(f"there is no metric {name}; choose from {', '.join(cells[0].runs)}")
    if against and not any(cell.contender == against for cell in cells):
        raise LadderError(f"{against} is not among the contenders")
    if not (across and against):
        _refuse_second_figure(suite, cells, names)
    if not across:
        _require_one_case(cells)
        drawn, what = tables.of_case(cells, names, against or None), ""  # Its headings say it.
    elif len(names) > 1 and len({cell.contender for cell in cells}) == 1:
        drawn, what = tables.by_level(cells, names, across), ""
    elif len(names) == 1:
        drawn = tables.across(cells, shown, across, against or None)
        metric = metrics.metric(shown)
        what = metric.against(against) if against else metric.heading
    else:
        raise LadderError("a table across a condition shows one metric, or one contender")
    if best != "bold":
        drawn.best.clear()
    drawn.notes.insert(0, _conditions(suite, cells, across))
    rows, *notes = drawn.markdown().strip().split("\n\n")
    plain = f"**{what}**\n\n" * bool(what) + f"{rows}\n\n{_small(drawn.notes)}"
    rows = rows.replace("too noisy to tell", "too noisy<br>to tell")  # Figures do not wrap.
    title = [f"{what}\n{{ .table-title }}"] if what else []
    captions = [f"{note}\n{{ .caption }}" for note in notes]
    return Block("\n\n".join([*title, rows, *captions]), plain)


def chart(suite: str, metric: str, *contenders: str, across: str = "", **case: str) -> Html:
    cells = _cells(suite, contenders, case)
    _refuse_second_figure(suite, cells, [metric])
    if not across:
        _require_one_case(cells)
    notes = [_conditions(suite, cells, across), *tables.rounds_note(cells)]
    notes += [tables.void_note(cell) for cell in cells if cell.void]
    if metric == "rate" and any(map(stats.load_bound, cells)):
        notes.append(tables.LOAD_BOUND_NOTE)
    drawn = doubts.PERCENTILES if across == sections.PERCENTILE else [metric]
    doubted = (note for cell in cells for name in drawn for note in doubts.of(cell, name))
    notes += [note.replace(note[0], "Hollow:", 1) for note in dict.fromkeys(doubted)]
    return _captioned(*curves.forms(cells, metric, across), notes)


def costs(*contenders: str, **case: str) -> Html:
    """The scoreboard's CPU times, split by the parts that the suite `cost` found."""
    cells = _cells("cost", contenders, case)
    scaled = []
    for cell in cells:
        [total] = _suite(scoreboard.SUITE).select(cell.contender, load=cell.case["load"])
        scaled.append(replace(cell, runs={**cell.runs, "cpu_us": total.runs["cpu_us"]}))
    forms = (cost_chart.draw(scaled), cost_chart.draw(scaled, narrow=True))
    timed, sampled = metrics.share_of(total.case), metrics.share_of(cells[0].case)
    note = f"The scoreboard's times for 4 KiB, with {timed}, split by perf's samples"
    note += "." if sampled == timed else f", which were taken with {sampled}."
    return _captioned(*forms, [f"{note} {_source('cost', cells)}"])


def scoreboard_picture() -> Html:
    board = Scoreboard(_suite(scoreboard.SUITE))
    notes = [note for note in board.table().notes if note != scoreboard.LEGEND]
    notes = [scoreboard.TITLE, *notes, _source(scoreboard.SUITE, board.results.cells)]
    forms = (scoreboard_chart.draw(board), scoreboard_chart.draw(board, narrow=True))
    return _captioned(*forms, notes)


def steps() -> Block:
    return Block("\n".join(f"- {step}" for step in Scoreboard(_suite(scoreboard.SUITE)).steps()))


def fastest() -> Block:
    """For each kind of load, who is best, with what figure and by what margin."""
    drawn = answer.table(results.load(results.REFERENCE))
    rows = replace(drawn, notes=[]).markdown()
    site = f'<div class="answer" markdown>\n\n{rows}\n</div>\n\n{answer.NOTE}\n{{ .caption }}'
    return Block(site, f"{rows}\n{_small(drawn.notes)}")


def ab(*contenders: str) -> Block:
    """The scoreboard's ab command, and what ab itself said of each contender."""
    cells = [_cell(scoreboard.SUITE, name, {"load": "ab"}) for name in contenders]
    if not cells or not all(cell.quoted and not cell.void for cell in cells):
        raise LadderError("name contenders of which the results have ab's output")
    command = re.sub(r"^taskset -c \S+ ", "", cells[0].commands["load"])
    said = ["\n".join([f"# {cell.contender}", *cell.quoted]) for cell in cells]
    shown = "\n\n".join(["```text\n$ " + command, *said]) + "\n```"
    note = (
        f"Each is the median of {tables.rounds(cells)}. "
        "The text's ratios divide within each round, so dividing these figures gives a little more "
        "or less. "
        f"The server had {metrics.share_of(cells[0].case)}. {_source(scoreboard.SUITE, cells)}"
    )
    caption = f"{tables.as_markdown(note)}\n{{ .caption }}"
    return Block(f"{shown}\n\n{caption}", f"{shown}\n\n{_small([note])}")


def rising(suite: str, *contenders: str, **case: str) -> str:
    """The end of a sentence: whether each contender serves more requests than the one before."""
    cells = [_cell(suite, name, case) for name in contenders]
    if any(map(stats.load_bound, cells[:-1])):
        return "these figures cannot tell, because ab was the limit"
    steps = [stats.ratio(ours, theirs, "rate") for theirs, ours in pairwise(cells)]
    verdicts = {step.verdict for step in steps}
    if "more" in verdicts:
        verdict = "it holds" if len(verdicts) == 1 else "it holds in part"
    else:
        verdict = "it does not hold" if verdicts & {"less", "tie"} else "the noise hides the answer"
    each = (f"to {name[:2]}, {step}" for name, step in zip(contenders[1:], steps, strict=True))
    return f"{verdict}. The steps are: {'; '.join(each)}"


def leading(suite: str, ours: str, theirs: str, **case: str) -> str:
    """The end of a sentence: with how many clients `ours` serves more requests, or fewer."""
    levels, series = tables.grid(_cells(suite, (ours, theirs), case), "clients")
    found: dict[str, list[str]] = {}
    for clients in levels:
        pair = series[ours][clients], series[theirs][clients]
        verdict = stats.ratio(*pair, "rate").verdict
        words = {"more": "ahead", "less": "behind"}.get(verdict, "not clearly different")
        if all(map(stats.load_bound, pair)):
            words = "limited by ab"
        found.setdefault(words, []).append(str(clients))
    return "is " + "; ".join(f"{words} at `-c` {', '.join(at)}" for words, at in found.items())


def machine(suite: str) -> Block:
    """Where, when and with what a suite was measured."""
    run = _suite(suite)
    facts = {"date": run.date, "commit": run.commit, **run.machine, **run.versions}
    text = tables.Table(["Measured with", ""], [*map(list, facts.items())], is_prose=True)
    return Block(text.markdown())


def commit(suite: str) -> str:
    """The commit whose code a suite measured."""
    return _suite(suite).commit


def _suite(name: str) -> SuiteResults:
    """A name such as load/knee is a run of that suite in a folder of its own."""
    path = results.REFERENCE
    if "/" in name:
        path = path.parent / name / results.FILE_NAME
    if not path.exists():
        raise LadderError(f"docs/results/{path.relative_to(results.REFERENCE.parent)} is missing")
    return _load(path, path.stat().st_mtime_ns).suite(name.partition("/")[0])


@lru_cache(maxsize=16)
def _load(path: Path, _changed: int) -> results.Results:
    return results.load(path)


def _cells(suite: str, contenders: tuple[str, ...], case: dict[str, str]) -> list[Cell]:
    run = _suite(suite)
    stored = {(key, str(value)): value for cell in run.cells for key, value in cell.case.items()}
    for key, value in case.items():
        if (key, value) not in stored:
            there = " ".join(f"{key}={value}" for key, value in stored)
            raise LadderError(f"suite {suite} has no {key}={value}; it has {there}")
    return run.select(*contenders, **{key: stored[key, value] for key, value in case.items()})


def _cell(suite: str, contender: str, case: dict[str, str]) -> Cell:
    cells = _cells(suite, (contender,), case)
    _require_one_case(cells)
    return cells[0]


def _refuse_second_figure(suite: str, cells: list[Cell], shown: list[str]) -> None:
    repeated = REPEATED_CASES.get(suite)
    if repeated is None or not REPEATED_METRICS & set(shown):
        return
    if any(cell.matches(repeated) for cell in cells):
        raise LadderError(
            f"another suite has the book's figure for this case; from {suite} give only ratios, "
            "with `ratio`, or a table with both across= and against="
        )


def _require_one_case(cells: list[Cell]) -> None:
    cases = [group[0].case for group in results.by_case(cells)]
    if len(cases) > 1:
        listed = "; ".join(" ".join(f"{k}={v}" for k, v in case.items()) for case in cases)
        raise LadderError(f"add conditions to choose one of: {listed}")


def _conditions(suite: str, cells: list[Cell], across: str) -> str:
    shared = [
        key for key, value in cells[0].case.items() if all(c.matches({key: value}) for c in cells)
    ]
    fixed = metrics.describe({key: cells[0].case[key] for key in shared if key != across})
    return f"{fixed}. {_source(suite, cells)}" if fixed else _source(suite, cells)


def _source(suite: str, cells: list[Cell]) -> str:
    return f"Measured at commit {commit(suite)} by {rerun.command(_suite(suite), cells)}"


def _captioned(wide: str, narrow: str, notes: list[str]) -> Html:
    caption = "<br>".join(tables.tag("span", note) for note in notes)
    return Html(
        f'<section class="chart" data-search-exclude>{charts.both_forms(wide, narrow)}'
        f'<p class="caption">{caption}</p></section>',
        _small(notes),
        wide,
    )


def _small(notes: list[str]) -> str:
    return f"<sub>{'<br>'.join(map(tables.as_markdown, notes))}</sub>"
