"""report.html and results.csv."""

import csv
import html
import io
from pathlib import Path

from tools.bench import answer, metrics, rerun, scoreboard, stats, tables, views
from tools.bench.results import LOAD, Results, SuiteResults, by_case
from tools.bench.suites import SUITES
from tools.bench.sweep import sections as sweep_sections
from tools.bench.tables import tag

HOW_TO_READ = (
    "Each figure is the median of several rounds; ± is half the distance between the quartiles, "
    "which the whiskers in the charts mark. A ratio divides two contenders' figures round by "
    "round, and a tie means that the two were about equal. n/a means that a figure could not be "
    f"measured. {tables.BEST_NOTE}"
)
PRINTABLE_COLUMNS = 7  # Of figures, across A4.
FLAGS = ("load_bound", "share_missed")  # These show as a mark, or as a void cell.


def sections(results: SuiteResults) -> list[views.Section]:
    if results.name == LOAD:
        return sweep_sections.sections(results)
    known = SUITES[results.name].views if results.name in SUITES else ()
    return [section for view in known for section in views.sections(results, view)]


def remarks(results: SuiteResults) -> list[str]:
    lines = [f"Went on without {name}: {why}" for name, why in results.skipped.items()]
    return lines + results.notes + ["The run was interrupted."] * (not results.complete)


def to_html(results: Results) -> str:
    style = Path(__file__).with_name("report.css").read_text()
    voids = [cell for suite in results.suites.values() for cell in suite.cells if cell.void]
    warning = f'<p class="void">Void cells: {len(voids)}. Each is explained under its table.</p>'
    links = " ".join(
        f'<a href="#suite-{index}">{html.escape(name)}</a>'
        for index, name in enumerate(results.suites)
    )
    suites = "\n".join(_suite(index, each) for index, each in enumerate(results.suites.values()))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>I/O Ladder benchmark report</title><style>{style}</style></head>
<body><h1>I/O Ladder benchmark report</h1>
{warning if voids else ""}{_answer(results)}{tag("p", HOW_TO_READ)}<nav>{links}</nav>
{suites}
</body></html>
"""


def to_csv(results: Results) -> str:
    """A row for each metric of each cell, and one for each void cell."""
    cells = [(suite, cell) for suite in results.suites.values() for cell in suite.cells]
    keys = list(dict.fromkeys(key for _, cell in cells for key in cell.case))
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["suite", "contender", *keys, "metric", "median", "q1", "q3", "rounds", "void"])
    for suite, cell in cells:
        start = [suite.name, cell.contender, *(cell.case.get(key, "") for key in keys)]
        if cell.void:
            writer.writerow([*start, "", "", "", "", "", cell.void])
        for metric in filter(cell.values, cell.runs):
            summary = stats.summary(cell, metric)
            spread = (f"{value:.7g}" for value in (summary.median, summary.low, summary.high))
            writer.writerow([*start, metric, *spread, summary.rounds, ""])
    return file.getvalue()


def _answer(results: Results) -> str:
    table = answer.table(results)
    return tag("h2", answer.TITLE) + table.html() if table.rows else ""


def _suite(index: int, results: SuiteResults) -> str:
    summary = SUITES[results.name].summary if results.name in SUITES else ""
    size = "Quick run" if results.quick else "Full run"
    effort = f"{tables.rounds(results.cells)} in {results.seconds:.0f} s"
    parts = [
        f'<h2 id="suite-{index}">{html.escape(results.name)}</h2>',
        tag("p", f"Measures {summary}." if summary else ""),
        tag("p", f"{size} of commit {results.commit}, {results.date}: {effort}."),
        *(tag("aside", line) for line in remarks(results)),
        _scoreboard(results) if results.name == scoreboard.SUITE else "",
        *(_section(section, results) for section in sections(results)),
        _titled("Machine and versions", _facts({**results.machine, **results.versions})),
        _folded("Every figure", _every_figure(results)),
        _folded("Commands and configuration", _commands(results)),
    ]
    return "\n".join(parts)


def _scoreboard(results: SuiteResults) -> str:
    board = scoreboard.Scoreboard(results)
    steps = "".join(tag("li", step) for step in board.steps())
    return _titled(scoreboard.TITLE, f"{board.table().html()}<ul>{steps}</ul>")


def _section(section: views.Section, results: SuiteResults) -> str:
    # Imported here because matplotlib takes a second to load, which a usage error should not wait.
    from tools.bench import charts
    from tools.bench.sweep import curves

    figure = ""
    if any(cell.values(section.metric) for cell in section.cells):
        chart = charts.both_forms(*curves.forms(section.cells, section.metric, section.across))
        figure = f"<figure>{chart}</figure>"
    again = tag(
        "small", f"{tables.rounds(section.cells)}. {rerun.invitation(results, section.cells)}"
    )
    return _titled(section.title, f"{figure}{section.table.html()}<p>{again}</p>")


def _every_figure(results: SuiteResults) -> str:
    parts = []
    for cells in by_case(results.cells):
        names = dict.fromkeys(name for cell in cells for name in cell.runs if name not in FLAGS)
        if "cpu_us" in names:
            names.setdefault("syscalls")
        parts.append(tag("h4", f"{metrics.describe(cells[0].case)}; {tables.rounds(cells)}"))
        for start in range(0, len(names) or 1, PRINTABLE_COLUMNS):
            parts.append(
                tables.of_case(cells, list(names)[start : start + PRINTABLE_COLUMNS]).html()
            )
    return "\n".join(parts)


def _facts(facts: dict[str, str]) -> str:
    items = "".join(tag("dt", name) + tag("dd", value) for name, value in facts.items())
    return f"<dl>{items}</dl>"


def _commands(results: SuiteResults) -> str:
    parts = []
    for cells in by_case(results.cells):
        lines = dict.fromkeys(
            f"{role}: {command}" for cell in cells for role, command in cell.commands.items()
        )
        parts += [tag("h4", metrics.describe(cells[0].case)), tag("pre", "\n".join(sorted(lines)))]
    for name, config in results.configs.items():
        parts += [tag("h4", name), tag("pre", config)]
    return "\n".join(parts)


def _titled(title: str, content: str) -> str:
    return f"<section>{tag('h3', title)}{content}</section>"


def _folded(title: str, content: str) -> str:
    return f"<details>{tag('summary', title)}{content}</details>"
