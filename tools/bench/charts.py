"""SVG charts of cells: medians, with whiskers at the quartiles.

Placed in a page, a chart is transparent and writes in the page's text colour. With `standalone`,
for an <img>, which cannot know that colour, it is dark on white.
"""

import html
import io
import math
import re
import zlib

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tools.bench import metrics, stats, tables
from tools.bench.results import Cell, MissingResultError

INK = "#1f2328"
WIDTH_INCHES = 7.6
NARROW_INCHES = 4.0  # For a phone, where the wide form's text would be too small to read.
LOG_SCALE_FROM = 12  # The ratio of the largest value to the smallest.

# A colour and a marker for each contender, so that colour is never the only clue.
STYLES = {
    "00-qt-baseline": ("#4caf50", "o"),
    "01-thread-per-connection": ("#b07a4f", "s"),
    "02-thread-pool": ("#d9a800", "^"),
    "03-epoll": ("#2f7fe0", "D"),
    "04-libaio": ("#a066d9", "v"),
    "05-io-uring": ("#f57c1f", "P"),
    "06-io-uring-tuned": ("#e5383b", "X"),
    "07-coroutines": ("#b5179e", "p"),
    "02-thread-pool --queue two-lock": ("#8f9a1b", "<"),
    "02-thread-pool --queue mutex": ("#c4756e", ">"),
    "02-thread-pool --threads 4": ("#8f9a1b", "<"),
    "03-epoll --pool blocking": ("#1b9477", "o"),
    "03-epoll --pool all": ("#a066d9", "v"),
    "03-epoll --pool all --max-jobs 16": ("#1b9477", "o"),
    "03-epoll --file read": ("#6cb8f0", "d"),
    "03-epoll --accept shared": ("#6b6fd6", "<"),
    "03-epoll --accept reuseport": ("#4f93a8", ">"),
    "04-libaio --direct": ("#cf9fe8", "h"),
    "06-io-uring-tuned --spin 200": ("#ff8f70", "*"),
    "spinlock": ("#d9a800", "^"),
    "two-lock": ("#8f9a1b", "<"),
    "mutex": ("#c4756e", ">"),
    "select": ("#b07a4f", "s"),
    "poll": ("#d9a800", "^"),
    "epoll": ("#6b6fd6", "<"),
    "epoll-exclusive": ("#2f7fe0", "D"),
    "reuseport": ("#1b9477", ">"),
    "accept": ("#8a949e", "o"),
    "io-uring": ("#f57c1f", "P"),
    "busy": ("#e5383b", "X"),
    "sigio": ("#1b9477", "v"),
    "pool": ("#8a949e", "o"),
    "pool-in-place": ("#1b9477", "s"),
    "seek": ("#2f7fe0", "D"),
    "seek-fallback": ("#f57c1f", "v"),
    "mwcas": ("#2f7fe0", "D"),
    "03-epoll --channel mutex": ("#c4756e", ">"),
    "03-epoll --channel mwcas": ("#2f7fe0", "D"),
    "nginx": ("#8a949e", "o"),
    "nginx-tuned": ("#1b9477", "s"),
    "h2o": ("#1fc2d6", "^"),
    "lighttpd": ("#ec6fb4", "D"),
    "zeromq": ("#8a949e", "o"),
    "rabbitmq": ("#ec6fb4", "s"),
    "nats": ("#1fc2d6", "^"),
    "haproxy": ("#1fc2d6", "D"),
    "nginx-stream": ("#ec6fb4", "v"),
}
SPARE_COLOURS = ("#9c6b98", "#7fb800", "#00a99d", "#ff8f70", "#7c83ff", "#b8935a", "#5e8c61")
PEERS = (
    "nginx",
    "nginx-tuned",
    "h2o",
    "lighttpd",
    "haproxy",
    "nginx-stream",
    "zeromq",
    "rabbitmq",
    "nats",
)

SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ladder",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.18,
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
}


def style(contender: str) -> tuple[str, str]:
    """A contender's colour and marker, the same in every chart."""
    digest = zlib.crc32(contender.encode(errors="replace"))
    return STYLES.get(contender, (SPARE_COLOURS[digest % len(SPARE_COLOURS)], "*pH8"[digest % 4]))


def dashes(contender: str) -> str:
    return "--" if contender in PEERS else ":" if " --" in contender else "-"


def bars(cells: list[Cell], metric: str, narrow: bool = False) -> str:
    """A bar for each contender of one case. In the narrow form, its name is above it."""
    tables.require_one_case(cells)
    longest = max(stats.summary(cell, metric).high for cell in _measured(cells, metric))
    with matplotlib.rc_context(SETTINGS):
        width, row_height = (NARROW_INCHES, 0.42) if narrow else (WIDTH_INCHES, 0.29)
        figure = Figure((width, 0.8 + row_height * len(cells)), layout="constrained")
        axes = figure.subplots()
        for row, cell in enumerate(cells):
            end = _draw_bar(axes, row, cell, metric, narrow) if cell.values(metric) else 0
            label = tables.entry(cell, metric, spread=False)
            axes.annotate(label, (end, row), (5, 0), textcoords="offset points", va="center")
            if narrow:
                axes.annotate(cell.contender, (0, row), (3, 8), textcoords="offset points")
        names = [] if narrow else [cell.contender for cell in cells]
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(axis="y", length=0)
        axes.set_xlim(0, (1.25 if narrow else 1.14) * longest or 1)
        axes.set_ylim(len(cells) - 0.4, -0.8 if narrow else -0.6)
        axes.set_xlabel(axis_title(metric, "\n" if narrow else " "))
        axes.xaxis.set_major_formatter(FuncFormatter(_tick))
        axes.locator_params(axis="x", nbins=4 if narrow else 6)
        axes.grid(axis="x")
        return to_svg(figure, f"{axis_title(metric, ' ')}, by contender")


