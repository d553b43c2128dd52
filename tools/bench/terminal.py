"""Prints tables on standard output."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from tools.bench import busy, report, rerun, scoreboard
from tools.bench.results import SuiteResults
from tools.bench.tables import VOID, Table

PIPE_WIDTH = 100


def show_suite(results: SuiteResults) -> None:
    if results.name == scoreboard.SUITE:
        board = scoreboard.Scoreboard(results)
        show(scoreboard.TITLE, board.table())
        _print(["", *board.steps()])
    else:
        for section in report.sections(results):
            show(f"{results.name}: {section.title}", section.table)
    _print(report.remarks(results))
    _console().print(_text(rerun.invitation(results, results.cells)), soft_wrap=True)


def show(title: str, table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, heading in enumerate(table.headings):
        # A heading may wrap, but a name or a figure is never cut short.
        width = max(map(len, [*heading.split(), *(row[index] for row in table.rows)]))
        width = max(width, min(len(heading), 8))
        grid.add_column(_text(heading), justify="right" if index else "left", width=width)
    entries = [[_text(text) for text in row] for row in table.rows]
    for row, column in table.best:
        entries[row][column].stylize("bold")
    for texts in entries:
        grid.add_row(*texts)
    console = _console()
    console.print(Text("\n").append(_text(title)), style="bold", soft_wrap=True)
    needed = sum(column.width or 0 for column in grid.columns) + 2 * len(grid.columns)
    console.width = max(console.width, needed)
    console.print(grid)
    _print(table.notes)


def _print(lines: list[str]) -> None:
    for line in lines:
        _console().print(_text(line))


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)


def _text(text: str) -> Text:
    """Neither rich nor the terminal may act on it: it can come from someone else's results."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return Text(printable, style="bold red" if text.startswith((VOID, busy.WARNING)) else "")
