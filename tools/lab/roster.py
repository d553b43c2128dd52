"""Reads a class list as a spreadsheet saves it, and finds whose a submission is."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import chardet

from tools.setup.errors import UsageError, say

MAX_BYTES = 4 << 20
# A first row with one of these words is the heading. Any other is a student, so none is dropped.
HEADINGS = {"name", "id", "email", "login", "username", "student", "surname", "sid", "number"}
HEADINGS |= {"прізвище", "піб", "студент", "фамилия", "фио", "имя"}


def read(path: Path, columns: str | None) -> list[str]:
    """Each student, as the named columns give them, or else the first."""
    first, *rest = _rows(path)
    has_heading = columns or any(_words(cell) & HEADINGS for cell in first)
    titles = [_words(cell) for cell in first]
    places = []
    for title in columns.split(",") if columns else ():
        if _words(title) not in titles:
            raise UsageError(f"{path} has no column {title!r}; it has {', '.join(first)}")
        places.append(titles.index(_words(title)))

    students: dict[frozenset[str], str] = {}
    for row in rest if has_heading else [first, *rest]:
        student = " ".join(row[at] for at in places or [0] if at < len(row)).strip()
        if not (key := _key(student)) or key in students:
            raise UsageError(
                f"in {path}, the row {', '.join(row)!r} has {'the same' if key else 'no'} name"
                f"{' as another' if key else ''}; choose the columns with --match"
            )
        students[key] = student
    return list(students.values())


def owners(submission: str, students: list[str]) -> list[str]:
    """Those whose every word is in the submission's name. Ann Lee Chan's is not Ann Lee's too."""
    fitting = [student for student in students if _key(student) <= _words(submission)]
    return [one for one in fitting if not any(_key(one) < _key(other) for other in fitting)]


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB, so it is not a class list")
    data = path.read_bytes()
    found = chardet.detect(data, max_bytes=MAX_BYTES, no_match_encoding=None)
    if not (encoding := found["encoding"]):
        raise UsageError(f"{path} is not text; save the class list as CSV")
    if found["confidence"] < 0.5:  # A few names can fit several code pages.
        say(f'{path} seems to be in {encoding}; if names are misspelt, save it as "CSV UTF-8"')
    return data.decode(encoding, errors="replace")


def _rows(path: Path) -> list[list[str]]:
    text = re.sub(r"\Asep=.\s*", "", _text(path))  # A line that only Excel reads.
    delimiter = max(",;\t", key=re.sub(r'"[^"]*"', "", text).count)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    except csv.Error as error:
        raise UsageError(f"{path} is not CSV: {error}") from None
    rows = [[cell.strip() for cell in row] for row in rows if any(map(str.strip, row))]
    if not rows:
        raise UsageError(f"{path} is empty")
    return rows


def _key(student: str) -> frozenset[str]:
    return _words(student.partition("@")[0])


def _words(text: str) -> frozenset[str]:
    """macOS stores an accent apart from its letter."""
    return frozenset(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold()))
