"""Marks one submission of a class, and knows whether a stored mark still stands."""

import hashlib
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tools.lab import grader, project, report, submission
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.downloads import Upload
from tools.lab.grader import Outcome
from tools.lab.markbook import Result
from tools.lab.sandbox import Sandbox
from tools.lab.submission import Submission
from tools.lab.workshop import Setup
from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

GRADER = ("tools/lab/*.py", "tools/levels/**/*.py", "tools/rig/**/*.py")


@dataclass(frozen=True)
class Seen:
    """An upload that holds the lab's work."""

    digest: str
    is_checkable: bool


def read(upload: Upload, lab: Lab) -> Submission:
    with upload.opened() as path:
        work = submission.read(path, lab.name)
    if work.manifest and work.manifest.lab != lab.name:
        return replace(
            work, problem=f"it is a folder of the lab {work.manifest.lab}, not {lab.name}"
        )
    return work


def look_at(upload: Upload, lab: Lab) -> Seen | None:
    try:
        work = read(upload, lab)
    except (LadderError, OSError):
        return Seen("", is_checkable=True)  # It may be work. To mark it will give the reason.
    is_checkable = not submission.why_not_checkable(work)
    return None if work.problem and is_checkable else Seen(_digest_of(work), is_checkable)


@dataclass(frozen=True)
class Marker:
    lab: Lab
    checkpoints: tuple[Checkpoint, ...]  # With the cases that have marks of their own.
    sandbox: Sandbox | None

    @cached_property
    def checks(self) -> str:
        """Changes with the tests, the grader, and the code that a submission is built against."""
        parts = [*self.lab.parts, *project.test_parts(self.lab)]
        files = {} if self.lab.is_own else project.sources(parts)
        for path in (path for pattern in GRADER for path in ROOT.glob(pattern)):
            files[str(path.relative_to(ROOT))] = path.read_bytes()
        visible = self.sandbox and self.sandbox.visible
        return _digest((sorted(files.items()), self.checkpoints, visible))

    def is_by_other_checks(self, result: Result) -> bool:
        return bool(result.checked) and result.checks != self.checks

    def still_stands(self, result: Result, seen: Seen) -> bool:
        return result.checks == self.checks and result.work == seen.digest

    def kept(self, result: Result, upload: Upload, seen: Seen, saved_at: float) -> Result | None:
        """An earlier version's mark, for the same work, where this version can give none."""
        is_same = result.work == seen.digest if result.work else upload.changed_at() <= saved_at
        # A hunt stops at its first failure.
        is_whole = bool(self.lab.bug and result.checked and not result.passed) or all(
            point in self.lab.checkpoints and point.number in result.checked
            for point in self.checkpoints
        )
        if seen.is_checkable or not is_same or not is_whole:
            return None
        return replace(result, work=seen.digest, checks=self.checks, is_kept=True)

    def mark(self, upload: Upload) -> Result:
        """No fault of the machine's or the grader's becomes a student's 0, or stops the class."""
        try:
            return self._mark(read(upload, self.lab))
        except (LadderError, OSError) as error:
            return Result(
                f"could not tell: {grader.without_private_paths(str(error))}", passed=None
            )
        except Exception as error:
            return Result(f"could not tell: the grader failed with {error!r}", passed=None)

    def _mark(self, work: Submission) -> Result:
        if reason := submission.why_not_checkable(work):
            return Result(f"could not tell: {reason}", passed=None)
        if work.problem:
            return Result(work.problem)
        whole = [point for point in self.checkpoints if point in self.lab.checkpoints]
        with tempfile.TemporaryDirectory(prefix="ladder-grade-") as room:
            # Patient, because the machine is busy with other submissions.
            setup = Setup(Path(room), slow=True, sandbox=self.sandbox)
            one = grader.Grader(self.lab, work.files, setup)
            outcomes = list(one.check_each(whole, go_on=True))
            passed = {name for outcome in outcomes for name in outcome.passed_tests}
            # A case may not have had its turn before its checkpoint failed.
            cases = [
                Outcome(case, (case.title,)) if case.title in passed else one.check_briefly(case)
                for case in self.checkpoints[len(whole) :]
            ]
            questions = one.own_server.questions() if self.lab.is_own else ""
        feedback = [report.shown(outcome) for outcome in (*outcomes, *cases)]
        return Result(
            reason=report.reason([*outcomes, *cases]),
            feedback="\n".join([*feedback, "", *report.notes(work, outcomes, whole)]),
            passed=[outcome.checkpoint.number for outcome in outcomes if outcome.passed],
            passed_cases=[outcome.checkpoint.title for outcome in cases if outcome.passed],
            checked=[outcome.checkpoint.number for outcome in outcomes],
            sandbox="bubblewrap" if self.sandbox else "none",
            work=_digest_of(work),
            checks=self.checks,
            questions=grader.without_private_paths(questions),
        )


def _digest_of(work: Submission) -> str:
    return _digest((sorted(work.files.items()), work.manifest and work.manifest.text))


def _digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode(errors="replace")).hexdigest()
