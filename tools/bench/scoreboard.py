"""The overview suite as one table, which marks what each step of the ladder changes."""

import re
from dataclasses import dataclass

from tools.bench import busy, metrics, stats, tables
from tools.bench.results import OWN_PAGE, Cell, MissingResultError, SuiteResults, by_case

SUITE = "overview"
TITLE = "The scoreboard. Lower is better, except for requests/s."
CLEARLY = 1.2  # There are some 50 comparisons, so a few would pass a weaker test by chance.
BETTER, WORSE = "+", "-"
WITHOUT_CACHE = "06-io-uring-tuned --cache-size 0"
WITH_CACHE = "06-io-uring-tuned"
LABELS = {WITHOUT_CACHE: "06 without its cache"}
OWN_PAGE_NOTE = "† It serves no files, so it was asked for its own page, which is less work."
LEGEND = (
    f"{BETTER} is clearly better than the stage above, and {WORSE} clearly worse: "
    f"by {CLEARLY}x or more, and beyond the noise."
)


@dataclass(frozen=True)
class Column:
    load: str
    metric: str
    heading: str
    phrase: str  # For a sentence.


COLUMNS = (
    Column("ab", "rate", "ab: requests/s", "requests/s under ab"),
    Column("ab", "cpu_us", "ab: CPU µs", "CPU under ab"),
    Column("idle", "memory_mib", "Idle clients: MiB", "memory beside idle connections"),
    Column("idle", "p50_us", "Idle clients: latency µs", "latency beside idle connections"),
    Column("cold", "hot_p50_us", "Cold files: latency µs", "latency beside cold files"),
    Column("wrk", "cpu_us", "Keep alive: CPU µs", "CPU with keep-alive"),
    Column("echo", "p50_us", "Broker: echo µs", "the broker's round trip"),
)


class Scoreboard:
    def __init__(self, results: SuiteResults) -> None:
        self.results = results
        self._cells = {(cell.contender, cell.case.get("load")): cell for cell in results.cells}
        names = list(dict.fromkeys(cell.contender for cell in results.cells))
        # Stage 06 makes two steps: it waits in a new way, and then it caches.
        self.stages = sorted(
            (name for name in names if re.fullmatch(r"\d\d-\S+", name) or name in LABELS),
            key=lambda name: (name[:2], name != WITHOUT_CACHE),
        )
        self.rows = [*self.stages, *(name for name in names if name not in self.stages)]
        self.columns = [c for c in COLUMNS if any(self.cell(name, c) for name in names)]
        self._above = dict(zip(self.stages[1:], self.stages, strict=False))
        self._judges = not busy.warning_in(results)

    def cell(self, name: str, column: Column) -> Cell | None:
        if name == WITHOUT_CACHE and column.load == "echo":  # The broker has no cache.
            name = WITH_CACHE
        return self._cells.get((name, column.load))

    def mark(self, name: str, column: Column) -> str:
        change = self._change(name, column)
        return "" if change is None else BETTER if _is_gain(change, column) else WORSE

    def entry(self, name: str, column: Column) -> str:
        cell = self.cell(name, column)
        has_own_page = cell and cell.case.get("file") == OWN_PAGE and cell.values(column.metric)
        return tables.entry(cell, column.metric, spread=False) + "†" * bool(has_own_page)

    def table(self) -> tables.Table:
        headings = ["Server", *(column.heading for column in self.columns)]
        rows = [[label(name), *(self.entry(name, c) for c in self.columns)] for name in self.rows]
        table = tables.with_notes(headings, rows, self.results.cells)
        for name, row in zip(self.rows, rows, strict=True):
            for index, column in enumerate(self.columns, 1):
                row[index] += f" {self.mark(name, column) or ' '}"
        for index, column in enumerate(self.columns, 1):
            cells = [self.cell(name, column) for name in self.rows]
            alike = [cell if cell and cell.case.get("file") != OWN_PAGE else None for cell in cells]
            table.mark_best(index, alike, column.metric)
        table.notes[:0] = [LEGEND] * bool(self._above and self._judges) + [self.loads()]
        table.notes += [OWN_PAGE_NOTE] * any("†" in text for row in rows for text in row[1:])
        return table

    def loads(self) -> str:
        cases = [
            f"{metrics.describe(cells[0].case)} ({tables.rounds(cells)})"
            for cells in by_case(self.results.cells)
        ]
        return f"CPU is the server's, for each request. The loads: {'; '.join(cases)}."

    def steps(self) -> list[str]:
        """A sentence for each step, or none if the figures cannot be trusted."""
        return [self._step(name) for name in self._above if self._judges]

    def _change(self, name: str, column: Column) -> float | None:
        if name not in self._above or not self._judges:
            return None
        ours, theirs = self.cell(name, column), self.cell(self._above[name], column)
        return _clear_ratio(ours, theirs, column) if ours and theirs else None

    def _step(self, name: str) -> str:
        found: dict[str, list[str]] = {"better": [], "worse": []}
        for column in self.columns:
            if change := self._change(name, column):
                side = "better" if _is_gain(change, column) else "worse"
                found[side].append(f"{column.phrase} ({stats.times(change)})")
        said = [f"{side} in {_listed(phrases)}" for side, phrases in found.items() if phrases]
        above = self._above[name]
        subject = f"{label(name)}, against {label(above) if above in LABELS else above[:2]},"
        return f"{subject} is {', but '.join(said) or 'not clearly different'}."


def label(name: str) -> str:
    return LABELS.get(name, name)


def _clear_ratio(ours: Cell, theirs: Cell, column: Column) -> float | None:
    try:
        ratio = stats.ratio(ours, theirs, column.metric)
    except MissingResultError:
        return None
    if ratio.verdict not in ("less", "more") or 1 / CLEARLY < ratio.median < CLEARLY:
        return None
    slower = ours if ratio.median < 1 else theirs
    return None if column.metric == "rate" and stats.load_bound(slower) else ratio.median


def _is_gain(change: float, column: Column) -> bool:
    return (change > 1) == (metrics.metric(column.metric).better == "higher")


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
