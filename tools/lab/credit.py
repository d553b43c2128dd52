"""Decides which submission counts for each student, and asks the teacher if it is unclear."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.lab import table as tables
from tools.lab.downloads import Site, Upload
from tools.lab.matching import Matcher
from tools.lab.roster import Roster, Student, words
from tools.lab.spreadsheet import as_text, csv_file, replace_file
from tools.setup.errors import UsageError

QUESTIONS = "matches.csv"
HEADING = ["submission", "student", "could be", "why it is listed"]
NOBODY = "nobody"
# Files that were copied or unpacked together have times that differ by less, in any order.
DISTINCT_SECONDS = 60


@dataclass
class Credit:
    upload: Upload
    students: list[Student] = field(default_factory=list)  # Several, if the teacher names a team.
    is_set_aside: bool = False  # It does not count, and is not graded.
    note: str = ""
    doubt: str = ""  # What the teacher must settle before it counts.
    offers: Sequence[Student] = ()

    @property
    def counts(self) -> bool:
        return not self.is_set_aside and not self.doubt


def decide(
    uploads: Sequence[Upload],
    digests: Mapping[str, str],
    roster: Roster | None,
    lab_name: str,
    folder: Path,
) -> list[Credit]:
    """`digests` has each upload that holds the lab's work. `folder` has the teacher's answers."""
    answers = _answers(folder / QUESTIONS) if roster else {}
    credits = [Credit(upload) for upload in uploads]
    if roster:
        matcher = Matcher(roster, uploads, lab_name)
        for credit in credits:
            _find_students(credit, matcher, answers.get(_key(credit.upload.name), []), folder)

    by_owner: dict[object, list[Credit]] = {}
    for credit in credits:
        upload = credit.upload
        owners: Sequence[object] = credit.students
        # With no roster to confirm it, hw_1_4001_a.zip may only look like a name from Canvas.
        if not roster and upload.site in (Site.MOODLE, Site.BLACKBOARD):
            owners = [(upload.site, upload.person, upload.account)]
        for owner in owners:
            by_owner.setdefault(owner, []).append(credit)
    for several in by_owner.values():
        several = [credit for credit in several if not credit.is_set_aside]
        if len(several) > 1:
            _choose(several, digests, answers.keys())
    served = {one for credit in credits if not credit.is_set_aside for one in credit.students}
    for credit in credits:
        if not served.issuperset(credit.students):
            credit.is_set_aside, credit.note = False, ""
            credit.doubt = "one of this team has a later submission, and the others have none"
    return credits


def ask(credits: Sequence[Credit], folder: Path) -> None:
    """Lists what is in doubt. Every answer that the teacher has written stays."""
    path = folder / QUESTIONS
    rows = [row for row in _rows(path) if row[1].strip()]
    answered = {_key(row[0]) for row in rows}
    for credit in credits:
        if credit.doubt and _key(credit.upload.name) not in answered:
            offers = " or ".join(student.label for student in credit.offers)
            rows.append([as_text(credit.upload.name), "", as_text(offers), as_text(credit.doubt)])
    if rows or path.exists():
        replace_file(path, csv_file([HEADING, *rows]))


def _rows(path: Path) -> list[list[str]]:
    if not path.exists():
        return []
    table = tables.read(path)[0]
    first, *rows = (row + [""] * (len(HEADING) - len(row)) for row in table.rows)
    if [title.strip().lower() for title in first[:2]] != HEADING[:2]:
        raise UsageError(f"{path} must start with the columns submission and student")
    return rows


def _key(name: str) -> str:
    """The same before and after a spreadsheet has saved it, with or without our ' at its start."""
    return as_text(name).removeprefix("'")


def _answers(path: Path) -> dict[str, list[str]]:
    answers: dict[str, list[str]] = {}
    for submission, student, *_ in _rows(path):
        if student.strip():
            answers.setdefault(_key(submission), []).append(student)
    return answers


def _find_students(credit: Credit, matcher: Matcher, answers: list[str], folder: Path) -> None:
    if not answers:
        match = matcher.match(credit.upload)
        credit.students, credit.offers = [match.student] if match.student else [], match.offers
        credit.doubt = "" if match.student else "its name does not say for certain whose it is"
    elif [NOBODY] in map(words, answers):
        credit.is_set_aside, credit.note = True, f"does not count, as {QUESTIONS} says"
    else:
        for answer in answers:
            if len(named := matcher.named(answer)) != 1:
                fits = " and ".join(student.label for student in named) or "no student"
                raise UsageError(
                    f"in {folder / QUESTIONS}, {answer!r} fits {fits}; "
                    f"write a name or an ID as the roster has it, or {NOBODY}"
                )
            credit.students += [student for student in named if student not in credit.students]


def _choose(several: list[Credit], digests: Mapping[str, str], answered: Collection[str]) -> None:
    """A report or a damaged archive does not take the place of work that can be graded."""
    works = [credit for credit in several if credit.upload.name in digests]
    latest, how = _latest(works or several)
    if len({digests.get(credit.upload.name) for credit in latest}) == 1:
        latest = latest[-1:]
    named = [credit for credit in latest if _key(credit.upload.name) in answered]
    latest = named or latest

    for credit in several:
        if credit not in latest:
            is_work = credit in works or not works
            why = f"the latest {how} is" if is_work else "it does not hold this lab, unlike"
            credit.is_set_aside = True
            credit.note = f"does not count: {why} {_names(latest)}"
        elif len(latest) > 1:
            credit.doubt = f"it is not clear which is the latest of {_names(latest)}"
            credit.offers = credit.students
        else:
            others = [other for other in several if other is not credit]
            credit.note = f"counts in place of {_names(others)}"


def _latest(credits: list[Credit]) -> tuple[list[Credit], str]:
    """All that may be the latest, and what says so."""
    uploads = [credit.upload for credit in credits]
    if len({upload.site for upload in uploads}) > 1:
        return credits, "submission"  # A download's files have the time of the download.
    if uploads[0].order is not None:
        last = max(upload.order or 0 for upload in uploads)
        return [one for one in credits if one.upload.order == last], f"on {uploads[0].site.value}"

    times = {upload.name: upload.changed_at() for upload in uploads}
    recent = max(times.values()) - DISTINCT_SECONDS
    credits = [credit for credit in credits if times[credit.upload.name] > recent]
    copies = [_copy_number(credit.upload.name) for credit in credits]
    if len(credits) > 1 and len({name for name, _ in copies}) == 1:
        return [credits[copies.index(max(copies))]], "by its number"
    return credits, "by the time of its files"


def _copy_number(name: str) -> tuple[str, int]:
    """A browser saves a second lab.zip as lab (1).zip."""
    found = re.search(r" ?\((\d{1,2})\)", name)
    return (name.replace(found[0], ""), int(found[1])) if found else (name, 0)


def _names(credits: Sequence[Credit]) -> str:
    return ", ".join(credit.upload.name for credit in credits)
