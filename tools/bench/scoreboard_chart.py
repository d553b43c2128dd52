"""The scoreboard as a picture: a row for each server, and a column of bars for each load."""

import math
import textwrap

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tools.bench import charts, scoreboard, stats
from tools.bench.scoreboard import Column, Scoreboard

COLOURS = {scoreboard.BETTER: "#2da44e", scoreboard.WORSE: "#e5534b", "": "#8a949e"}
KEY = (
    "Bold is the best in its column; green and + is clearly better than the stage above; "
    "red and - is clearly worse."
)
NARROW_COLUMNS = 2


def draw(board: Scoreboard, narrow: bool = False) -> str:
    """The narrow form has its columns in several bands, one under another."""
    across = NARROW_COLUMNS if narrow else len(board.columns)
    bands = math.ceil(len(board.columns) / across)
    height = bands * (0.9 + 0.24 * len(board.rows)) if narrow else 1.2 + 0.36 * len(board.rows)
    with matplotlib.rc_context(charts.SETTINGS):
        figure = Figure((charts.NARROW_INCHES if narrow else 8.2, height), layout="constrained")
        panels = list(figure.subplots(bands, across, sharey=True, squeeze=False).flat)
        best = board.table().best
        for index, (axes, column) in enumerate(zip(panels, board.columns, strict=False), 1):
            _draw_column(axes, board, column, [row for row, at in best if at == index])
        for unused in panels[len(board.columns) :]:
            unused.remove()
        panels[0].set_yticks(range(len(board.rows)), map(scoreboard.label, board.rows))
        panels[0].set_ylim(len(board.rows) - 0.5, -0.5)
        figure.supxlabel(KEY.replace("; ", ";\n") if narrow else KEY, fontsize=9)
        return charts.to_svg(figure, f"{scoreboard.TITLE} {KEY}")


def _draw_column(axes: Axes, board: Scoreboard, column: Column, best_rows: list[int]) -> None:
    longest = 0.0
    for row, name in enumerate(board.rows):
        cell, mark = board.cell(name, column), board.mark(name, column)
        if cell and cell.values(column.metric):
            median = stats.summary(cell, column.metric).median
            axes.barh(row, median, height=0.8, color=COLOURS[mark], alpha=0.4 if mark else 0.2)
            longest = max(longest, median)
        text = f"{board.entry(name, column)} {mark}".strip()
        weight = "bold" if row in best_rows else "normal"
        axes.annotate(
            text, (0, row), (3, 0), textcoords="offset points", va="center", weight=weight
        )
    title = "\n".join(textwrap.fill(part, 12) for part in column.heading.split(": "))
    axes.set_title(title, fontsize=9, loc="left")
    axes.set(xticks=[], xlim=(0, longest or 1))
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
