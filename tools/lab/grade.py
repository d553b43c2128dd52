"""./ladder lab grade: marks a whole class."""

import argparse
import hashlib
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from tools.lab import catalog, grader, markbook, marks, project, report, sandbox
from tools.lab import submission as submissions
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.markbook import Markbook, Result, Row
from tools.lab.sandbox import Sandbox
from tools.lab.workshop import Setup
from tools.rig import processes
from tools.setup import build, environment
from tools.setup.errors import LadderError, UsageError, say
from tools.setup.lock import locked
from tools.setup.paths import ROOT
from tools.setup.terminal import inert

MAX_SUBMISSIONS = 2000
MAX_JOBS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("submissions", metavar="SUBMISSIONS", type=Path, help="has a folder or archive for each")
    add("--lab", metavar="NAME", required=True, help="a lab or a bug hunt")
    add("--out", metavar="DIR", type=Path, required=True, help="new, or that of a run to resume")
    add("--roster", metavar="CSV", type=Path, help="the class list")
    add("--match", metavar="COLUMNS", help="its columns that name a student; default: the first")
    marks.add_arguments(parser)
    add("--jobs", metavar="N", type=int, help="grade so many at once; default: one for each core")
    add("--visible", metavar="DIR", type=Path, action="append", help="let the sandbox read it")


def run(args: argparse.Namespace) -> int:
    lab = catalog.find(args.lab)
    scheme = marks.scheme(lab, args.checkpoints, args.weights)
    paths = _checked_paths(args)
    rows = _rows([path.name for path in paths], args.roster, args.match)
    markbook.stored(args.out, lab)
    with locked(args.out / "lock"), processes.leaving_none_behind():
        no_sandbox = sandbox.why_not()
        say(_about_the_sandbox(no_sandbox))
        box = None if no_sandbox else Sandbox(tuple(path.resolve() for path in args.visible or ()))
        marker = Marker(lab, tuple(scheme.weights), box, _version(lab))
        earlier, book = markbook.stored(args.out, lab), Markbook(args.out, lab, scheme, rows, {})
        for path in paths:
            if path.name in earlier and earlier[path.name].key == marker.key(path):
                book.results[path.name] = earlier[path.name]
        if book.results:
            say(f"{len(book.results)} are graded already and have not changed")
        book.save()
        waiting = [path for path in paths if path.name not in book.results]
        _mark_all(marker, waiting, book, args.jobs or build.job_count())

    unmarked = sum(result.passed is None for result in book.results.values())
    print(f"{len(paths) - unmarked} graded, {unmarked} left without a mark", end="")
    print(f", {len(rows) - len(paths)} handed in nothing." if args.roster else ".")
    print(
        f"{_about_the_sandbox(no_sandbox)}.\nSee {args.out / 'marks.csv'}, and feedback beside it."
    )
    return 1 if unmarked else 0


def _about_the_sandbox(why_not: str) -> str:
    if why_not:
        return f"NO SANDBOX ({why_not}): students' code has your rights, your files and the network"
    return "Sandbox: bubblewrap, without the network or your files"


def _checked_paths(args: argparse.Namespace) -> list[Path]:
    folder = args.submissions
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; if it is the class's archive, unpack it first")
    if (folder / project.MANIFEST).exists():
        raise UsageError(f"{folder} is one student's folder; give the folder that holds them all")
    if args.jobs is not None and not 1 <= args.jobs <= MAX_JOBS:
        raise UsageError(f"--jobs must be from 1 to {MAX_JOBS}")
    if args.match and not args.roster:
        raise UsageError("--match names columns of the class list; add --roster")
    for path in args.visible or ():
        if not path.exists():
            raise UsageError(f"there is no {path} to make visible")
    ours = {path.resolve() for path in (args.out, args.roster) if path}
    paths = [path for path in sorted(folder.iterdir()) if path.resolve() not in ours]
    paths = [path for path in paths if not path.name.startswith((".", "__MACOSX"))]
    if not 0 < len(paths) <= MAX_SUBMISSIONS:
        raise UsageError(f"{folder} must hold from 1 to {MAX_SUBMISSIONS:,} submissions")
    return paths


