"""Tables of cells, which can be written as Markdown or HTML, or shown on a terminal."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tools.bench import doubts, metrics, stats
from tools.bench.results import Cell, MissingResultError, by_case

VOID = "VOID"
UNAVAILABLE = "n/a"
LOAD_BOUND = "*"
LOAD_BOUND_NOTE = (
    f"{LOAD_BOUND} The load generator was the limit, so this figure cannot rank the server; "
    "its CPU per request can."
)
NOISY_FROM = 0.3  # Half the distance between the quartiles, over the median.
FEW_ROUNDS_NOTE = f"With fewer than {stats.MIN_ROUNDS} rounds, nothing is known of the noise."
ONE_RUN_NOTE = "Each figure is from one run, so it is not a median, and its noise is unknown."
BEST_NOTE = "Bold is the best figure in its column, which may be ahead only by chance."
BASELINES = ("nginx", "zeromq", "03-epoll")  # The first that is present; else the first row.


@dataclass
class Table:
    headings: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    best: set[tuple[int, int]] = field(default_factory=set)  # The row and column of each.
    is_prose: bool = False  # It holds words, which are aligned to the left and may wrap.

    def markdown(self) -> str:
        def line(texts: list[str]) -> str:
            return "| " + " | ".join(texts) + " |\n"

        rows = [[as_markdown(text) for text in row] for row in self.rows]
        for row, column in self.best:
            rows[row][column] = f"**{rows[row][column]}**"
        head = line([as_markdown(heading) for heading in self.headings])
        rule = "|:--|" + (":--|" if self.is_prose else "--:|") * (len(self.headings) - 1) + "\n"
        notes = "".join(f"\n{as_markdown(note)}\n" for note in self.notes)
        return head + rule + "".join(map(line, rows)) + notes

    def html(self) -> str:
        """The table scrolls if it is too wide, and its notes do not."""

        def entry(text: str) -> str:
            return f'<td class="void">{VOID}</td>' if text == VOID else tag("td", text)

        entries = [[entry(text) for text in row] for row in self.rows]
        for row, column in self.best:
            entries[row][column] = f"<td>{tag('strong', self.rows[row][column])}</td>"
        head = "".join(tag("th", heading) for heading in self.headings)
        rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in entries)
        notes = "".join(f"<p>{tag('small', note)}</p>" for note in self.notes)
        table = f"<table><thead><tr>{head}</tr></thead>\n<tbody>{rows}</tbody></table>"
        return f'<div class="{"prose" if self.is_prose else "wide"}">{table}</div>{notes}'

    def mark_best(self, column: int, cells: Sequence[Cell | None], metric: str) -> None:
        """`cells` has the column's cell in each row."""
        order = stats.ranked([cell for cell in cells if cell], metric)
        if len(order) < 2 or not metrics.metric(metric).better:
            return
        if doubts.of(order[0], metric) or (metric == "rate" and stats.load_bound(order[0])):
            return
        shown = [entry(cell, metric, spread=False) for cell in order]
        level = order[: shown.count(shown[0])]  # A reader cannot tell these apart.
        if len(level) < len(order):
            self.best |= {(row, column) for row, cell in enumerate(cells) if cell in level}


def tag(name: str, text: object) -> str:
    """An HTML element whose content stays text."""
    return f"<{name}>{html.escape(str(text))}</{name}>"


def figure(cell: Cell, metric: str) -> str:
    """A median with its unit, for a sentence. Raises MissingResultError if there is none."""
    median = metrics.number(stats.summary(cell, metric).median)
    text = f"{median} {metrics.metric(metric).unit}".strip().replace(" %", "%")
    return doubts.in_a_sentence(text, cell, metric)


def entry(cell: Cell | None, metric: str, spread: bool = True) -> str:
    """A median for a table, with half the distance between the quartiles as a percentage."""
    if cell is not None and cell.void:
        return VOID
    if cell is None or not cell.values(metric):
        return doubts.TOO_FEW if cell and doubts.has_too_few(cell, metric) else UNAVAILABLE
    summary = stats.summary(cell, metric)
    text = metrics.number(summary.median)
    # A percentage of a percentage would mislead, above all near zero.
    in_points = metrics.metric(metric).unit == "%"
    if spread and summary.rounds > 1 and (summary.median > 0 or (in_points and summary.median < 0)):
        half = (summary.high - summary.low) / 2
        if in_points:
            text += f" ±{half:.1f}"
        elif half / summary.median > NOISY_FROM:
            text += " (too noisy)"
        else:
            text += f" ±{half / summary.median:.0%}"
    text = doubts.marked(text, cell, metric)
    return text + LOAD_BOUND if metric == "rate" and stats.load_bound(cell) else text


def ratio_entry(cell: Cell | None, baseline: Cell | None, metric: str) -> str:
    if cell is None or baseline is None:
        return UNAVAILABLE
    if cell.void:
        return VOID
    if cell is baseline:
        return "baseline"
    if doubts.of(cell, metric) or doubts.of(baseline, metric):
        return doubts.IN_DOUBT
    is_bound = metric == "rate" and (stats.load_bound(cell) or stats.load_bound(baseline))
    try:
        return str(stats.ratio(cell, baseline, metric)) + LOAD_BOUND * is_bound
    except MissingResultError:
        return UNAVAILABLE


