"""The folder that ./ladder lab grade writes: marks, feedback, and what a resumed run needs."""

import csv
import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tools.lab import marks, report
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.marks import Scheme
from tools.lab.spreadsheet import as_text, csv_file, replace_file
from tools.setup.errors import UsageError
from tools.setup.terminal import inert

FORMAT = 2
STATE = "grading.json"
TABLE = "marks.csv"
EARLIER = "earlier"
ORAL = "oral"
LOCK = "lock"
LEVELS_IN_FORMAT_1 = 8  # Of own-server.


@dataclass(frozen=True)
class Result:
    reason: str
    feedback: str = ""
    # The numbers of the checkpoints that passed. None where no mark can be given.
    passed: list[int] | None = field(default_factory=list)
    passed_cases: list[str] = field(default_factory=list)  # Of those with marks of their own.
    checked: list[int] = field(default_factory=list)  # Empty if nothing was run.
    sandbox: str = ""  # "bubblewrap", "none", or "not recorded" in format 1.
    # Digests of the student's files, and of all else that the mark needs. Format 1 has neither.
    work: str = ""
    checks: str = ""
    is_kept: bool = False  # From a version whose lab folders this one cannot check.
    questions: str = ""  # For an oral exam, with their answers. For the teacher only.


NOT_GRADED = Result("not graded yet; run the same command again", passed=None)
NOTHING = Result("nothing was handed in")


@dataclass(frozen=True)
class Row:
    name: str
    student: str = ""
    note: str = ""
    fixed: Result | None = None  # If there is nothing to grade.


@dataclass(frozen=True)
class Stored:
    results: dict[str, Result]
    checkpoints: int  # So many of the lab's count by default: those that it had at the first run.
    saved_at: float = 0


