"""Writes the tables of a marks folder, so that a spreadsheet shows what they hold."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tools.setup.terminal import inert


def as_text(cell: str) -> str:
    """A spreadsheet would run =A1 as a formula, and turn 007 or 1-2 into a number or a date."""
    cell = inert(" ".join(cell.split()))
    return f"'{cell}" if re.fullmatch(r"[-=+@].*|\d[-\d./:, eE]*", cell) else cell


def csv_file(rows: Iterable[Sequence[str]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel does not read UTF-8.


def replace_file(path: Path, content: bytes) -> None:
    """The file is whole at every moment, so a run may be stopped at any."""
    if not path.exists() or path.read_bytes() != content:
        (new := path.with_name(f".{path.name}.new")).write_bytes(content)
        new.replace(path)
