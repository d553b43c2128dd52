"""Where a curve of latency against the offered rate turns upward."""

from dataclasses import dataclass

from tools.bench import doubts, stats, tables
from tools.bench.results import Cell

KEEPS_UP = 0.95  # Of the offered rate.
RISE = 3
RULE = (
    f"A server is past its knee when it answers under {KEEPS_UP:.0%} of the offered requests in "
    f"time, or its median latency is over {RISE} times its lowest, from that rate upward."
)


@dataclass(frozen=True)
class Knee:
    before: Cell | None  # The last cell before it.
    after: Cell | None  # The first one past it.

    @property
    def is_the_servers(self) -> bool:
        """Whether it was reached, and not because the generator fell behind."""
        return self.after is not None and not doubts.is_the_generators(self.after, "p50_us")

    def __str__(self) -> str:
        before, after = (cell and f"{cell.case['offered']:,}" for cell in (self.before, self.after))
        if not after:
            return f"over {before}: not reached" if before else tables.UNAVAILABLE
        if not self.is_the_servers:
            return f"{f'over {before}' if before else 'unknown'}: the generator fell behind"
        return f"between {before} and {after}" if before else f"under {after}"


def find(cells: list[Cell]) -> Knee:
    """For one contender's cells, by rising rate. One bad cell before good ones is only noise."""
    measured = [cell for cell in cells if cell.values("p50_us")]
    lowest = min((stats.summary(cell, "p50_us").median for cell in measured), default=0)
    after = None
    for cell in reversed(measured):
        keeps_up = stats.summary(cell, "rate").median >= KEEPS_UP * int(cell.case["offered"])
        if keeps_up and stats.summary(cell, "p50_us").median <= RISE * lowest:
            return Knee(cell, after)
        after = cell
    return Knee(None, after)


def table(cells: list[Cell]) -> tables.Table:
    _, series = tables.grid(cells, "offered")
    rows = []
    for name, row in series.items():
        is_void = any(cell.void for cell in row.values())
        rows.append([name, tables.VOID if is_void else str(find(list(row.values())))])
    found = tables.with_notes(["Contender", "Knee, requests/s"], rows, cells)
    found.notes.insert(0, RULE)
    return found
