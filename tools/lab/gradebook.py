"""Gives the teacher's own table back, with one column filled."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.lab.roster import Roster, Student, is_points_possible, words
from tools.lab.spreadsheet import as_text, replace_file
from tools.setup.errors import UsageError

NAME = "gradebook"
SUFFIXES = (".csv", ".xlsx", ".xls")
NUMBER = r"\d{1,6}(?:[.,]\d+)?"
# "Lab 1 (77)" in Canvas, and "Lab 1 [Total Pts: 100 Score] |77" in Blackboard. A total that
# Blackboard works out has "up to" before its number.
CANVAS_TITLE = re.compile(r"(.*) \(\d+\)")
BLACKBOARD_TITLE = re.compile(rf"(.*?) ?\[[^]:]*: ({NUMBER})\b[^]]*\] ?\|\d+")
EXCUSED = ("ex", "exempt", "excused")


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    out_of: float | None = None  # If the table says.
    is_new: bool = False


def column(
    roster: Roster, wanted: str | None, lab_name: str, assignments: Collection[str]
) -> Column:
    """`assignments` are the titles that the submissions' names give.

    Unless the teacher or a site names it, a column that already has marks is never chosen.
    """
    columns = [
        Column(index, title, _out_of(roster, index))
        for index, title in enumerate(roster.titles)
        if title and index not in roster.columns
    ]
    if wanted:
        return _typed(roster, columns, wanted)

    names = [words(name) for name in (lab_name, *assignments)]
    named = [each for each in columns if words(_short(each.title)) in names]
    graded = [each for each in columns if each.out_of is not None]
    mentioned = [each for each in columns if set(words(lab_name)) <= set(words(each.title))]
    maximum = _moodle_maximum(roster)
    moodle = [each for each in columns if each.index + 1 == maximum]
    for found in (moodle, named):
        if len(found) == 1:
            return found[0]
    for found in (mentioned, graded):
        if len(found) == 1 and not any(re.search(r"\d", x) for x in _cells(roster, found[0].index)):
            return found[0]
    return Column(roster.table.width, lab_name, is_new=True)


@dataclass(frozen=True)
class Gradebook:
    roster: Roster
    column: Column

    def save(
        self, folder: Path, marks: Mapping[Student, float], absent: Collection[Student], most: float
    ) -> list[str]:
        """The absent get 0. Returns a line for each student whose cell had something else."""
        table, index = self.roster.table, self.column.index
        changes: dict[tuple[int, int], str | float] = {}
        if self.column.is_new and self.roster.heading is not None:
            changes[self.roster.heading, index] = as_text(self.column.title)
            if (row := _points_possible(self.roster)) is not None:
                changes[row, index] = most

        remarks = []
        for student, mark in {**dict.fromkeys(absent, 0.0), **marks}.items():
            for row in student.rows:
                before = table.cell(row, index)
                is_mark = bool(re.fullmatch(NUMBER, before))
                if is_mark and _number(before) == mark:
                    continue
                if before.casefold() in EXCUSED or (student in absent and words(before)):
                    remarks.append(f"{student.label} keeps {before}")
                    continue
                if is_mark:
                    remarks.append(f"{student.label} had {before}")
                changes[row, index] = mark

        files = {".csv": table.as_text(changes)}
        if table.sheet:
            files[".xlsx"] = table.as_workbook(changes)
        elif table.path.suffix.lower() == ".xls":  # Blackboard's name for text with tabs.
            files[".xls"] = files[".csv"]
        remove(folder, but=files)
        for suffix, content in files.items():
            replace_file(folder / f"{NAME}{suffix}", content)
        return remarks


def remove(folder: Path, but: Collection[str] = ()) -> None:
    """One from an earlier run would have marks that are out of date."""
    for suffix in SUFFIXES:
        if suffix not in but:
            (folder / f"{NAME}{suffix}").unlink(missing_ok=True)


def _typed(roster: Roster, columns: list[Column], wanted: str) -> Column:
    said = words(wanted)
    if not said or any(words(roster.titles[index]) == said for index in roster.columns):
        raise UsageError(f"the marks cannot go into the column {wanted!r}; choose another")
    found = [each for each in columns if said in (words(each.title), words(_short(each.title)))]
    phrase = f" {' '.join(said)} "
    found = found or [each for each in columns if phrase in f" {' '.join(words(each.title))} "]
    if len(found) > 1:
        raise UsageError(f"--column fits {' and '.join(repr(each.title) for each in found)}")
    return found[0] if found else Column(roster.table.width, wanted, is_new=True)


def _short(title: str) -> str:
    found = BLACKBOARD_TITLE.fullmatch(title) or CANVAS_TITLE.fullmatch(title)
    return found[1] if found else title


def _out_of(roster: Roster, index: int) -> float | None:
    said = ""
    if found := BLACKBOARD_TITLE.fullmatch(roster.titles[index]):
        said = found[2]
    elif (row := _points_possible(roster)) is not None:
        said = roster.table.cell(row, index)
    elif index + 1 == _moodle_maximum(roster):
        said = _cells(roster, index + 1)[0]
    # Canvas writes a thousand as 1,000.00.
    said = re.sub(r"[.,](?=\d{3}[.,])", "", said)
    return _number(said) if re.fullmatch(NUMBER, said) else None


def _points_possible(roster: Roster) -> int | None:
    above = range((roster.heading or 0) + 1, roster.students[0].rows[0])
    return next((row for row in above if is_points_possible(roster.table, row)), None)


def _moodle_maximum(roster: Roster) -> int | None:
    """Where a grading worksheet has "Maximum grade", which follows "Grade" in every language."""
    if not roster.is_moodle_worksheet:
        return None
    for index in reversed(range(2, roster.table.width)):
        cells = set(_cells(roster, index))
        is_titled = words(roster.titles[index]) == ["maximum", "grade"]
        if is_titled or (len(cells) == 1 and re.fullmatch(r"\d+[.,]\d\d", cells.pop())):
            return index
    return None


def _cells(roster: Roster, index: int) -> list[str]:
    return [roster.table.cell(row, index) for student in roster.students for row in student.rows]


def _number(text: str) -> float:
    return float(text.replace(",", "."))
