"""Finds the students in a class list or a gradebook: its heading, and what names them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tools.lab import table as tables
from tools.lab.table import Table
from tools.setup.errors import UsageError

MAX_STUDENTS = 5000
MAX_ROWS_ABOVE = 20  # Above the heading.

# A title is known if all its words are in these lists. Otherwise the cells under it decide.
NAME_WORDS = """
    name names surname forename firstname lastname fullname student first last given family
    vorname nachname familienname nom prénom nombre apellido apellidos alumno estudiante nome
    cognome sobrenome naam voornaam achternaam imię nazwisko jméno příjmení namn navn nimi soyad
    прізвище піб студент фамилия фио имя ім 姓名 氏名 名前 이름 성명 नाम الاسم שם
"""
ID_WORDS = """
    id sid uid netid userid studentid identifier number login username email mail matrikelnummer
    matricule matrícula correo courriel логін логин 学号 学籍番号 학번
"""
OTHER_WORDS = """
    full user sis e s of address github roster no vollständiger adresse complet completo я
"""
TOTALS = ("total", "totals", "average", "mean", "median", "sum", "count")


@dataclass(frozen=True)
class Student:
    label: str  # As the teacher is shown them. No two have the same.
    name: str
    ids: tuple[str, ...]  # Numbers, logins and email addresses.
    github: str
    rows: tuple[int, ...]  # More than one if they are listed in several sections.


@dataclass(frozen=True)
class Roster:
    table: Table
    heading: int | None  # Its row.
    students: list[Student]
    columns: list[int]  # Those that name a student.

    @property
    def titles(self) -> list[str]:
        return _titles(self.table, self.heading)

    @property
    def is_moodle_worksheet(self) -> bool:
        return _are_numbered([self.table.cell(one.rows[0], 0) for one in self.students])


def words(text: str) -> list[str]:
    """In any script. Marks belong to their word, since Devanagari writes its vowels with them."""
    text = unicodedata.normalize("NFKC", text).casefold()
    shown = (c for c in text if unicodedata.category(c) != "Cf")
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in shown).split()


def read(path: Path, match: str | None = None) -> Roster:
    """`match` has the titles of the columns that name a student, with commas between them."""
    wanted = [title.strip() for title in match.split(",")] if match else []
    sheets = [(table, _titled_row(table, wanted)) for table in tables.read(path)]
    table, heading = next((sheet for sheet in sheets if sheet[1] is not None), sheets[0])
    rows = [row for row in range(len(table.rows)) if table.filled(row)]
    if heading is None:
        rows = _without_title(table, rows)
        heading = rows[0] if _differs_in_kind(table, rows) else None
    if heading is not None:
        titles = _titles(table, heading)
        rows = [row for row in rows if row > heading and _titles(table, row) != titles]
    rows = [row for row in rows if not _is_remark(table, row)]
    if not 0 < len(rows) <= MAX_STUDENTS:
        raise UsageError(f"{path} must list from 1 to {MAX_STUDENTS:,} students")

    names, ids = _columns(table, heading, rows, wanted)
    students = _students(table, heading, rows, names, ids)
    if not students:
        raise UsageError(f"no column of {path} names the students; choose some with --match")
    return Roster(table, heading, students, sorted([*names, *ids]))


def is_points_possible(table: Table, row: int) -> bool:
    """Canvas puts such a row under the heading, in English whatever the course's language."""
    return any("points possible" in " ".join(words(cell)) for cell in table.rows[row])


def _titles(table: Table, row: int | None) -> list[str]:
    return ["" if row is None else table.cell(row, column) for column in range(table.width)]


def _kind_of_title(title: str) -> str:
    """Is "name", "id" or empty."""
    said = set(words(title))
    if not said <= {*NAME_WORDS.split(), *ID_WORDS.split(), *OTHER_WORDS.split()}:
        return ""
    if said & {*ID_WORDS.split(), "github"} or said in ({"user", "name"}, {"student", "no"}):
        return "id"
    return "name" if said & set(NAME_WORDS.split()) else ""


def _titled_row(table: Table, wanted: Sequence[str]) -> int | None:
    """The row with the most titles that we know, or that the teacher has named."""
    named = [words(title) for title in wanted]

    def known(row: int) -> int:
        cells = [cell for cell in _titles(table, row) if cell != "Sid"]  # That is a student.
        return sum(words(cell) in named or bool(_kind_of_title(cell)) for cell in cells)

    rows = [row for row in range(len(table.rows)) if table.filled(row)][: MAX_ROWS_ABOVE + 1]
    best = max(rows, key=lambda row: (known(row), len(table.filled(row))))
    return best if known(best) else None


def _without_title(table: Table, rows: list[int]) -> list[int]:
    """A title has one cell. So may a student, but not before a heading or with a number in it."""
    wide = next((at for at, row in enumerate(rows) if len(table.filled(row)) > 1), 0)
    return rows[wide:] if _differs_in_kind(table, rows[wide:]) else rows


def _differs_in_kind(table: Table, rows: list[int]) -> bool:
    """Whether the first row has a word in a column where the others have numbers or addresses."""
    first, *rest = rows
    for column in table.filled(first):
        below = [cell for row in rest if (cell := table.cell(row, column))]
        is_word = not re.search(r"[\d@]", table.cell(first, column))
        are_ids = _kind_of_cells(below) == "id" or all(map(str.isdigit, below))
        if below and is_word and are_ids:
            return not any("@" in cell or cell.isdigit() for cell in _titles(table, first))
    return False


