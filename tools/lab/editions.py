"""Finds the grader for a folder that an earlier version of I/O Ladder made.

A student's files are compiled against the grader's copy of the rest, so they need the code that
they were written for. Each earlier edition of the labs is a commit, which git's history has.
"""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from tools.setup import packages
from tools.setup.errors import UnavailableError, say
from tools.setup.lock import locked
from tools.setup.paths import BUILD, ROOT

CURRENT = 3
UNMARKED = 1  # Its manifest has no "edition".


@dataclass(frozen=True)
class Edition:
    commit: str
    package: str = ""  # What it needs to build, and not every system has.
    commit_without_package: str = ""  # The same labs, on another library.


EARLIER = {
    1: Edition(
        commit="4e241329899fca35fc0ef179d465ec0d99b78a0b",
        package="libxenium-dev",
        commit_without_package="858fe6d2d3d1460a0a5c53c442172fd02f0b718e",
    ),
    2: Edition(commit="ac5c9cc5734dcf4a936d72091f004f0824380294"),
}


def hand_over(number: int, arguments: Sequence[str]) -> NoReturn:
    """Replaces this process with `ladder lab check` of that edition."""
    edition = EARLIER[number]
    say(f"the folder is of edition {number} of the labs, so that edition's grader checks it")
    top = checkout(edition.commit)
    if edition.package and packages.ensure(optional=[edition.package]):
        top = checkout(edition.commit_without_package)
    environment = {**os.environ, "LADDER_BUILD": str(top / "build")}
    os.execvpe("sh", ["sh", str(top / "ladder"), "lab", "check", *arguments], environment)


def checkout(commit: str) -> Path:
    """Unpacks the commit, once. The folder gets its name only when it is whole."""
    top = BUILD / "editions" / commit[:7]
    with locked(top.parent / "lock"):
        if not top.exists():
            archive = _archive(commit)
            with tempfile.TemporaryDirectory(dir=top.parent) as scratch:
                (unpacked := Path(scratch) / top.name).mkdir()
                command = ["tar", "--extract", "--no-same-owner", "--file=-"]
                subprocess.run(command, input=archive, cwd=unpacked, check=True)
                unpacked.rename(top)
    return top


def _archive(commit: str) -> bytes:
    need = f"the folder needs the grader of commit {commit[:7]}"
    history = ROOT / ".git"
    if not history.exists():
        raise UnavailableError(
            f"{need}, and this copy of I/O Ladder has no git history; check it from a `git clone`, "
            "or with the version that made it"
        )
    packages.ensure(["git"])
    git = ["git", f"--git-dir={history}", "-c", "core.autocrlf=false"]
    done = subprocess.run([*git, "archive", "--format=tar", commit], cwd=ROOT, capture_output=True)
    if done.returncode != 0:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise UnavailableError(
            f"{need}, which git cannot give ({said}); in a shallow clone, run "
            "`git fetch --unshallow`; or check it with the version that made it"
        )
    return done.stdout
