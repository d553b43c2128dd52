"""./ladder lab: lists, starts, checks, exports and grades the labs and the bug hunts."""

import argparse
import io
import json
import shlex
import sys
from pathlib import Path

from tools.lab import (
    catalog,
    grade,
    marks,
    private,
    project,
    replay,
    report,
    sandbox,
    submission,
    verify,
)
from tools.lab.cases import SLOW, Failure
from tools.lab.catalog import Checkpoint
from tools.lab.grader import Outcome, grading, without_private_paths
from tools.lab.sandbox import Sandbox
from tools.lab.starter import IS_EXPORT
from tools.rig import processes
from tools.setup import packages
from tools.setup.errors import LadderError, UnavailableError, UsageError, say
from tools.setup.paths import ROOT
from tools.setup.terminal import Colours, add_colour_flag

MAX_SECONDS = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION")
    parser.set_defaults(action=list_labs, labs=None, json=None)
    actions.add_parser("list", help="show the labs and the bug hunts")

    action = actions.add_parser("start", help="make a folder to work in")
    action.add_argument("name", metavar="NAME", help="a lab or a bug hunt")
    action.add_argument("folder", metavar="DIR", type=Path, help="new, or empty")
    action.set_defaults(action=start)

    action = actions.add_parser("check", help="build and test the work in a folder")
    action.add_argument("folder", metavar="DIR", type=Path, nargs="?", default=Path())
    action.add_argument("--checkpoint", metavar="N", type=int, help="run only this one")
    action.add_argument("--all", action="store_true", help="go on after a checkpoint has failed")
    action.add_argument("--test", metavar="NAME", help="run only this test, and show all it says")
    action.add_argument(
        "--debug", action="store_true", help="with --test: run it under gdb, with no sandbox"
    )
    action.add_argument("--pack", action="store_true", help="only make the archive to hand in")
    action.add_argument("--json", metavar="FILE", type=Path, help="write Gradescope's results")
    marks.add_arguments(action)
    action.add_argument("--lab", metavar="NAME", help="grade it as this lab, whatever it says")
    action.add_argument("--slow", action="store_true", help=f"wait {SLOW} times as long for a test")
    action.add_argument("--seconds", metavar="S", type=int, help="stop then, with the marks so far")
    action.add_argument(
        "--visible", metavar="DIR", type=Path, action="append", help="let the sandbox read it"
    )
    action.add_argument("--no-sandbox", action="store_true", help="run it with all your rights")
    add_colour_flag(action)
    action.set_defaults(action=check)

    action = actions.add_parser("export", help="make an archive that checks itself, for a class")
    action.add_argument("name", metavar="NAME", help="a lab or a bug hunt")
    action.add_argument("--out", metavar="FILE", type=Path, help="default: NAME.tar.gz")
    action.set_defaults(action=export)

    action = actions.add_parser("grade", help="mark a whole class")
    grade.add_arguments(action)
    action.set_defaults(action=grade.run)

    action = actions.add_parser("verify", help="show that mistakes fail and solutions pass")
    action.add_argument(
        "--times", type=int, choices=range(1, 21), metavar="N", default=5, help="default: 5"
    )
    action.add_argument("names", metavar="NAME", nargs="*", help="or labs, or hunts; default: all")
    action.set_defaults(action=verify_labs)

    for action in actions.choices.values():
        action.add_argument("--labs", metavar="DIR", type=Path, help="a teacher's private labs")


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name may have any bytes.
    # At once, so that an earlier student's marks cannot outlive a check that is killed.
    if args.json and not args.json.is_fifo() and not args.json.is_char_device():
        _write_results(args.json, report.without_a_mark("the check was cut short"))
    try:
        if args.labs:
            private.enter(args.labs)
        return int(args.action(args))
    except (LadderError, OSError) as error:
        if args.json:
            _write_results(args.json, report.without_a_mark(without_private_paths(str(error))))
        raise