def _is_remark(table: Table, row: int) -> bool:
    first, *others = (table.cell(row, column) for column in table.filled(row))
    is_sentence = len(first.split()) > 2 and bool(re.search(r"[\d:]", first))
    is_alone = not others and table.width > 1
    is_total = " ".join(words(first)) in TOTALS
    return is_total or is_points_possible(table, row) or (is_alone and is_sentence)


def _are_numbered(cells: list[str]) -> bool:
    """Whether each is the same word and a number, as "Participant 71" is in any language."""
    forms = {re.sub(r"\d+$", "#", cell) for cell in cells}
    is_unique = len(set(cells)) == len(cells)
    return is_unique and len(forms) == 1 and bool(re.fullmatch(r"[^\d,]{4,}#", forms.pop()))


def _kind_of_cells(cells: list[str]) -> str:
    """Is "name", "id" or empty. Rows' own numbers and students' marks are too short to be IDs."""
    cells = [cell for cell in cells if cell]
    if len(set(cells)) * 2 <= len(cells):
        return ""
    if _are_numbered(cells) or all(re.fullmatch(r"\S+@\S+|(?=.*\d)\w{4,}", cell) for cell in cells):
        return "id"
    in_words = sum(bool(words(cell)) and not re.search(r"[\d@]", cell) for cell in cells)
    return "name" if in_words * 2 > len(cells) else ""


def _columns(
    table: Table, heading: int | None, rows: list[int], wanted: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Those with parts of the name, and those with IDs."""
    titles = _titles(table, heading)
    cells = [[table.cell(row, column) for row in rows] for column in range(table.width)]
    by_title = [_kind_of_title(title) for title in titles]
    by_cells = [_kind_of_cells(column) for column in cells]
    ids = [at for at, kind in enumerate(by_title) if kind == "id"]
    ids = ids or [at for at, kind in enumerate(by_cells) if kind == "id" and not by_title[at]]
    names = [at for at, kind in enumerate(by_title) if kind == "name"]
    if len(list(filter(None, titles))) == 1 and names:
        # Under one title, "Lee, Ann" without quotation marks is still one name.
        names += [at for at in range(names[0] + 1, table.width) if by_cells[at] == "name"][:1]
    if not names:
        untitled = ["" if by_title[at] else kind for at, kind in enumerate(by_cells)]
        names = _untitled_names(cells, untitled)

    first = [cell for cell in cells[0] if cell]
    are_logins = len(set(first)) == len(rows) and all(re.fullmatch(r"[^\W\d]\S*", x) for x in first)
    if are_logins and not by_title[0] and 0 not in (*names, *ids):
        ids = [0, *ids]

    chosen = [_column_titled(table, titles, title) for title in wanted]
    chosen_names = [at for at in chosen if (by_title[at] or _kind_of_choice(cells[at])) == "name"]
    ids = [at for at in chosen if at not in chosen_names] or ids
    return chosen_names or _without_repeats(names, cells), ids


def _kind_of_choice(cells: list[str]) -> str:
    """A column that the teacher has chosen is one or the other, however its cells repeat."""
    return "id" if _kind_of_cells(sorted(set(cells))) != "name" else "name"


def _column_titled(table: Table, titles: list[str], wanted: str) -> int:
    for column, title in enumerate(titles):
        if title and words(title) == words(wanted):
            return column
    listed = ", ".join(filter(None, titles)) or "no heading"
    raise UsageError(f"{table.path} has no column {wanted!r}; it has {listed}")


def _untitled_names(cells: list[list[str]], kinds: list[str]) -> list[int]:
    """The first column of words, and the next one too if the first has only half of each name."""
    if "name" not in kinds:
        return []
    first = kinds.index("name")
    is_half = sum(" " in cell for cell in cells[first]) * 2 < len(cells[first])
    return [first, first + 1] if is_half and kinds[first + 1 : first + 2] == ["name"] else [first]


def _without_repeats(names: list[int], cells: list[list[str]]) -> list[int]:
    """A list may have a full name and its parts too."""

    def is_part(part: int, whole: int) -> bool:
        pairs = [(words(a), words(b)) for a, b in zip(cells[part], cells[whole], strict=True)]
        return sum(len(b) > 1 and set(a) <= set(b) for a, b in pairs) * 2 > len(pairs)

    kept = list(names)
    for column in reversed(names):
        if any(is_part(column, other) for other in kept if other != column):
            kept.remove(column)
    return kept


def _students(
    table: Table, heading: int | None, rows: list[int], names: list[int], ids: list[int]
) -> list[Student]:
    titles = [set(words(title)) for title in _titles(table, heading)]
    github = [at for at, title in enumerate(titles) if "github" in title and "id" not in title]
    found: dict[object, Student] = {}
    for row in rows:
        name = " ".join(cell for at in names if (cell := table.cell(row, at)))
        # A spreadsheet may have written the ID 4001 as 4001.0.
        cells = (re.sub(r"^(\d+)[.,]0+$", r"\1", table.cell(row, at)) for at in ids)
        own = tuple(filter(words, cells))
        if not words(name) and not own:
            continue  # Such as the row in which Canvas says how marks are posted.
        account = table.cell(row, github[0]) if github else ""
        key = (name, own) if own else row
        earlier = found[key].rows if key in found else ()
        found[key] = Student(name or own[0], name, own, account, (*earlier, row))

    students = list(found.values())
    for _ in range(2):  # First by their IDs, and then by their rows.
        counts = Counter(tuple(words(student.label)) for student in students)
        for at, student in enumerate(students):
            if counts[tuple(words(student.label))] > 1:
                has_new_id = student.ids and student.ids[0] not in student.label
                mark = student.ids[0] if has_new_id else f"row {student.rows[0] + 1}"
                students[at] = replace(student, label=f"{student.label} ({mark})")
    return students