def _rows(names: list[str], class_list: Path | None, columns: str | None) -> list[Row]:
    if not class_list:
        return [Row(name) for name in names]
    environment.enter(["roster"], [str(ROOT / "tools" / "__main__.py"), *sys.argv[1:]])
    from tools.lab import roster

    students = roster.read(class_list, columns)
    owners = {name: roster.owners(name, students) for name in names}
    counts = Counter(found[0] for found in owners.values() if len(found) == 1)
    rows = []
    for name, found in owners.items():
        if len(found) != 1:
            note = f"the name fits {' and '.join(found) or 'nobody on the roster'}"
            rows.append(Row(name, note=note))
        elif counts[found[0]] > 1:
            rows.append(Row(name, found[0], f"this student has {counts[found[0]]} submissions"))
        else:
            rows.append(Row(name, found[0]))
    note = "" if all(row.student for row in rows) else "but see the rows that name no student"
    absent = (student for student in students if student not in counts)
    return rows + [Row(student, student, note, is_handed_in=False) for student in absent]


def _version(lab: Lab) -> str:
    """Changes with the tests, and with the code that a submission is built against."""
    files = project.sources([*lab.parts, *project.test_parts(lab)])
    files |= {path.name: path.read_bytes() for path in ROOT.glob("tools/levels/*.py")}
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


@dataclass(frozen=True)
class Marker:
    lab: Lab
    checkpoints: tuple[Checkpoint, ...]
    sandbox: Sandbox | None
    version: str

    def key(self, path: Path) -> str:
        return self._key(submissions.read(path, self.lab.name))

    def _key(self, work: submissions.Submission) -> str:
        inputs = (sorted(work.files.items()), work.problem, work.manifest, self)
        return hashlib.sha256(repr(inputs).encode(errors="replace")).hexdigest()

    def mark(self, path: Path) -> Result:
        try:
            return self._mark(submissions.read(path, self.lab.name))
        except (LadderError, OSError) as error:
            return Result(f"the grader failed: {error}", passed=None)

    def _mark(self, work: submissions.Submission) -> Result:
        if work.manifest and work.manifest.lab != self.lab.name:
            return Result(f"it is a folder of the lab {work.manifest.lab}, not {self.lab.name}")
        if reason := submissions.why_not_checkable(work):
            return Result(reason, passed=None)
        if work.problem:
            return Result(work.problem)
        with tempfile.TemporaryDirectory(prefix="ladder-grade-") as room:
            # Patient, because the machine is busy with other submissions.
            setup = Setup(Path(room), slow=True, sandbox=self.sandbox)
            one = grader.Grader(self.lab, work.files, setup)
            outcomes = list(one.check_each(self.checkpoints, go_on=True))
        feedback = [report.shown(outcome) for outcome in outcomes]
        return Result(
            reason=report.reason(outcomes),
            feedback="\n".join([*feedback, "", *report.notes(work, outcomes, self.checkpoints)]),
            passed=[outcome.checkpoint.number for outcome in outcomes if outcome.passed],
            key=self._key(work),
        )


def _mark_all(marker: Marker, paths: list[Path], book: Markbook, jobs: int) -> None:
    if paths:
        grader.prepare(marker.lab, marker.checkpoints)
    start, pool = time.monotonic(), ThreadPoolExecutor(jobs)
    try:
        names = {pool.submit(marker.mark, path): path.name for path in paths}
        # Only this thread stores a result, and an interrupt ends it first. So none is cut short.
        for done, future in enumerate(as_completed(names), 1):
            book.results[names[future]] = result = future.result()
            book.save()
            left = round((time.monotonic() - start) / done * (len(paths) - done))
            progress = f"[{done}/{len(paths)}, {left // 60}:{left % 60:02} left]"
            line = f"{progress} {names[future]}: {book.total(result) or '-'} {result.reason}"
            print(inert(" ".join(line.split()))[:200], flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
