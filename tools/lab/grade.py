"""./ladder lab grade: checks the command line and the sandbox, before a class is marked."""

import argparse
import os
import sys
from pathlib import Path

from tools.lab import catalog, markbook, marks, project, sandbox
from tools.lab.sandbox import Sandbox
from tools.setup import environment
from tools.setup.errors import UnavailableError, UsageError
from tools.setup.paths import ROOT

MAX_FILES = 10_000
MAX_JOBS = 64
LAST_RESORT = "--no-sandbox goes on without one. Use it only on a machine that you will throw away."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("submissions", metavar="SUBMISSIONS", type=Path, help="has a folder or archive for each")
    add("--lab", metavar="NAME", required=True, help="a lab or a bug hunt")
    add("--out", metavar="DIR", type=Path, required=True, help="new, or that of a run to resume")
    add("--roster", metavar="FILE", type=Path, help="the class list or gradebook: CSV or .xlsx")
    add("--match", metavar="COLUMNS", help="its columns that name a student, if they are not found")
    add("--column", metavar="TITLE", help="its column for the marks; a new title adds one")
    marks.add_arguments(parser)
    add("--regrade", action="store_true", help="grade again what has not changed too")
    add("--regrade-one", metavar="NAME", action="append", help="grade this submission again")
    add("--jobs", metavar="N", type=int, help="grade so many at once; default: one for each core")
    add("--visible", metavar="DIR", type=Path, action="append", help="let the sandbox read it")
    add("--no-sandbox", action="store_true", help="run students' code with all your rights")


def run(args: argparse.Namespace) -> int:
    lab = catalog.find(args.lab)
    _check_flags(args)
    paths = _submissions(args)
    markbook.stored(args.out, lab)
    environment.enter(["roster"], [str(ROOT / "tools" / "__main__.py"), *sys.argv[1:]])
    from tools.lab import classwork  # It needs the packages that have just been installed.

    return classwork.grade(args, lab, paths, None if args.no_sandbox else _sandbox(args))


def _sandbox(args: argparse.Namespace) -> Sandbox:
    if why_not := sandbox.why_not():
        raise UnavailableError(
            f"nothing was graded, as there is no sandbox: {why_not}\n{LAST_RESORT}"
        )
    return Sandbox(tuple(path.resolve() for path in args.visible or ()))


def _check_flags(args: argparse.Namespace) -> None:
    if args.jobs is not None and not 1 <= args.jobs <= MAX_JOBS:
        raise UsageError(f"--jobs must be from 1 to {MAX_JOBS}")
    if (args.match or args.column) and not args.roster:
        raise UsageError("--match and --column name columns of the class list; add --roster")
    if args.roster and args.roster.resolve().is_relative_to(args.out.resolve()):
        raise UsageError(f"{args.roster} could be overwritten there; move it out of {args.out}")
    for path in args.visible or ():
        if not path.exists():
            raise UsageError(f"there is no {path} to make visible")


def _submissions(args: argparse.Namespace) -> list[Path]:
    folder = args.submissions
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; if it is the class's archive, unpack it first")
    if (folder / project.MANIFEST).exists():
        raise UsageError(f"{folder} is one student's folder; give the folder that holds them all")
    ours = {os.path.realpath(path) for path in (args.out, args.roster) if path}
    paths = [path for path in sorted(folder.iterdir()) if os.path.realpath(path) not in ours]
    paths = [path for path in paths if not path.name.startswith((".", "__MACOSX"))]
    if not 0 < len(paths) <= MAX_FILES:
        raise UsageError(f"{folder} must hold from 1 to {MAX_FILES:,} files or folders")
    return paths
