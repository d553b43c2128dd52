"""Medians, spread and paired ratios."""

import math
import statistics
from dataclasses import dataclass
from typing import Literal

from tools.bench import metrics
from tools.bench.results import Cell, MissingResultError

MIN_ROUNDS = 3  # With fewer, nothing is known of the noise.
NOISE_FLOOR = 1.03  # A server measured against itself can differ by this much.
BEYOND_NOISE = 1.25  # Single runs of one server rarely differ by this much.
TIE_WITHIN = 1.10  # In a tie, the middle half of the ratios is no further than this from 1.
# Student's t for 95% confidence, by the number of rounds. More rounds use the last.
STUDENT_T = {3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26, 11: 2.23}

Verdict = Literal["less", "more", "tie", "noisy", "too few"]


@dataclass(frozen=True)
class Summary:
    median: float
    low: float  # The quartiles.
    high: float
    rounds: int


@dataclass(frozen=True)
class Ratio(Summary):
    verdict: Verdict

    def __str__(self) -> str:
        text = times(self.median)
        if self.verdict == "too few":
            return f"no verdict ({text})"
        if self.verdict == "noisy":
            return f"too noisy to tell ({text})"
        return f"tie ({text})" if self.verdict == "tie" else text


def times(factor: float) -> str:
    return f"{factor:.2f}x" if 0.1 <= factor < 10 else f"{metrics.number(factor)}x"


def summarise(values: list[float]) -> Summary:
    if len(values) == 1:
        return Summary(values[0], values[0], values[0], 1)
    low, median, high = statistics.quantiles(values, method="inclusive")
    return Summary(median, low, high, len(values))


def summary(cell: Cell, metric: str) -> Summary:
    """Raises MissingResultError if the cell is void or lacks the metric."""
    values = cell.values(metric)
    if not values:
        why = f"is void: {cell.void}" if cell.void else f"has no {metric}"
        raise MissingResultError(f"{cell.contender} at {cell.case} {why}")
    return summarise(values)


def ranked(cells: list[Cell], metric: str) -> list[Cell]:
    """Those that have the metric, from the best median to the worst."""
    return sorted(
        (cell for cell in cells if cell.values(metric)),
        key=lambda cell: summary(cell, metric).median,
        reverse=metrics.metric(metric).better == "higher",
    )


def ratio(cell: Cell, baseline: Cell, metric: str) -> Ratio:
    """`cell` over `baseline`, round by round, so that a drift in the machine's speed cancels."""
    pairs = zip(cell.runs.get(metric, []), baseline.runs.get(metric, []), strict=False)
    ratios = [ours / theirs for ours, theirs in pairs if ours and theirs and ours / theirs > 0]
    if cell.void or baseline.void or not ratios:
        raise MissingResultError(
            f"{cell.contender} and {baseline.contender} share no round of {metric} at {cell.case}"
        )
    logs = [math.log(value) for value in ratios]
    spread = summarise(ratios)
    differs = len(logs) >= MIN_ROUNDS and _differs(
        gap=statistics.mean(logs),
        error=statistics.stdev(logs) / math.sqrt(len(logs)),
        least=max(min(logs), -max(logs)),
        spread=spread,
    )
    return _judged(spread, differs)


def unpaired_ratio(cell: Cell, baseline: Cell, metric: str) -> Ratio:
    """The ratio of the medians, for cells of different runs, whose rounds have no partners."""
    ours, theirs = summary(cell, metric), summary(baseline, metric)
    if min(cell.values(metric) + baseline.values(metric)) <= 0:
        raise MissingResultError(f"{metric} of {cell.contender} is zero at {cell.case}")
    a, b = ([math.log(value) for value in side.values(metric)] for side in (cell, baseline))
    rounds = min(len(a), len(b))
    spread = Summary(
        ours.median / theirs.median, ours.low / theirs.high, ours.high / theirs.low, rounds
    )
    differs = rounds >= MIN_ROUNDS and _differs(
        gap=statistics.mean(a) - statistics.mean(b),
        error=math.sqrt(statistics.variance(a) / len(a) + statistics.variance(b) / len(b)),
        least=max(min(a) - max(b), min(b) - max(a)),
        spread=spread,
    )
    return _judged(spread, differs)


def _judged(spread: Summary, differs: bool) -> Ratio:
    verdict: Verdict
    if spread.rounds < MIN_ROUNDS:
        verdict = "too few"
    elif differs:
        verdict = "less" if spread.median < 1 else "more"
    else:
        verdict = "tie" if max(1 / spread.low, spread.high) <= TIE_WITHIN else "noisy"
    return Ratio(spread.median, spread.low, spread.high, spread.rounds, verdict)


def _differs(gap: float, error: float, least: float, spread: Summary) -> bool:
    """Judges logarithms: the mean gap, its standard error, and the least gap in any round."""
    if abs(math.log(spread.median)) <= math.log(NOISE_FLOOR):
        return False
    # One wild round widens the interval so far that it would hide even a threefold difference.
    if least > math.log(BEYOND_NOISE):
        return True
    return abs(gap) > STUDENT_T[min(spread.rounds, max(STUDENT_T))] * error


def load_bound(cell: Cell) -> bool:
    """Whether the load generator, not the server, set the pace in at least half of the rounds."""
    rounds = cell.values("load_bound")
    return bool(rounds) and statistics.mean(rounds) >= 0.5
