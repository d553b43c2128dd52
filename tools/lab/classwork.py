"""Marks a whole class: whose each submission is, what must be graded, and what the teacher gets."""

import argparse
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tools.lab import (
    copies,
    credit,
    downloads,
    gradebook,
    grader,
    http_libraries,
    markbook,
    marks,
)
from tools.lab import marker as markers
from tools.lab import roster as rosters
from tools.lab.catalog import Lab
from tools.lab.credit import QUESTIONS, Credit
from tools.lab.downloads import Upload
from tools.lab.gradebook import Gradebook
from tools.lab.markbook import NOTHING, Markbook, Result, Row, Stored
from tools.lab.marker import Marker, Seen
from tools.lab.marks import Scheme
from tools.lab.roster import Student
from tools.lab.sandbox import Sandbox
from tools.levels.case import SERVER
from tools.rig import processes
from tools.setup import build, packages
from tools.setup.errors import LadderError, UsageError, say
from tools.setup.lock import locked
from tools.setup.terminal import inert

MAX_SUBMISSIONS = 2000
SHOWN_LINES = 10


def grade(args: argparse.Namespace, lab: Lab, paths: list[Path], box: Sandbox | None) -> int:
    uploads = downloads.uploads(paths)
    if len(uploads) > MAX_SUBMISSIONS:
        raise UsageError(f"{args.submissions} has more than {MAX_SUBMISSIONS:,} submissions")
    table = _gradebook(args, lab, uploads)
    roster = table.roster if table else None
    say(_about_the_sandbox(box))
    with locked(args.out / markbook.LOCK), processes.leaving_none_behind():
        stored = markbook.stored(args.out, lab)
        scheme = _scheme(args, lab, stored, table)
        seen = {each.name: work for each in uploads if (work := markers.look_at(each, lab))}
        digests = {name: work.digest for name, work in seen.items()}
        credits = credit.decide(uploads, digests, roster, lab.name, args.out)
        to_mark = [each.upload for each in credits if not each.is_set_aside]

        marker = Marker(lab, tuple(scheme.weights), box)
        results = _standing(args, marker, stored, to_mark, seen)
        counted = max(stored.checkpoints, *(point.number for point in scheme.weights))
        rows = _rows(credits, table)
        book = Markbook(args.out, lab, scheme, counted, rows, results)
        book.earlier = markbook.earlier_totals(args.out)
        book.save()
        if table:
            credit.ask(credits, args.out)
        gradebook.remove(args.out)  # Only a run that ends leaves one, so it is never half filled.
        waiting = [upload for upload in to_mark if upload.name not in results]
        _mark_all(marker, waiting, book, args.jobs or build.job_count())
        if table:
            _fill(table, book, credits)
        book.flags = _flags(lab, [upload for upload in to_mark if upload.name in seen])
        book.save()
    return _sum_up(book, credits, table, box)


def _about_the_sandbox(box: Sandbox | None) -> str:
    if not box:
        return "NO SANDBOX: students' code has your rights, your files and the network"
    return "Sandbox: bubblewrap, without the network or your files"


def _gradebook(args: argparse.Namespace, lab: Lab, uploads: Sequence[Upload]) -> Gradebook | None:
    if not args.roster:
        return None
    roster = rosters.read(args.roster, args.match)
    assignments = {upload.assignment for upload in uploads if upload.assignment}
    column = gradebook.column(roster, args.column, lab.name, assignments)
    first, last = roster.students[0].label, roster.students[-1].label
    say(inert(f"{args.roster} has {len(roster.students)} students, from {first} to {last}"))
    which = "a new column" if column.is_new else "its column"
    say(inert(f"the marks go into {which}, {column.title!r}; --column chooses another"))
    return Gradebook(roster, column)


def _scheme(args: argparse.Namespace, lab: Lab, stored: Stored, table: Gradebook | None) -> Scheme:
    checkpoints, count = args.checkpoints, len(lab.checkpoints)
    if checkpoints is None and stored.checkpoints < count:
        checkpoints = f"1-{stored.checkpoints}"
        say(
            f"{lab.name} had checkpoints {checkpoints} when {args.out} was begun, so only those "
            f"count; to count all, add --checkpoints 1-{count}"
        )
    out_of = table and table.column.out_of
    scheme = marks.scheme(lab, checkpoints, args.weights, out_of or marks.FULL_MARKS)
    if out_of and out_of != scheme.most:
        most = marks.shown(scheme.most)
        say(f"the weights come to {most}, and the column is out of {marks.shown(out_of)}")
    return scheme


def _standing(
    args: argparse.Namespace,
    marker: Marker,
    stored: Stored,
    uploads: Sequence[Upload],
    seen: Mapping[str, Seen],
) -> dict[str, Result]:
    """The stored marks that need no grading. Before others are dropped, the folder is copied."""
    again = {Path(name).name for name in args.regrade_one or ()}
    if unknown := again - {upload.name for upload in uploads}:
        raise UsageError(f"no submission that counts is called {min(unknown)!r}")
    standing = {}
    for upload in uploads:
        result, work = stored.results.get(upload.name), seen.get(upload.name)
        if not result or not work:
            continue
        if kept := marker.kept(result, upload, work, stored.saved_at):
            standing[upload.name] = kept
        elif marker.still_stands(result, work) and not args.regrade and upload.name not in again:
            standing[upload.name] = result

    is_outdated = any(map(marker.is_by_other_checks, stored.results.values()))
    if is_outdated:
        say(
            "the checks or the sandbox have changed since these marks were given; one class is "
            "marked by the same checks, so all that this version can check is graded again"
        )
    if stored.results and (is_outdated or args.regrade or again):
        say(f"the marks and the feedback as they were are in {markbook.set_aside(args.out)}")
    if older := sum(result.is_kept for result in standing.values()):
        say(f"an earlier version's mark stays for {older}, which this version cannot check")
    if unchanged := len(standing) - older:
        say(f"graded already, and not changed since: {unchanged}")
    return standing


