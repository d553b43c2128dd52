"""What a run measured, and results.json, where it is kept."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tools.setup.errors import LadderError, UsageError
from tools.setup.paths import DOCS

# Format 2 has no `quoted`, `flags` or `narrowed`, and format 1 no `unable` or `named` either.
FORMAT = 3
FILE_NAME = "results.json"
REFERENCE = DOCS / "results" / FILE_NAME
MAX_FILE_BYTES = 64 << 20
LOAD = "load"  # The name under which `bench load` stores its results.
OWN_PAGE = "own page"  # In place of a file, for a server that has none.

Case = dict[str, str | int]  # The conditions of a measurement, such as {"file": "4K"}.
Figures = dict[str, float | None]  # One run's value of each metric; None if it is unavailable.


class MissingResultError(LadderError):
    """The results do not hold what was asked for."""


@dataclass
class Cell:
    """One contender in one case."""

    contender: str
    case: Case
    # For each metric, its value in each round. Equal positions in the cells of a case are paired.
    runs: dict[str, list[float | None]] = field(default_factory=dict)
    commands: dict[str, str] = field(default_factory=dict)
    void: str | None = None  # Why none of its figures may be used.
    unable: str | None = None  # Why the contender cannot take this load, which is no fault.
    quoted: list[str] = field(default_factory=list)  # The load's own words, in the median round.

    def add(self, figures: Figures) -> None:
        rounds = max(map(len, self.runs.values()), default=0)
        for metric in dict.fromkeys([*self.runs, *figures]):
            self.runs.setdefault(metric, [None] * rounds).append(_trimmed(figures.get(metric)))

    def values(self, metric: str) -> list[float]:
        return [] if self.void else [v for v in self.runs.get(metric, []) if v is not None]

    def matches(self, case: Case) -> bool:
        return all(self.case.get(key) == value for key, value in case.items())


@dataclass
class SuiteResults:
    name: str
    commit: str = ""
    date: str = ""
    quick: bool = False
    complete: bool = False
    seconds: float = 0
    seed: int = 0  # Of the shuffling.
    machine: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Contender, and why.
    notes: list[str] = field(default_factory=list)
    configs: dict[str, str] = field(default_factory=dict)  # The peers' configuration files.
    named: dict[str, str] = field(default_factory=dict)  # What --stages took, for a variant.
    flags: list[str] = field(default_factory=list)  # Others that it takes to repeat the run.
    narrowed: bool = False  # Whether the user left some stages out.
    cells: list[Cell] = field(default_factory=list)

    def select(self, *contenders: str, **case: str | int) -> list[Cell]:
        """The cells that fit: of the given contenders, or of all. Raises if one has none."""
        cells = [cell for cell in self.cells if cell.matches(case)]
        absent = set(contenders) - {cell.contender for cell in cells}
        if absent or not cells:
            who = ", ".join(sorted(absent)) or "anything"
            raise MissingResultError(f"suite {self.name} has no result for {who} at {case}")
        return [cell for cell in cells if not contenders or cell.contender in contenders]

    def cell(self, contender: str, **case: str | int) -> Cell:
        cells = self.select(contender, **case)
        if len(cells) > 1:
            raise MissingResultError(f"{case} fits several cases: {[c.case for c in cells]}")
        return cells[0]


@dataclass
class Results:
    suites: dict[str, SuiteResults] = field(default_factory=dict)

    def suite(self, name: str) -> SuiteResults:
        if name not in self.suites:
            raise MissingResultError(f"the results have no suite {name!r}")
        return self.suites[name]


def by_case(cells: list[Cell]) -> list[list[Cell]]:
    """The cells, grouped by case, in the order in which they were measured."""
    groups: dict[frozenset[tuple[str, str | int]], list[Cell]] = {}
    for cell in cells:
        groups.setdefault(frozenset(cell.case.items()), []).append(cell)
    return list(groups.values())


def load(path: Path) -> Results:
    """Reads a results.json, or the one in a folder."""
    file = path / FILE_NAME if path.is_dir() else path
    if not file.is_file():
        raise UsageError(f"there are no results at {path}; give a {FILE_NAME} or its folder")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is over {MAX_FILE_BYTES >> 20} MiB, so is not a results file")
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] not in range(1, FORMAT + 1):
            raise UsageError(
                f"{file} has format {stored['format']!r}, and this version reads 1 to {FORMAT}; "
                "use the version of I/O Ladder that wrote it"
            )
        return Results({suite["name"]: _read_suite(suite) for suite in stored["suites"]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{file} is damaged or is not a results file: {error!r}") from error


def to_json(results: Results) -> str:
    """A line for each cell: compact, and a rerun of one suite changes only that suite's lines."""
    suites = []
    for suite in results.suites.values():
        fields = asdict(suite)
        cells = ",\n".join(_compact(cell) for cell in fields.pop("cells"))
        head = "".join(f"{_compact(key)}:{_compact(value)},\n" for key, value in fields.items())
        suites.append(f'{{{head}"cells":[\n{cells}\n]}}')
    return f'{{"format":{FORMAT},"suites":[\n' + ",\n".join(suites) + "\n]}\n"


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _trimmed(value: float | None) -> float | None:
    """Drops digits that are far below any run's noise."""
    if value is None:
        return None
    return round(value) if abs(value) >= 1000 or value % 1 == 0 else float(f"{value:.4g}")


def _read_suite(stored: dict[str, Any]) -> SuiteResults:
    suite = SuiteResults(**{**stored, "cells": [Cell(**cell) for cell in stored["cells"]]})
    for cell in suite.cells:
        numbers = [v for values in cell.runs.values() for v in values if v is not None]
        named = all(isinstance(value, str | int) for value in cell.case.values())
        worded = all(isinstance(text, str) for text in (cell.contender, *cell.quoted, *suite.flags))
        if not (named and worded and all(map(math.isfinite, numbers))):
            raise ValueError(f"bad cell for {cell.contender}")
    return suite
