"""Which figures of `bench load` cannot be taken as they stand, and how they are marked."""

from collections.abc import Iterable

from tools.bench import stats
from tools.bench.results import Cell

# As drivers/load/tally.cpp reports them.
PERCENTILES = {
    f"p{percent}_us".replace(".", ""): percent
    for percent in (10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9)
}
LEAST_ABOVE = 10
LATENCIES = (*PERCENTILES, "mean_us", "max_us")
MOST_LAG = 0.25  # Of a latency.

AT_LEAST = "≥"
LATE = "‡"
TOO_FEW = "too few"
IN_DOUBT = "in doubt"  # In place of a ratio of marked figures.
NOTES = {
    AT_LEAST: (
        f"{AT_LEAST} Some requests got no reply. They count with the time that they had waited, "
        "so the true figure is higher."
    ),
    LATE: (
        f"{LATE} The generator fell behind: it ran out of CPU before the server did, or its own "
        f"lateness, which the machine's stalls add to, is over {MOST_LAG:.0%} of this figure."
    ),
    TOO_FEW: (
        f"{TOO_FEW}: a percentile needs {LEAST_ABOVE} samples above it, so 1,000 in a run for p99 "
        "and 10,000 for p99.9. Raise --seconds."
    ),
}


def samples_for(percentile: str) -> int:
    return round(LEAST_ABOVE / (1 - PERCENTILES[percentile] / 100))


def has_too_few(cell: Cell, metric: str) -> bool:
    return metric in PERCENTILES and bool(cell.values("samples")) and not cell.values(metric)


def is_a_lower_bound(cell: Cell, metric: str) -> bool:
    if metric == "slow_mean_us":
        return bool(cell.values("cut_off_us"))
    rounds = zip(cell.runs.get(metric, []), cell.runs.get("cut_off_us", []), strict=False)
    return metric in LATENCIES and any(
        value and cut_off and (metric == "mean_us" or value >= cut_off) for value, cut_off in rounds
    )


def is_late(cell: Cell, metric: str) -> bool:
    """The generator's lateness has the same percentiles as the latency that includes it."""
    if not (cell.values(f"lag_{metric}") and cell.values(metric)):
        return False
    lag = stats.summary(cell, f"lag_{metric}").median
    return lag > MOST_LAG * stats.summary(cell, metric).median


def is_the_generators(cell: Cell, metric: str) -> bool:
    is_timed = metric in LATENCIES and "samples" in cell.runs
    return is_late(cell, metric) or (is_timed and stats.load_bound(cell))


def of(cell: Cell, metric: str) -> list[str]:
    """The notes that a figure needs."""
    if not cell.values(metric):
        return []
    notes = [NOTES[AT_LEAST]] * is_a_lower_bound(cell, metric)
    return notes + [NOTES[LATE]] * is_the_generators(cell, metric)


def marked(text: str, cell: Cell, metric: str) -> str:
    return AT_LEAST * is_a_lower_bound(cell, metric) + text + LATE * is_the_generators(cell, metric)


def in_a_sentence(text: str, cell: Cell, metric: str) -> str:
    late = " (in part the generator's own delay)" * is_the_generators(cell, metric)
    return "at least " * is_a_lower_bound(cell, metric) + text + late


def notes_for(entries: Iterable[str]) -> list[str]:
    """For the marks in a table."""
    text = " ".join(entries)
    return [note for mark, note in NOTES.items() if mark in text]
