"""The folder that ./ladder lab grade writes: marks, feedback, and what a resumed run needs."""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tools.lab import report
from tools.lab.catalog import Lab
from tools.lab.marks import Scheme
from tools.setup.errors import UsageError
from tools.setup.terminal import inert

FORMAT = 1
STATE = "grading.json"


@dataclass(frozen=True)
class Result:
    reason: str
    feedback: str = ""
    # The numbers of the checkpoints that passed. None where no mark can be given.
    passed: list[int] | None = field(default_factory=list)
    key: str = ""  # A digest of all that it depends on. Without one it is not used again.


NOT_GRADED = Result("not graded yet; run the same command again", passed=None)
NOTHING = Result("nothing was handed in")


@dataclass(frozen=True)
class Row:
    name: str
    student: str = ""
    note: str = ""
    is_handed_in: bool = True


def stored(folder: Path, lab: Lab) -> dict[str, Result]:
    """What an earlier run left. Refuses a folder that holds anything else."""
    if not (folder / STATE).exists():
        if folder.exists() and any(path.name != "lock" for path in folder.iterdir()):
            raise UsageError(f"{folder} holds other files; give --out a new or empty folder")
        return {}
    try:
        state = json.loads((folder / STATE).read_text())
        if state["format"] != FORMAT:
            raise UsageError(f"{folder} is from a later version; give --out a new folder")
        if state["lab"] != lab.name:
            raise UsageError(f"{folder} has the marks of {state['lab']}; give --out a new folder")
        return {name: Result(**result) for name, result in state["results"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{folder / STATE} is damaged; give --out a new folder") from None


@dataclass
class Markbook:
    folder: Path
    lab: Lab
    scheme: Scheme
    rows: Sequence[Row]
    results: dict[str, Result]

    def total(self, result: Result) -> str:
        marks = self._marks(result)
        return "" if result.passed is None else str(sum(map(int, marks)))

    def save(self) -> None:
        """Each file is whole at every moment, so a run may be stopped at any."""
        results = {name: asdict(result) for name, result in self.results.items()}
        state = {"format": FORMAT, "lab": self.lab.name, "results": results}
        _replace(self.folder / STATE, json.dumps(state, indent=1))
        _replace(self.folder / "marks.csv", self._table())
        self._save_feedback({_file_name(name): each for name, each in self.results.items()})

    def _marks(self, result: Result) -> list[str]:
        return [
            "" if result.passed is None else str(most * (point.number in result.passed))
            for point, most in self.scheme.weights.items()
        ]

    def _table(self) -> str:
        text = io.StringIO()
        text.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
        table = csv.writer(text)
        headings = map(report.heading, self.scheme.weights)
        table.writerow(["submission", "lab", "total", *headings, "reason", "student"])
        for row in self.rows:
            result = self.results.get(row.name, NOT_GRADED) if row.is_handed_in else NOTHING
            reason = "; ".join(filter(None, (result.reason, row.note)))
            marks = [self.total(result), *self._marks(result)]
            words = [_as_text(reason), _as_text(row.student)]
            table.writerow([_as_text(row.name), self.lab.name, *marks, *words])
        return text.getvalue()

    def _save_feedback(self, by_file: Mapping[str, Result]) -> None:
        (folder := self.folder / "feedback").mkdir(exist_ok=True)
        for path in folder.glob("*.txt"):
            if path.name not in by_file:
                path.unlink()
        most = sum(self.scheme.weights.values())
        for name, result in by_file.items():
            mark = "no mark" if result.passed is None else f"{self.total(result)} of {most} marks"
            body = inert(result.feedback or result.reason)
            _replace(folder / name, f"{self.lab.name}: {mark}\n\n{body}\n")


def _as_text(cell: str) -> str:
    """A spreadsheet would run =A1 as a formula, and turn 007 or 1-2 into a number or a date."""
    cell = inert(" ".join(cell.split()))
    return f"'{cell}" if re.fullmatch(r"[-=+@].*|\d[-\d./:, eE]*", cell) else cell


def _file_name(submission: str) -> str:
    if len(raw := os.fsencode(submission)) > 200:
        submission = f"{submission[:40]} {hashlib.sha256(raw).hexdigest()[:8]}"
    return f"{submission}.txt"


def _replace(path: Path, text: str) -> None:
    content = text.encode()
    if not path.exists() or path.read_bytes() != content:
        (new := path.with_name(f".{path.name}.new")).write_bytes(content)
        new.replace(path)
