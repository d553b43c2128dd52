"""The part of the levels' grader that runs inside the sandbox, beside the student's code.

    inside.py build FOLDER SOURCE       builds a copy of SOURCE in FOLDER
    inside.py check FOLDER FLAG...      runs ./ladder check on what was built
    inside.py start FOLDER LAB          runs the server for a moment, to show what it prints
    inside.py oral FOLDER               records the server, and writes questions about it

FOLDER is empty at the start, and is lost at the end. What must last goes through standard input,
which is a file: `build` writes a tar archive there, which the others read. The outcome
goes to standard output, as JSON. A student's code can reach neither of the two while it is marked.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.commands import check
from tools.lab import clutter, oral, sandbox, toolchains
from tools.levels import runner
from tools.rig import building, processes
from tools.rig.naming import RUN_SCRIPT
from tools.rig.upstream import listening
from tools.setup.arguments import Parser
from tools.setup.errors import LadderError

PR_SET_DUMPABLE = 4
START_SECONDS = 3
TASKS_VARIABLE = "LADDER_STUDENTS_TASKS"
SCRATCH_VARIABLE = "LADDER_CHECKS_SCRATCH"
# An environment names the Python of the machine that made it, so it is made anew around its
# packages. $0 is its folder.
RENEW_VENV = """
python3 -m venv --without-pip "$0" &&
own=$("$0/bin/python" -c 'import site; print(site.getsitepackages()[0])') &&
find "$0" -name site-packages -prune >"$own/handed-in.pth"
"""


def main(action: str, folder: Path, *arguments: str) -> None:
    # Now no process of the same user can trace this one, or open its descriptors through /proc.
    # But strace opens its log in that way. The questions come last, and change no mark.
    flags = map(ctypes.c_ulong, (action == "oral", 0, 0, 0))
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, *flags) != 0:
        sys.exit("the grader cannot hide its descriptors")
    with _kept_from_children(0) as archive, _kept_from_children(1) as outcome:
        tempfile.tempdir = os.environ.pop(SCRATCH_VARIABLE)
        if toolchains.GO_CACHE.is_dir():
            caches = [str(toolchains.GO_CACHE), os.environ["GOCACHE"]]
            subprocess.run(
                ["cp", "-r", "--symbolic-link", "--no-preserve=mode", *caches], check=True
            )
        if action == "build":
            result = _build(Path(arguments[0]), folder, archive)
        else:
            subprocess.run(["tar", "-x", "-C", folder], stdin=archive, check=True)
            if action == "oral":
                result = oral.questions(_server(folder, _without_user_id()))
            else:
                result = (
                    _check(folder, arguments) if action == "check" else _start(folder, *arguments)
                )
        outcome.write(json.dumps(result).encode())


def _kept_from_children(descriptor: int) -> BinaryIO:
    private = os.dup(descriptor)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return open(private, "r+b")


def _limited() -> list[str]:
    """The student's limit is lower than this process's, which must always be able to fork."""
    tasks = os.environ.get(TASKS_VARIABLE)
    return ["prlimit", f"--nproc={tasks}"] if tasks else []


def _build(source: Path, folder: Path, archive: BinaryIO) -> object:
    for each in source.iterdir():
        (shutil.copytree if each.is_dir() else shutil.copy)(each, folder / each.name)
    for venv in [path.parent for path in folder.rglob(clutter.VENV_FILE)]:
        command = [*_limited(), "sh", "-c", RENEW_VENV, str(venv)]
        processes.run(command, seconds=building.COMPILE_SECONDS, folder=folder)
    # A compiler starts threads for each core that it sees.
    few_cores = processes.pinned(sorted(os.sched_getaffinity(0))[:4])
    ended = building.run_build_script(folder, [*_limited(), *few_cores])
    if ended and ended.status != 0:
        return asdict(ended)
    names = ["--", *os.listdir(folder)]
    packing = ["tar", "-c", "--sparse", "--format=posix", "--ignore-failed-read", *names]
    subprocess.run(packing, cwd=folder, stdout=archive, check=True)
    return None


def _without_user_id() -> list[str]:
    """Root's sandbox has one only for strace. The student's code does not get it."""
    return ["unshare", "--user"] if os.getuid() == sandbox.NOBODY else []


def _server(folder: Path, under: Sequence[str] = ()) -> Path:
    server = folder / RUN_SCRIPT
    if limit := _limited():
        limit = [*under, *limit]
        server = Path(tempfile.mkdtemp(), RUN_SCRIPT)
        server.write_text(f'#!/bin/sh\nexec {" ".join(limit)} {folder / RUN_SCRIPT} "$@"\n')
        server.chmod(0o755)
    return server


def _check(folder: Path, flags: tuple[str, ...]) -> object:
    results = Path(f"/proc/self/fd/{os.memfd_create('results')}")
    check.add_arguments(parser := Parser())
    try:
        check.run(parser.parse([str(_server(folder)), "--json", str(results), *flags]))
    except LadderError as error:
        if not results.read_text():
            sys.exit(str(error))
    return json.loads(results.read_text())


def _start(folder: Path, lab: str) -> object:
    case = runner.cases_of(lab)[0]
    with listening(case.upstreams) as upstreams:
        command = [*_limited(), str(folder / RUN_SCRIPT), "0", *(one.address for one in upstreams)]
        empty, variables = Path(tempfile.mkdtemp()), case.setup.environment
        return processes.run(
            command, seconds=START_SECONDS, folder=empty, environment=variables
        ).output


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