def lines(cells: list[Cell], metric: str, key: str, narrow: bool = False) -> str:
    """A line for each contender, over the values of the condition `key`. Peers are dashed."""
    levels, series = tables.grid(cells, key)
    medians = [stats.summary(cell, metric).median for cell in _measured(cells, metric)]
    with matplotlib.rc_context(SETTINGS):
        wide_size = (WIDTH_INCHES, max(3.8, 0.26 * len(series)))
        narrow_size = (NARROW_INCHES, 3.6 + 0.2 * len(series))
        figure = Figure(narrow_size if narrow else wide_size, layout="constrained")
        axes = figure.subplots()
        for name, row in series.items():
            _draw_line(axes, name, [row.get(level) for level in levels], metric)
        labels = [metrics.level(key, level).replace("-in ", "-in\n") for level in levels]
        axes.set_xticks(range(len(levels)), labels, rotation=90 * (narrow and len(levels) > 4))
        axes.set(xlabel=metrics.axis(key), xlim=(-0.25, len(levels) - 0.75))
        logarithmic = scale(axes, min(medians), max(medians))
        axes.set_ylabel(axis_title(metric, "\n", logarithmic))
        axes.grid(axis="y")
        place = "outside lower left" if narrow else "outside right upper"
        figure.legend(loc=place, fontsize=9, handlelength=2.6)
        return to_svg(figure, f"{axis_title(metric, ' ')}, by {metrics.axis(key)}")


def forms(cells: list[Cell], metric: str, across: str | None) -> tuple[str, str]:
    """The wide form of a chart, and the narrow one."""

    def draw(narrow: bool) -> str:
        return lines(cells, metric, across, narrow) if across else bars(cells, metric, narrow)

    return draw(False), draw(True)


def both_forms(wide: str, narrow: str) -> str:
    """As HTML. The page's style sheet shows the one that fits."""
    return f'<div class="wide-form">{wide}</div><div class="narrow-form">{narrow}</div>'


def _measured(cells: list[Cell], metric: str) -> list[Cell]:
    measured = [cell for cell in cells if cell.values(metric)]
    if not measured:
        raise MissingResultError(f"none of the cells has {metric}")
    return measured


def _draw_bar(axes: Axes, row: int, cell: Cell, metric: str, narrow: bool) -> float:
    summary = stats.summary(cell, metric)
    axes.barh(row, summary.median, height=0.36 if narrow else 0.68, color=style(cell.contender)[0])
    if summary.rounds > 1:
        axes.plot([summary.low, summary.high], [row, row], color=INK, marker="|", linewidth=1)
    return summary.high


def _draw_line(axes: Axes, name: str, cells: list[Cell | None], metric: str) -> None:
    colour, marker = style(name)
    medians = [math.nan] * len(cells)  # A gap in the line.
    for position, cell in enumerate(cells):
        if cell and cell.values(metric):
            summary = stats.summary(cell, metric)
            medians[position] = summary.median
            axes.vlines(position, summary.low, summary.high, color=colour, alpha=0.6, linewidth=1)
    axes.plot(
        medians, label=name, color=colour, marker=marker, markersize=5, linestyle=dashes(name)
    )


def scale(axes: Axes, least: float, most: float) -> bool:
    logarithmic = least > 0 and most / least > LOG_SCALE_FROM
    if logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most / least < 500 else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(min(0, 1.1 * least), max(axes.get_ylim()[1], 1.08 * most))
    axes.yaxis.set_major_formatter(FuncFormatter(_tick))
    return logarithmic


def _tick(value: float, _position: int) -> str:
    return f"{value:,.10g}"


def axis_title(name: str, separator: str, logarithmic: bool = False) -> str:
    metric = metrics.metric(name)
    hints = [f"{metric.better} is better"] * bool(metric.better) + ["log scale"] * logarithmic
    return f"{metric.heading}{separator}({'; '.join(hints)})" if hints else metric.heading


def to_svg(figure: Figure, description: str, standalone: bool = False) -> str:
    file = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(file, format="svg", transparent=not standalone, metadata=no_metadata)
    svg = file.getvalue()
    svg = svg[svg.index("<svg") :]
    # In a page, the style sheet would apply to everything, and the groups' ids would repeat.
    svg = re.sub(r"<style.*?</style>|(?<=<g) id=\"[^\"]*\"", "", svg, flags=re.DOTALL)
    svg = re.sub(r"'DejaVu Sans'[^;\"]*", "system-ui, sans-serif", svg)
    attributes = f'role="img" aria-label="{html.escape(description)}"'
    svg = svg.replace("<svg", f'<svg {attributes} style="max-width:100%;height:auto"', 1)
    if not standalone:
        svg = svg.replace(INK, "currentColor")
    return " ".join(svg.split())  # On one line, Markdown leaves it alone.
