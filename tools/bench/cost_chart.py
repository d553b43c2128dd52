"""Draws the parts of a request's CPU time as stacked bars, and lists them as a table."""

import statistics
import textwrap

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tools.bench import charts, metrics, scoreboard, stats, tables
from tools.bench.parts import PARTS
from tools.bench.results import Cell, by_case

# Neighbours differ in lightness too, so that they can be told apart without colour.
PALETTE = "#e5383b #ffd166 #8e5bd0 #ffa24d #2f7fe0 #9be0e8 #2e9e5b #d9b38c #8a949e"
COLOURS = dict(zip(PARTS, PALETTE.split(), strict=True))
LOADS = {"ab": "a new connection for each request", "wrk": "connections that stay open"}
LABELLED_FROM = 0.07  # Of the longest bar.


def split(cell: Cell) -> list[float]:
    """Microseconds for each part. Mean shares, unlike medians, add up to the whole."""
    total = stats.summary(cell, "cpu_us").median
    shares = [statistics.fmean(cell.values(part.metric)) for part in PARTS]
    return [total * share / sum(shares) for share in shares]  # Stored shares are rounded.


def title(cell: Cell) -> str:
    if "load" not in cell.case:
        return metrics.describe(cell.case)
    return f"{cell.case['load']}: {LOADS[str(cell.case['load'])]}"


def table(cells: list[Cell]) -> tables.Table:
    """For one case: a row for each part, and a column for each server."""
    measured = [cell for cell in cells if cell.values("cpu_us")]
    columns = [[*each, sum(each)] for each in map(split, measured)]
    names = [*(part.title for part in PARTS), "Total"]
    rows = [[name, *(f"{column[row]:.1f}" for column in columns)] for row, name in enumerate(names)]
    return tables.with_notes(["Part", *(cell.contender for cell in measured)], rows, cells)


def draw(cells: list[Cell], narrow: bool = False, standalone: bool = False) -> str:
    """A panel for each case, with a scale of its own."""
    cases = by_case([cell for cell in cells if cell.values("cpu_us")])
    heights = [1.0 + (0.5 if narrow else 0.34) * len(case) for case in cases]
    with matplotlib.rc_context(charts.SETTINGS):
        width = charts.NARROW_INCHES if narrow else charts.WIDTH_INCHES
        figure = Figure((width, sum(heights) + (1.2 if narrow else 0.8)), layout="constrained")
        panels = figure.subplots(len(cases), squeeze=False, height_ratios=heights)[:, 0]
        for axes, case in zip(panels, cases, strict=True):
            _draw_case(axes, case, narrow)
        bars, names = panels[0].get_legend_handles_labels()
        figure.legend(bars, names, loc="outside lower center", ncols=2 if narrow else 3, fontsize=9)
        return charts.to_svg(figure, "The parts of a request's CPU time, by server", standalone)


def _draw_case(axes: Axes, cells: list[Cell], narrow: bool) -> None:
    splits, rows = list(map(split, cells)), range(len(cells))
    longest = max(map(sum, splits))
    for index, part in enumerate(PARTS):
        widths = [each[index] for each in splits]
        lefts = [sum(each[:index]) for each in splits]
        height = 0.5 if narrow else 0.72
        bars = axes.barh(rows, widths, height, lefts, color=COLOURS[part], label=part.title)
        wide = LABELLED_FROM * longest * (1.5 if narrow else 1)
        labels = [f"{width:.1f}" if width >= wide else "" for width in widths]
        axes.bar_label(bars, labels, label_type="center", color="black", fontsize=9)
    names = [scoreboard.label(cell.contender) for cell in cells]
    for row, total in enumerate(map(sum, splits)):
        label = metrics.number(total)
        axes.annotate(label, (total, row), (5, 0), textcoords="offset points", va="center")
        if narrow:
            axes.annotate(names[row], (0, row), (3, 11), textcoords="offset points")
    axes.set_yticks([] if narrow else rows, [] if narrow else names)
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, 1.15 * longest), ylim=(len(cells) - 0.5, -0.85 if narrow else -0.6))
    axes.set_xlabel(metrics.metric("cpu_us").heading)
    axes.set_title(textwrap.fill(title(cells[0]), 60), loc="left", fontsize=10, fontweight="bold")
    axes.grid(axis="x")