def _absent(credits: Sequence[Credit], table: Gradebook | None) -> list[Student]:
    present = {student for each in credits for student in each.students}
    return [one for one in table.roster.students if one not in present] if table else []


def _has_strangers(credits: Sequence[Credit]) -> bool:
    """While one submission is nobody's, nobody is known to have handed in nothing."""
    return any(each.doubt and not each.students for each in credits)


def _rows(credits: Sequence[Credit], table: Gradebook | None) -> list[Row]:
    rows = []
    for each in credits:
        students = "; ".join(student.label for student in each.students)
        offers = " or ".join(student.label for student in each.offers if not each.students)
        note = "; ".join(filter(None, (each.note, each.doubt, offers and f"it could be {offers}")))
        fixed = Result("", passed=None) if each.is_set_aside else None
        rows.append(Row(each.upload.name, students, note, fixed))
    nothing = NOTHING
    if _has_strangers(credits):
        nothing = replace(
            NOTHING, reason=f"{NOTHING.reason}, unless it is in {QUESTIONS}", passed=None
        )
    return rows + [Row(one.label, one.label, fixed=nothing) for one in _absent(credits, table)]


def _mark_all(marker: Marker, uploads: list[Upload], book: Markbook, jobs: int) -> None:
    if uploads:
        grader.prepare(marker.lab, marker.checkpoints)
        packages.ensure(optional=["strace"] if marker.lab.levels == SERVER else [])
    start, pool = time.monotonic(), ThreadPoolExecutor(jobs)
    try:
        names = {pool.submit(marker.mark, upload): upload.name for upload in uploads}
        # Only this thread stores a result, and an interrupt ends it first. So none is cut short.
        for done, future in enumerate(as_completed(names), 1):
            book.results[names[future]] = result = future.result()
            book.save()
            left = round((time.monotonic() - start) / done * (len(uploads) - done))
            progress = f"[{done}/{len(uploads)}, {left // 60}:{left % 60:02} left]"
            line = f"{progress} {names[future]}: {book.shown(result) or '-'} {result.reason}"
            print(inert(" ".join(line.split()))[:200], flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _fill(table: Gradebook, book: Markbook, credits: Sequence[Credit]) -> None:
    totals: dict[Student, float] = {}
    for each in credits:
        if each.counts and (total := book.total(book.results[each.upload.name])) is not None:
            totals |= dict.fromkeys(each.students, total)
    absent = [] if _has_strangers(credits) else _absent(credits, table)
    remarks = table.save(book.folder, totals, absent, book.scheme.most)
    _list("The gradebook's column had something else for", remarks)


def _flags(lab: Lab, uploads: Sequence[Upload]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {upload.name: [] for upload in uploads}
    finder = copies.Finder(lab)
    for upload in uploads:
        with suppress(LadderError, OSError):  # Its mark is empty, and gives the reason.
            files = markers.read(upload, lab).files
            finder.add(upload.name, files)
            flags[upload.name] += http_libraries.flags(files) if lab.is_own else []
    for name, found in finder.flags().items():
        flags[name] += found
    return flags


def _sum_up(
    book: Markbook, credits: Sequence[Credit], table: Gradebook | None, box: Sandbox | None
) -> int:
    results = book.results
    changed = [
        f"{name}: {book.was(name)}, now {book.shown(results[name]) or 'none'}"
        for name in results
        if book.was(name)
    ]
    _list("Another mark than before it was graded again", changed)
    flagged = [f"{name}: {'; '.join(flags)}" for name, flags in book.flags.items() if flags]
    _list("Flagged for you to read, with the mark unchanged", flagged)
    unmarked = [f"{name}: {each.reason}" for name, each in results.items() if each.passed is None]
    _list("Without a mark, and tried again on the next run", unmarked)
    doubts = [f"{each.upload.name}: {each.doubt}" for each in credits if each.doubt]
    _list("For you to settle", doubts)
    if doubts and table:
        print(f"In {book.folder / QUESTIONS}, write the student or {credit.NOBODY} beside each.")
        print("Then run the same command again.")
    elif doubts:
        print("Remove those that should not count, and run the same command again.")

    counts = [f"{len(results) - len(unmarked)} graded", f"{len(unmarked)} left without a mark"]
    if set_aside := sum(each.is_set_aside for each in credits):
        counts.append(f"{set_aside} listed that do not count")
    if table:
        counts.append(f"{len(_absent(credits, table))} students without a submission")
    print(f"{', '.join(counts)}.\n{_about_the_sandbox(box)}.")
    beside = f"{gradebook.NAME}.csv and feedback" if table else "feedback"
    print(f"See {book.folder / markbook.TABLE}, and {beside} beside it.")
    if any(result.questions for result in results.values()):
        print(f"Questions for an oral exam, with answers, are in {book.folder / markbook.ORAL}.")
    return 1 if unmarked or doubts else 0


def _list(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"{title}:")
    for line in lines[:SHOWN_LINES]:
        print(f"  {inert(' '.join(line.split()))[:200]}")
    if len(lines) > SHOWN_LINES:
        print(f"  and {len(lines) - SHOWN_LINES} more")
