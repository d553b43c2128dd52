"""Where a curve of latency against the offered rate turns upward."""

from dataclasses import dataclass

from tools.bench import doubts, stats, tables
from tools.bench.results import Cell

KEEPS_UP = 0.95  # Of the offered rate.
RISE = 3
AGREE = 0.75  # Of a cell's rounds.
RULE = (
    f"A server is past its knee when it answers under {KEEPS_UP:.0%} of the offered requests in "
    f"time, or its median latency is over {RISE} times its lowest. The knee lies between "
    f"the highest rate at which {AGREE:.0%} of the rounds are before it, and the rate from "
    "which as many are always past it."
)


@dataclass(frozen=True)
class Knee:
    before: Cell | None  # The last cell before it.
    after: Cell | None  # The first one past it.
    is_unsure: bool = False  # There are cells above `before` whose rounds disagree.

    @property
    def is_the_servers(self) -> bool:
        """Whether it was reached, and not because the generator fell behind."""
        return self.after is not None and not doubts.is_the_generators(self.after, "p50_us")

    def __str__(self) -> str:
        before, after = (cell and f"{cell.case['offered']:,}" for cell in (self.before, self.after))
        if not after and self.is_unsure:
            return f"over {before}, and then too noisy to tell" if before else "too noisy to tell"
        if not after:
            return f"over {before}: not reached" if before else tables.UNAVAILABLE
        if not self.is_the_servers:
            return f"{f'over {before}' if before else 'unknown'}: the generator fell behind"
        return f"between {before} and {after}" if before else f"under {after}"


def find(cells: list[Cell]) -> Knee:
    """For one contender's cells, by rising rate. One bad cell before good ones is only noise."""
    measured = [cell for cell in cells if cell.values("p50_us")]
    lowest = min((stats.summary(cell, "p50_us").median for cell in measured), default=0)
    after, is_unsure = None, False
    for cell in reversed(measured):
        rounds = _rounds_before_the_knee(cell, lowest)
        if sum(rounds) >= AGREE * len(rounds):
            return Knee(cell, after, is_unsure)
        is_unsure |= sum(rounds) > (1 - AGREE) * len(rounds)
        if not is_unsure:
            after = cell
    return Knee(None, after, is_unsure)


def _rounds_before_the_knee(cell: Cell, lowest_us: float) -> list[bool]:
    least_rate = KEEPS_UP * int(cell.case["offered"])
    return [
        (rate or 0) >= least_rate and median_us <= RISE * lowest_us
        for rate, median_us in zip(cell.runs["rate"], cell.runs["p50_us"], strict=True)
        if median_us is not None
    ]


def table(cells: list[Cell]) -> tables.Table:
    _, series = tables.grid(cells, "offered")
    rows = []
    for name, row in series.items():
        is_void = any(cell.void for cell in row.values())
        rows.append([name, tables.VOID if is_void else str(find(list(row.values())))])
    found = tables.with_notes(["Contender", "Knee, requests/s"], rows, cells)
    found.notes.insert(0, RULE)
    return found