def of_case(
    cells: list[Cell], shown: Sequence[str], against: str | None = None, spread: bool = True
) -> Table:
    """A row for each contender of one case, and a column for each metric.

    With `against`, a last column has the first metric's paired ratio to that contender.
    """
    require_one_case(cells)
    headings = ["Contender", *(metrics.metric(name).heading for name in shown)]
    rows = [[cell.contender, *(entry(cell, name, spread) for name in shown)] for cell in cells]
    baseline = next((cell for cell in cells if cell.contender == against), None)
    if against:
        headings.append(f"{metrics.metric(shown[0]).title}, against {against}")
        for row, cell in zip(rows, cells, strict=True):
            row.append(ratio_entry(cell, baseline, shown[0]))
    table = with_notes(headings, rows, cells)
    for column, name in enumerate(shown, 1):
        table.mark_best(column, cells, name)
    if baseline:
        table.notes += _pairing_note(cells, baseline, shown[0])
    return table


def _pairing_note(cells: list[Cell], baseline: Cell, metric: str) -> list[str]:
    """Explains the ratio that is furthest from what a reader gets by dividing the medians."""
    gaps = []
    for cell in cells:
        with suppress(MissingResultError, ZeroDivisionError):
            quotient = stats.summary(cell, metric).median / stats.summary(baseline, metric).median
            gap = abs(quotient / stats.ratio(cell, baseline, metric).median - 1)
            gaps.append((gap, cell.contender, quotient))
    gap, name, quotient = max(gaps, default=(0, "", 0))
    note = (
        f"Dividing the medians gives {stats.times(quotient)} for {name}. The last column differs "
        "because it divides within each round, which cancels changes in the machine's speed."
    )
    return [note] if gap > 0.02 else []


def across(
    cells: list[Cell], metric: str, key: str, against: str | None = None, spread: bool = True
) -> Table:
    """One metric: a row for each contender, and a column for each value of the condition `key`.

    With `against`, the entries are paired ratios to that contender.
    """
    levels, series = grid(cells, key)
    base = series.get(against or "", {})
    rows = []
    for name, row in series.items():
        if against:
            rows.append([name, *(ratio_entry(row.get(at), base.get(at), metric) for at in levels)])
        else:
            rows.append([name, *(entry(row.get(at), metric, spread) for at in levels)])
    headings = [metrics.axis(key), *(metrics.level(key, at) for at in levels)]
    table = with_notes(headings, rows, cells)
    if not against:
        for column, at in enumerate(levels, 1):
            table.mark_best(column, [row.get(at) for row in series.values()], metric)
    return table


def by_level(cells: list[Cell], shown: Sequence[str], key: str) -> Table:
    """One contender: a row for each value of the condition `key`, and a column for each metric."""
    [row] = grid(cells, key)[1].values()
    headings = [metrics.axis(key), *(metrics.metric(name).heading for name in shown)]
    rows = [[metrics.level(key, at), *(entry(row[at], name) for name in shown)] for at in row]
    return with_notes(headings, rows, cells)


def grid(cells: list[Cell], key: str) -> tuple[list[str | int], dict[str, dict[str | int, Cell]]]:
    """The values that `key` takes, and each contender's cell at each of them."""
    fullest = max(by_case(cells), key=len, default=[])  # It gives the rows their order.
    series: dict[str, dict[str | int, Cell]] = {cell.contender: {} for cell in fullest}
    for cell in cells:
        if key not in cell.case or cell.case[key] in series.setdefault(cell.contender, {}):
            raise MissingResultError(f"{key} alone does not tell the cases apart: {cell.case}")
        series[cell.contender][cell.case[key]] = cell
    return list(dict.fromkeys(cell.case[key] for cell in cells)), series


def baseline_of(cells: list[Cell]) -> str:
    names = [cell.contender for cell in cells]
    return next((name for name in BASELINES if name in names), names[0])


def require_one_case(cells: list[Cell]) -> None:
    if len({cell.contender for cell in cells}) < len(cells):
        raise MissingResultError("the cells are of several cases; select one")


def with_notes(headings: list[str], rows: list[list[str]], cells: list[Cell]) -> Table:
    """A table with a note for each mark in it."""
    marked = any(text.endswith(LOAD_BOUND) for row in rows for text in row[1:])
    doubted = doubts.notes_for(text for row in rows for text in row[1:])
    voids = [void_note(cell) for cell in cells if cell.void]
    return Table(
        headings,
        rows,
        [LOAD_BOUND_NOTE] * marked + doubted + rounds_note(cells) + voids + unable_notes(cells),
    )


def rounds(cells: list[Cell]) -> str:
    """Such as "5 rounds", or "3 to 9 rounds"."""
    counts = {len(values) for cell in cells if not cell.void for values in cell.runs.values()}
    least, most = min(counts, default=0), max(counts, default=0)
    return f"{least} to " * (least < most) + f"{most} round" + "s" * (most != 1)


def rounds_note(cells: list[Cell]) -> list[str]:
    rounds = {len(values) for cell in cells if not cell.void for values in cell.runs.values()}
    if rounds == {1}:
        return [ONE_RUN_NOTE]
    return [FEW_ROUNDS_NOTE] if min(rounds, default=stats.MIN_ROUNDS) < stats.MIN_ROUNDS else []


def unable_notes(cells: list[Cell]) -> list[str]:
    """One for each contender and reason, with the loads that it is about."""
    loads: dict[tuple[str, str], dict[str, None]] = {}
    for cell in cells:
        if cell.unable:
            load = str(cell.case.get("load") or metrics.describe(cell.case))
            loads.setdefault((cell.contender, cell.unable), {})[load] = None
    return [f"{UNAVAILABLE}: {who} ({', '.join(at)}): {why}." for (who, why), at in loads.items()]


def void_note(cell: Cell) -> str:
    return f"{VOID}: {cell.contender} ({metrics.describe(cell.case)}): {cell.void}"


def as_markdown(text: str) -> str:
    return re.sub(r"([\\|*_`\[\]])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