def _write_results(path: Path, results: dict[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


def list_labs(_args: argparse.Namespace) -> int:
    labs = catalog.all_labs()
    width = max(len(lab.name) for lab in labs) + 2
    for title, hunts in (("Labs, in the order of a course", False), ("Bug hunts", True)):
        print(f"{title}:")
        for lab in labs:
            if (lab.bug is not None) == hunts:
                print(f"  {lab.name:{width}}{lab.title}")
        print()
    print("Begin one with ./ladder lab start NAME DIR")
    return 0


def start(args: argparse.Namespace) -> int:
    lab = catalog.find(args.name)
    project.start(lab, args.folder)
    packages.ensure(optional=[*packages.CHAPTER_TOOLS, "gdb"])
    print(f"{lab.name}: {lab.title}\nRead {args.folder / 'README.md'}, then check your work with")
    print(f"  cd {shlex.quote(str(args.folder))} && ./check")
    return 0


def export(args: argparse.Namespace) -> int:
    lab = catalog.find(args.name)
    archive = args.out or Path(f"{lab.name}.tar.gz")
    project.export(lab, archive)
    print(
        f"Wrote {archive}. A student unpacks it, reads {lab.name}/README.md and runs ./check there."
    )
    return 0


def check(args: argparse.Namespace) -> int:
    if args.debug and not args.test:
        raise UsageError("--debug runs one test; add --test with the name that a failure gave")
    if args.seconds is not None and not 1 <= args.seconds <= MAX_SECONDS:
        raise UsageError(f"--seconds must be from 1 to {MAX_SECONDS:,}")
    if args.json and (args.test or args.pack):
        raise UsageError("--test and --pack give no marks; leave out --json")
    for path in args.visible or ():
        if not path.exists():
            raise UsageError(f"there is no {path} to make visible")

    work = submission.read(args.folder, args.lab)
    if reason := submission.why_not_checkable(work):
        raise UnavailableError(f"{reason}. {_how_to_check_an_older_folder(work, args)}")
    if args.pack:
        print(report.packed(work, submission.pack(work)))
        return 0
    lab, colour = work.lab, Colours(args.color)
    scheme = marks.scheme(lab, args.checkpoints, args.weights)
    chosen = [point for point in scheme.weights if args.checkpoint in (None, point.number)]
    if not chosen:
        raise UsageError(f"{lab.name} has checkpoints 1 to {len(lab.checkpoints)}")
    if args.test and not work.problem:
        with (
            processes.leaving_none_behind(),
            grading(lab, work.files, args.slow, args.debug, _sandbox(args)) as one,
        ):
            return replay.run(one, chosen, args.test)

    print(colour("bold", f"{lab.name}: {lab.title}"), flush=True)
    outcomes = _grade(work, chosen, args, colour)
    for point in chosen[len(outcomes) :]:
        print(colour("dim", f"not run {report.heading(point)}"))
    print("", *report.notes(work, outcomes, list(scheme.weights)), sep="\n")
    if args.json:
        _write_results(args.json, report.gradescope(work, outcomes, scheme))
    return 0 if all(outcome.passed for outcome in outcomes) else 1


def _sandbox(args: argparse.Namespace) -> Sandbox | None:
    """The same as `lab grade` has, so that a student's check predicts the mark."""
    if args.no_sandbox or args.debug:
        return None
    if why_not := sandbox.why_not():
        say(f"no sandbox, so the code has all your rights: {why_not}")
    return Sandbox(tuple(path.resolve() for path in args.visible or ()))


def _is_own_work(args: argparse.Namespace) -> bool:
    """A teacher has an archive, or names the lab."""
    return bool(args.folder.is_dir() and not args.lab)


def _how_to_check_an_older_folder(work: submission.Submission, args: argparse.Namespace) -> str:
    """The grader in a folder is never started from here: the folder may be someone else's."""
    lines = ["Nothing was changed."]
    if _is_own_work(args) and (args.folder / "grader").is_dir():
        lines.append("If the folder is your own, run ./check in it.")
    if work.manifest and (commit := work.manifest.commit):
        copy = Path.home() / f"io-ladder-{commit}"
        for_a_class = ["grade", "SUBMISSIONS", "--lab", work.lab.name, "--out", "DIR"]
        action = ["check", str(args.folder)] if _is_own_work(args) else for_a_class
        commands = (
            ["git", "clone", str(ROOT), str(copy)],
            ["git", "-C", str(copy), "checkout", commit],
            [str(copy / "ladder"), "lab", *action],
        )
        lines += ["To check it with that commit:", *(f"  {shlex.join(each)}" for each in commands)]
    return "\n".join(lines)


def _grade(
    work: submission.Submission, chosen: list[Checkpoint], args: argparse.Namespace, colour: Colours
) -> list[Outcome]:
    if work.problem:
        outcome = Outcome(chosen[0], failures=(Failure("The folder", work.problem, ""),))
        print(report.shown(outcome, colour))
        return [outcome]
    outcomes = []
    try:
        with (
            processes.leaving_none_behind(args.seconds or 0),
            grading(work.lab, work.files, args.slow, box=_sandbox(args)) as grader,
        ):
            for outcome in grader.check_each(chosen, args.all):
                outcomes.append(outcome)
                print(report.shown(outcome, colour, _as_typed(args)), flush=True)
            if grader.warnings:
                print(f"\nThe compiler warns:\n{report.excerpt(grader.warnings, 20)}")
    except processes.OutOfTimeError:
        late = Failure("The check", f"its {args.seconds} s were over", "")
        for point in chosen[len(outcomes) :][:1]:
            outcomes.append(Outcome(point, failures=(late,)))
            print(report.shown(outcomes[-1], colour))
    return outcomes


def _as_typed(args: argparse.Namespace) -> report.Commands:
    """The commands for the same work, from the current folder."""
    launcher = "./ladder" if Path.cwd() == ROOT else str(ROOT / "ladder")
    check = [launcher, "lab", "check", str(args.folder), *(["--lab", args.lab] if args.lab else [])]
    watch = shlex.join([launcher, "watch", "--binary", str(args.folder)])
    return report.Commands(
        "./check" if Path.cwd() / "grader" == ROOT else shlex.join(check),
        report.IN_THE_FOLDER.watch if IS_EXPORT else watch,  # A folder's grader has no `watch`.
        _is_own_work(args),
    )


def verify_labs(args: argparse.Namespace) -> int:
    everything = catalog.all_labs()
    groups = {
        "labs": [lab for lab in everything if not lab.bug],
        "hunts": [lab for lab in everything if lab.bug],
    }
    labs = [lab for name in args.names for lab in groups.get(name) or [catalog.find(name)]]
    with processes.leaving_none_behind():
        return verify.verify(labs or everything, args.times)
