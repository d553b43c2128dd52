"""Reads a table as a spreadsheet or a course's site saves it, and writes it back the same way."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import chardet
import openpyxl

from tools.lab import marks
from tools.setup.errors import UsageError, say

MAX_BYTES = 4 << 20
MAX_UNPACKED_BYTES = 64 << 20
MAX_CELLS = 2_000_000
DELIMITERS = "\t;,|"  # If two fit equally well, the earlier is less likely to be part of a cell.
REMEDY = "save it as CSV or .xlsx"

# New values, by row and column. Both count from 0.
Cells = Mapping[tuple[int, int], str | float]


@dataclass(frozen=True)
class Style:
    """How a table is written as text. The defaults are what Excel reads as Unicode."""

    encoding: str = "utf-8-sig"
    delimiter: str = ","
    line_end: str = "\r\n"
    quotes_all: bool = False
    first_line: str = ""  # Such as "sep=;", which only Excel reads.


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[list[str]]  # As they are in the file, the empty ones too.
    style: Style
    sheet: str = ""  # Its name, if it is part of a workbook.

    def cell(self, row: int, column: int) -> str:
        cells = self.rows[row]
        return " ".join(cells[column].split()) if column < len(cells) else ""

    def filled(self, row: int) -> list[int]:
        """The columns in which the row has something."""
        return [column for column, cell in enumerate(self.rows[row]) if cell.strip()]

    @cached_property
    def width(self) -> int:
        """Up to the last column that has something."""
        return max(column + 1 for row in range(len(self.rows)) for column in self.filled(row))

    def as_text(self, changes: Cells) -> bytes:
        rows = [list(row) for row in self.rows]
        width = max((column + 1 for _, column in changes), default=0)
        for row in filter(None, rows):
            row += [""] * (width - len(row))
        point = self._decimal_point()
        for (at, column), value in changes.items():
            is_text = isinstance(value, str)
            rows[at][column] = str(value) if is_text else _number(float(value), point)
        try:
            return _written(rows, self.style)
        except UnicodeEncodeError as error:
            raise UsageError(
                f"{self.path} is in {self.style.encoding}, which cannot hold "
                f'{error.object[error.start : error.end]!r}; save it as "CSV UTF-8"'
            ) from None

    def as_workbook(self, changes: Cells) -> bytes:
        """With its other sheets, its formulas and its formats."""
        workbook = _workbook(self.path, values_only=False)
        for (row, column), value in changes.items():
            workbook[self.sheet].cell(row + 1, column + 1, value)
        workbook.save(content := io.BytesIO())
        return content.getvalue()

    def _decimal_point(self) -> str:
        numbers = (re.fullmatch(r"\d+([.,])\d\d?", cell) for row in self.rows for cell in row)
        used = Counter(number[1] for number in numbers if number)
        if used:
            return used.most_common(1)[0][0]
        return "," if self.style.delimiter == ";" else "."


def read(path: Path) -> list[Table]:
    """A text file has one. A workbook has one for each sheet, and the open sheet comes first."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB")
    tables = _sheets(path) if zipfile.is_zipfile(path) else [_text_table(path)]
    tables = [table for table in tables if any(map(table.filled, range(len(table.rows))))]
    if not tables:
        raise UsageError(f"{path} is empty")
    return tables


def _written(rows: list[list[str]], style: Style) -> bytes:
    text = io.StringIO()
    text.write(style.first_line)
    csv.writer(
        text,
        delimiter=style.delimiter,
        lineterminator=style.line_end,
        quoting=csv.QUOTE_ALL if style.quotes_all else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    return text.getvalue().encode(style.encoding)


def _number(value: float, point: str) -> str:
    return marks.shown(value).replace(".", point)


def _text_table(path: Path) -> Table:
    data = path.read_bytes()
    found = chardet.detect(data, max_bytes=MAX_BYTES, no_match_encoding=None)
    try:
        text = data.decode(encoding := found["encoding"] or "")
    except (LookupError, UnicodeDecodeError):
        raise UsageError(f"{path} is not text; {REMEDY}") from None
    if data and found["confidence"] < 0.5:  # A few names can fit several code pages.
        say(f'{path} seems to be in {encoding}; if names are misspelt, save it as "CSV UTF-8"')

    named = re.match(r"sep=(.)[\r\n]+", text)
    first_line = named[0] if named else ""
    text = text.removeprefix(first_line)
    try:
        delimiter = named[1] if named else max(DELIMITERS, key=lambda one: _fit(text, one))
        rows = _split(text, delimiter)
        # An open quotation mark takes in all that follows, and so would take in one more line.
        if len(_split(f"{text}\n\nend", delimiter)) == len(rows):
            raise csv.Error(f"a quotation mark in row {len(rows)} is not closed")
    except csv.Error as error:
        raise UsageError(f"{path} is not CSV: {error}") from None
    if not named and not _fit(text, delimiter):
        delimiter = ","
    line_end = re.search(r"\r\n|\r|\n", text)
    style = Style(
        encoding="utf-8" if encoding == "ascii" else encoding,
        delimiter=delimiter,
        line_end=line_end[0] if line_end else "\r\n",
        quotes_all=bool(re.match(r'("[^"]*"[^"\r\n]?)+[\r\n]', text)),
        first_line=first_line,
    )
    return Table(path, rows, style)


def _split(text: str, delimiter: str) -> list[list[str]]:
    # After `a, "b, c"` is typed by hand, the space would hide the quotation mark.
    is_spaced = f'{delimiter} "' in text
    lines = io.StringIO(text, newline="")
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced))


def _fit(text: str, delimiter: str) -> int:
    """How many rows it splits into the same number of cells."""
    widths = Counter(len(row) for row in _split(text, delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def _sheets(path: Path) -> list[Table]:
    workbook = _workbook(path, values_only=True)
    tables = []
    for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet is not workbook.active):
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise UsageError(f"in {path}, {sheet.title} has more than {MAX_CELLS:,} cells")
        if sheet.sheet_state == "visible":
            rows = [list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)]
            tables.append(Table(path, rows, Style(), sheet.title))
    return tables


def _workbook(path: Path, values_only: bool) -> openpyxl.Workbook:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it would unpack to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # They are about styles and extensions.
            return openpyxl.load_workbook(file, data_only=values_only)
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise UsageError(f"{path} cannot be read as a workbook ({error}); {REMEDY}") from None


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
