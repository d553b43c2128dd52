"""Tells whose a submission is from its name. It is certain, or it only offers some students."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from anyascii import anyascii

from tools.lab.downloads import ARCHIVE_END, Site, Upload
from tools.lab.roster import Roster, Student, words

MAX_OFFERS = 3
ALIKE = 0.7  # From difflib's 0 to 1.
# Beside a student's name, these do not make it another person's. Each may end in a number.
USUAL_WORDS = """
    assignment attempt code copy file files final fixed hand handin homework hw in lab late latest
    main master new old project report resubmission solution src submission task v version work
"""


@dataclass(frozen=True)
class Match:
    student: Student | None = None
    offers: tuple[Student, ...] = ()


class Matcher:
    def __init__(self, roster: Roster, uploads: Sequence[Upload], lab_name: str) -> None:
        self._roster, self._students = roster, roster.students
        self._names = {student: Counter(words(student.name)) for student in self._students}
        self._ids = {student: _ids(student) for student in self._students}
        self._joined = {student: _joined(student.name) for student in self._students}
        self._spellings = {student: _spellings(student) for student in self._students}
        self._sites = _sites_of(roster)
        self._name_words = {word for name in self._names.values() for word in name}
        # A word that most of the class has used is the assignment's.
        used = Counter(word for upload in uploads for word in set(_words_of(upload)))
        shared = {word for word, count in used.items() if count > max(2, len(uploads) / 2)}
        self._usual = {*USUAL_WORDS.split(), *words(lab_name), *shared} - self._name_words

    def match(self, upload: Upload) -> Match:
        said = _words_of(upload)
        owners = self._with_account(upload)
        fitting = self._fitting(said)
        if upload.site in (Site.CANVAS, Site.MOODLE):
            # The number may be a group's, or of another kind than those in the list.
            agreeing = [one for one in owners if _agrees(one, upload.person)]
            if len(agreeing) == 1 and (not fitting or agreeing[0] in fitting):
                return Match(agreeing[0])
        elif len(owners) == 1:
            return Match(owners[0])

        # If the roster has the site's accounts, one that it lacks may be a namesake's.
        if len(fitting) == 1 and upload.site not in self._sites:
            ((student, explained),) = fitting.items()
            if self._is_certain(student, said, explained):
                return Match(student)
        in_whole_name = self._fitting(_plain(words(upload.name)))
        offers = dict.fromkeys([*fitting, *owners, *in_whole_name, *self._alike(said)])
        return Match(offers=tuple(offers)[: max(MAX_OFFERS, len(fitting))])

    def named(self, typed: str) -> list[Student]:
        """Those whom a teacher can mean by a label, a name or an ID."""
        said = _plain(words(typed))
        return [one for one in self._students if _plain(words(one.label)) == said] or [
            one
            for one in self._students
            if self._names[one] == Counter(said) or said in self._ids[one]
        ]

    def _with_account(self, upload: Upload) -> list[Student]:
        if upload.site is Site.NONE:
            return []
        account = upload.account.casefold()

        def accounts(student: Student) -> list[str]:
            if upload.site is Site.GITHUB and Site.GITHUB in self._sites:
                return [student.github.removeprefix("@")]
            if upload.site is Site.MOODLE:  # Only a grading worksheet has its numbers.
                participant = self._roster.table.cell(student.rows[0], 0)
                return re.findall(r"\d+$", participant) if Site.MOODLE in self._sites else []
            return list(student.ids)

        return [one for one in self._students if account in map(str.casefold, accounts(one))]

    def _fitting(self, said: list[str]) -> dict[Student, Counter[str]]:
        """Each student whose name or ID is there, and the words that this accounts for."""
        found, counted = {}, Counter(said)
        for student in self._students:
            explained = Counter(self._joined[student] & counted.keys())
            if self._names[student] <= counted:
                explained |= self._names[student]
            for each in self._ids[student]:
                # A small number is more often that of a lab, a version or a copy.
                is_small = re.fullmatch(r"\d{1,3}", "".join(each))
                if each == said if is_small else _has_run(said, each):
                    explained |= Counter(each)
            if explained:
                found[student] = explained
        # Ann Lee Chan's is not Ann Lee's too.
        return {one: own for one, own in found.items() if not any(own < x for x in found.values())}

    def _is_certain(self, student: Student, said: list[str], explained: Counter[str]) -> bool:
        table = self._roster.table
        own = {word for row in student.rows for word in words(" ".join(table.rows[row]))}
        rest = [word for word in Counter(said) - explained if not self._is_usual(word)]
        # A word of their own row, such as a middle name, but not a name that they have used up.
        rest = [word for word in rest if word not in own or word in explained]
        if any(map(_is_distinctive, explained)):
            # An ID may be mistyped, or be the course's number, beside a name that is misspelt.
            is_like_another = self._alike(rest)[:1] not in ([], [student])
            return not self._name_words.intersection(rest) and not is_like_another
        # Ann.zip is not certain to be from ann@example.edu while the class has another Ann.
        is_whole_name = bool(self._names[student]) and self._names[student] <= explained
        others = (name for one, name in self._names.items() if one != student)
        return not rest and (is_whole_name or not any(explained <= name for name in others))

    def _is_usual(self, word: str) -> bool:
        return word.isdigit() or word in self._usual or word.rstrip("0123456789") in self._usual

    def _alike(self, said: list[str]) -> list[Student]:
        """The nearest first, whatever the accents and the script."""
        typed = [_ascii(word) for word in said if not self._is_usual(word)]
        scores = {}
        for student, (parts, wholes) in self._spellings.items():
            shared = len(parts.intersection(typed)) / max(1, len(parts))
            nearest = max((_likeness("".join(typed), whole) for whole in wholes), default=0.0)
            if shared >= 0.5 or nearest >= ALIKE:
                scores[student] = shared + nearest
        return sorted(scores, key=lambda student: -scores[student])


def _sites_of(roster: Roster) -> set[Site]:
    """Those whose accounts it lists."""
    titles = {" ".join(words(title)) for title in roster.titles}
    lists = {
        Site.CANVAS: {"id", "section"} <= titles and bool({"sis login id", "sis user id"} & titles),
        Site.MOODLE: roster.is_moodle_worksheet,
        Site.BLACKBOARD: "username" in titles,
        Site.GITHUB: any(student.github for student in roster.students),
    }
    return {site for site, is_listed in lists.items() if is_listed}


def _words_of(upload: Upload) -> list[str]:
    if upload.site is not Site.NONE:
        return _plain(words(upload.person or upload.account))
    name = ARCHIVE_END.sub("", upload.name)
    if name == upload.name and upload.path.is_file():
        name = upload.path.stem
    return _plain(words(re.sub(r"\s*\(\d{1,2}\)$", "", name)))  # A browser numbers a second copy.


def _plain(said: list[str]) -> list[str]:
    """A spreadsheet drops the zeros at the start of a number."""
    return [word.lstrip("0") or "0" if word.isdigit() else word for word in said]


def _ids(student: Student) -> list[list[str]]:
    spelt = {*student.ids, *(each.partition("@")[0] for each in student.ids)}
    return [_plain(words(each)) for each in spelt if words(each)]


def _joined(name: str) -> set[str]:
    """annlee and leeann."""
    parts = words(name)
    return {"".join(parts[at:] + parts[:at]) for at in range(len(parts))}


def _spellings(student: Student) -> tuple[set[str], set[str]]:
    """In ASCII: the words of the name, and each whole name or ID."""
    wholes = {*_joined(student.name), *(each.partition("@")[0] for each in student.ids)}
    return set(map(_ascii, words(student.name))), set(map(_ascii, wholes))


def _agrees(student: Student, person: str) -> bool:
    """Whether a site's name for someone can be this student's. A blind assignment has no names."""
    if not student.name or not person:
        return True
    names = map(_ascii, _joined(student.name))
    return any(_likeness(_ascii(person), name) >= ALIKE for name in names)


def _is_distinctive(word: str) -> bool:
    """An ID such as 40123 or alee7, which is not there by chance as a year or a word may be."""
    has_digit = any(map(str.isdigit, word))
    return has_digit and len(word) >= 4 and not re.fullmatch(r"(19|20)\d\d", word)


def _has_run(said: list[str], run: list[str]) -> bool:
    return f" {' '.join(run)} " in f" {' '.join(said)} "


def _ascii(text: str) -> str:
    return "".join(words(anyascii(text)))


def _likeness(one: str, other: str) -> float:
    matcher = difflib.SequenceMatcher(None, one, other)
    return matcher.ratio() if one and matcher.quick_ratio() >= ALIKE else 0.0