def stored(folder: Path, lab: Lab) -> Stored:
    """What an earlier run left. Refuses a folder that holds anything else."""
    if not (path := folder / STATE).exists():
        if folder.exists() and any(each.name != LOCK for each in folder.iterdir()):
            raise UsageError(f"{folder} holds other files; give --out a new or empty folder")
        return Stored({}, len(lab.checkpoints))
    try:
        state = json.loads(path.read_bytes())
        if state["format"] not in (1, FORMAT):
            raise UsageError(f"{folder} is from a later version; give --out a new folder")
        if state["lab"] != lab.name:
            raise UsageError(f"{folder} has the marks of {state['lab']}; give --out a new folder")
        if state["format"] == 1:
            state = _from_format_1(state, lab)
        results = {name: Result(**result) for name, result in state["results"].items()}
        return Stored(
            results, min(state["checkpoints"], len(lab.checkpoints)), path.stat().st_mtime
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged; give --out a new folder") from None


def _from_format_1(state: dict[str, Any], lab: Lab) -> dict[str, Any]:
    for result in state["results"].values():
        if result.pop("key"):
            run = re.findall(r"(?m)^(?:passed|FAILED)  (\d+)\. ", result["feedback"])
            result.update(checked=list(map(int, run)), sandbox="not recorded")
    return state | {"checkpoints": LEVELS_IN_FORMAT_1 if lab.is_own else len(lab.checkpoints)}


def set_aside(folder: Path) -> Path:
    """Copies all of it to earlier/N, which is then a marks folder itself."""
    copy = folder / EARLIER / str(_copies(folder) + 1)
    shutil.rmtree(partial := folder / EARLIER / ".new", ignore_errors=True)
    ours = {EARLIER, LOCK}
    shutil.copytree(folder, partial, True, lambda at, _: ours if Path(at) == folder else ())
    return partial.rename(copy)


def _copies(folder: Path) -> int:
    names = (path.name for path in (folder / EARLIER).glob("*"))
    return max((int(name) for name in names if name.isdecimal()), default=0)


def earlier_totals(folder: Path) -> dict[str, str]:
    """Each submission's total when it was last set aside with one, by its name in the table."""
    totals: dict[str, str] = {}
    for number in range(1, _copies(folder) + 1):
        if (path := folder / EARLIER / str(number) / TABLE).exists():
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                rows = [row for row in csv.DictReader(file) if row.get("total")]
            totals |= {row.get("submission", ""): row["total"] for row in rows}
    return totals


@dataclass
class Markbook:
    folder: Path
    lab: Lab
    scheme: Scheme
    checkpoints: int  # As in Stored.
    rows: Sequence[Row]
    results: dict[str, Result]
    earlier: Mapping[str, str] = field(default_factory=dict)  # From earlier_totals().
    flags: Mapping[str, Sequence[str]] = field(default_factory=dict)  # For the teacher only.

    def total(self, result: Result) -> float | None:
        if result.passed is None:
            return None
        return marks.total(self._mark(result, point) for point in self.scheme.weights)

    def shown(self, result: Result) -> str:
        return "" if (total := self.total(result)) is None else marks.shown(total)

    def was(self, name: str) -> str:
        """Its total before it was graded again, if that was another."""
        before = self.earlier.get(as_text(name), "")
        return before if name in self.results and before != self.shown(self.results[name]) else ""

    def save(self) -> None:
        results = {name: asdict(result) for name, result in self.results.items()}
        state = {"format": FORMAT, "lab": self.lab.name, "checkpoints": self.checkpoints}
        replace_file(
            self.folder / STATE, json.dumps(state | {"results": results}, indent=1).encode()
        )
        headings = map(report.heading, self.scheme.weights)
        titles = ["submission", "lab", "total", *headings, "reason", "student", "sandbox", "flags"]
        replace_file(self.folder / TABLE, csv_file([titles, *map(self._cells, self.rows)]))
        by_file = {_file_name(name): each for name, each in self.results.items()}
        self._save_feedback(by_file)
        self._save_questions({name: each for name, each in by_file.items() if each.questions})

    def _mark(self, result: Result, point: Checkpoint) -> float:
        is_case = point not in self.lab.checkpoints
        has = (
            point.title in result.passed_cases if is_case else point.number in (result.passed or ())
        )
        return self.scheme.weights[point] if has else 0

    def _cells(self, row: Row) -> list[str]:
        result = row.fixed or self.results.get(row.name, NOT_GRADED)
        parts = [
            "" if result.passed is None else marks.shown(self._mark(result, point))
            for point in self.scheme.weights
        ]
        notes = [result.reason, row.note]
        if result.is_kept:
            notes.append("marked by an earlier version, since this one cannot check the folder")
        if before := self.was(row.name):
            notes.append(f"it had {before} before it was graded again")
        flags = "; ".join(self.flags.get(row.name, ()))
        words = ["; ".join(filter(None, notes)), row.student, result.sandbox, flags]
        return [as_text(row.name), self.lab.name, self.shown(result), *parts, *map(as_text, words)]

    def _save_feedback(self, by_file: Mapping[str, Result]) -> None:
        (folder := self.folder / "feedback").mkdir(exist_ok=True)
        for path in folder.glob("*.txt"):
            if path.name not in by_file:
                path.unlink()
        most = marks.shown(self.scheme.most)
        for name, result in by_file.items():
            mark = "no mark" if result.passed is None else f"{self.shown(result)} of {most} marks"
            body = inert(result.feedback or result.reason)
            replace_file(folder / name, f"{self.lab.name}: {mark}\n\n{body}\n".encode())

    def _save_questions(self, by_file: Mapping[str, Result]) -> None:
        folder = self.folder / ORAL
        for path in folder.glob("*.txt"):
            if path.name not in by_file:
                path.unlink()
        for name, result in by_file.items():
            folder.mkdir(exist_ok=True)
            title = "For the teacher. Below each question is what a recording of this server shows."
            replace_file(folder / name, f"{title}\n\n{inert(result.questions)}\n".encode())


def _file_name(submission: str) -> str:
    if len(raw := os.fsencode(submission)) > 200:
        submission = f"{submission[:40]} {hashlib.sha256(raw).hexdigest()[:8]}"
    return f"{submission}.txt"
