"""The two charts of `bench load`: a figure against the offered rate, and a whole distribution."""

import math
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tools.bench import charts, doubts, metrics, stats, tables
from tools.bench.results import Cell, MissingResultError
from tools.bench.sweep import knee, sections

TICKS = (10, 50, 90, 99, 99.9)
LEVEL_COLOURS = ("#2f7fe0", "#e5383b", "#1b9477", "#d9a800")


def forms(cells: list[Cell], metric: str, across: str | None) -> tuple[str, str]:
    """As charts.forms(), which draws every other chart."""
    if across == sections.PERCENTILE:
        return _both(lambda axes: _draw_distributions(axes, cells), "Latency, by percentile")
    if across == "offered" and sections.is_a_curve(cells):
        description = f"{metrics.metric(metric).heading}, by the offered rate"
        return _both(lambda axes: _draw_curves(axes, cells, metric), description)
    return charts.forms(cells, metric, across)


def _both(draw: Callable[[Axes], None], description: str) -> tuple[str, str]:
    def form(narrow: bool) -> str:
        with matplotlib.rc_context(charts.SETTINGS):
            figure = Figure((charts.WIDTH_INCHES, 3.8), layout="constrained")
            draw(axes := figure.subplots())
            axes.grid()
            if narrow:
                entries = len(axes.get_legend_handles_labels()[1])
                figure.set_size_inches(charts.NARROW_INCHES, 3.6 + 0.2 * entries)
            place = "outside lower left" if narrow else "outside right upper"
            figure.legend(loc=place, fontsize=9, handlelength=2.6)
            return charts.to_svg(figure, description)

    return form(False), form(True)


def _draw_curves(axes: Axes, cells: list[Cell], metric: str) -> None:
    rates, series = tables.grid(cells, "offered")
    figures, knees = [], []
    for name, row in series.items():
        points = [(float(rate), cell, metric) for rate, cell in row.items()]
        figures += _draw_line(axes, name, charts.style(name), points)
        found = knee.find(list(row.values()))
        if found.before and found.is_the_servers and found.before.values(metric):
            knees.append((found.before.case["offered"], stats.summary(found.before, metric).median))
    if metric == "mean_us":
        _draw_formula(axes, cells)
    if knees and metric in doubts.LATENCIES:
        xs, ys = zip(*knees, strict=True)
        label = "last rate clearly before the knee"
        axes.plot(xs, ys, "o", color=charts.INK, fillstyle="none", markersize=14, label=label)
    _finish(axes, figures, metric, any(doubts.of(cell, metric) for cell in cells))
    axes.set(xlabel=metrics.axis("offered"), xlim=(0, 1.04 * max(map(int, rates))))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_formula(axes: Axes, cells: list[Cell]) -> None:
    label = "the formula"
    for row in tables.grid(cells, "offered")[1].values():
        known = {rate: cell for rate, cell in row.items() if cell.values("formula_us")}
        if known:
            predicted = [stats.summary(cell, "formula_us").median for cell in known.values()]
            axes.plot(list(known), predicted, "--", color=charts.INK, linewidth=1, label=label)
            label = ""


def _draw_distributions(axes: Axes, cells: list[Cell]) -> None:
    keys, figures = sections.swept(cells), []
    for number, cell in enumerate(cells):
        name, style = cell.contender, charts.style(cell.contender)
        if keys:
            name += f", {metrics.describe({key: cell.case[key] for key in keys})}"
            style = LEVEL_COLOURS[number % len(LEVEL_COLOURS)], "os^D"[number % 4]
        points = [(_nines(part), cell, metric) for metric, part in doubts.PERCENTILES.items()]
        figures += _draw_line(axes, name, style, points)
    is_doubted = any(doubts.of(cell, name) for cell in cells for name in doubts.PERCENTILES)
    _finish(axes, figures, "latency_us", is_doubted)
    axes.set_xticks(list(map(_nines, TICKS)), [f"{tick:g}" for tick in TICKS])
    axes.set(xlabel="Percentile", xlim=(-0.1, _nines(TICKS[-1]) + 0.1))


def _nines(percent: float) -> float:
    """Gives the tail room: 90, 99 and 99.9 are equally far apart."""
    return -math.log10(1 - percent / 100)


def _draw_line(
    axes: Axes, name: str, style: tuple[str, str], points: list[tuple[float, Cell, str]]
) -> list[float]:
    """A figure in doubt gets a hollow marker, and a missing one a gap. Returns those drawn."""
    colour, marker = style
    medians = []
    for x, cell, metric in points:
        if not cell.values(metric):
            medians.append(math.nan)
            continue
        summary = stats.summary(cell, metric)
        medians.append(summary.median)
        axes.vlines(x, summary.low, summary.high, color=colour, alpha=0.6, linewidth=1)
        if doubts.of(cell, metric):
            axes.plot(x, summary.median, marker, color=colour, fillstyle="none", markersize=7)
    solid = [not doubts.of(cell, metric) for _, cell, metric in points]
    axes.plot(
        [x for x, _, _ in points],
        medians,
        label=name,
        color=colour,
        marker=marker,
        markersize=5,
        markevery=solid,
        linestyle=charts.dashes(name),
    )
    return [median for median in medians if not math.isnan(median)]


def _finish(axes: Axes, figures: list[float], metric: str, is_doubted: bool) -> None:
    if not figures:
        raise MissingResultError(f"none of the cells has {metric}")
    if is_doubted:
        axes.plot([], [], "s", color=charts.INK, fillstyle="none", label="hollow: in doubt")
    logarithmic = charts.scale(axes, min(figures), max(figures))
    axes.set_ylabel(charts.axis_title(metric, "\n", logarithmic))
