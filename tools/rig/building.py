"""Builds or installs the server that was named. A user's folder is only read."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.rig import launch, processes, ways
from tools.rig.launch import Program
from tools.rig.naming import RUN_SCRIPT, Subject
from tools.rig.processes import Ended
from tools.setup import build, examples, packages
from tools.setup.errors import FailedError, LadderError, UnavailableError, UsageError, say
from tools.setup.lock import locked
from tools.setup.paths import BUILD
from tools.setup.stages import Stage
from tools.setup.terminal import inert

BUILD_SCRIPT = "build.sh"
COMPILE_SECONDS = 300
COMPILE_BYTES = 4 << 30
NOT_COPIED = ("build", "grader", ".git")  # At the top of a folder.
MAX_FILES = 20_000
MAX_BYTES = 1 << 30


def built(subject: Subject) -> Program:
    """Raises UnavailableError if this system lacks a library or a package for it."""
    if subject.peer:
        packages.ensure(subject.peer.packages)
    elif subject.example:
        subject.example.require()
    elif subject.stage and subject.kind != "lab":
        build.require(subject.stage, sketch=subject.kind == "sketch")
    elif subject.path and subject.stage:
        return program_of(subject, _built_lab(subject.path, subject.stage))
    elif subject.path and subject.kind == "folder":
        return program_of(subject, _built_folder(subject.path))
    return program_of(subject)


def program_of(subject: Subject, path: Path | None = None) -> Program:
    """For a subject that is built already."""
    if subject.peer:
        return Program(subject.name, [subject.peer.way])
    path, flags = path or subject.path, subject.flags
    assert path
    if subject.has_one_page:
        return Program(subject.name, [ways.like_a_sketch(path)], path)
    if subject.stage:
        return Program(str(subject), [ways.like_a_stage(path, flags, is_ours=True)], path)
    tries = [ways.with_a_port(path, flags, shares_it=shares) for shares in (True, False)]
    if subject.kind == "program":
        tries.insert(1, ways.like_a_stage(path, flags, is_ours=False))
        tries.append(ways.with_no_port(path, flags))
    return Program(str(subject), tries, path)


def built_as_a_proxy(subject: Subject) -> Program:
    """A stage stands for the proxy example on that stage."""
    if subject.kind != "stage":
        if not (subject.peer and subject.peer.protocol == "proxy"):
            subject.require_proxy()
        return built(subject)
    built(subject)  # It says why, if the stage cannot be built here.
    build.build([examples.PROXY])
    return proxy_on(subject)


def proxy_on(subject: Subject) -> Program:
    """For a stage, when the example is built already."""
    path = examples.protocol_program(examples.PROXY)
    way = ways.as_the_proxy_example(path, subject.name, subject.flags)
    return Program(f"the proxy on {subject}", [way], path)


def why_not(stage: Stage, folder: Path = BUILD) -> str | None:
    """None if the stage runs here; else the cause and the remedy. Build the stage first.

    A stage that fails for a reason other than the system's is a fault, and raises LadderError.
    """
    if reason := build.left_out(stage.name, folder):
        return reason
    try:
        with launch.serving(folder / "bin" / stage.target, "http", "--port", "0"):
            return None
    except UnavailableError as error:
        return str(error)


def run_build_script(folder: Path, around: Sequence[str] = ()) -> Ended | None:
    """Gets a copy of an own-server folder ready to run. None if it has nothing to build."""
    for script in (folder / RUN_SCRIPT, folder / BUILD_SCRIPT):
        if script.is_file():
            # An archive may have lost the right to run a script, and an editor its first line.
            text = script.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
            script.unlink()  # It may be a link to a file that is not ours to change.
            script.write_bytes(text if text.startswith(b"#!") else b"#!/bin/sh\n" + text)
            script.chmod(0o755)
    if not (folder / BUILD_SCRIPT).is_file():
        return None
    command = [*around, "sh", "-c", f"./{BUILD_SCRIPT}"]
    return processes.run(
        command, seconds=COMPILE_SECONDS, folder=folder, memory_bytes=COMPILE_BYTES
    )


def _workplace(source: Path) -> Path:
    return BUILD / "lab-servers" / hashlib.sha256(bytes(source)).hexdigest()[:16]


def _built_lab(source: Path, stage: Stage) -> Path:
    """An optimised build of the folder as it is."""
    packages.ensure([*build.TOOLCHAIN, *build.libraries([stage])])
    folder = _workplace(source)
    result = subprocess.run(["cmake", "-S", source, "-B", folder], capture_output=True, text=True)
    if result.returncode != 0:
        raise LadderError(f"CMake cannot configure {source}: {' '.join(result.stderr.split())}")
    build.build([stage.target], folder)
    return folder / "bin" / stage.target


def _built_folder(source: Path) -> Path:
    """Runs build.sh in a copy, unless no file has changed since it last did."""
    top = _workplace(source)
    copy, stamp = top / "copy", top / "built.stamp"
    with locked(top / "lock"):
        files = _files_of(source)
        times = [(name, path.is_dir() or path.stat().st_ctime_ns) for name, path in files]
        state = hashlib.sha256(repr(times).encode(errors="replace")).hexdigest()
        if stamp.exists() and stamp.read_text() == state:
            return copy / RUN_SCRIPT
        say(f"building {source.name}")
        stamp.unlink(missing_ok=True)
        shutil.rmtree(copy, ignore_errors=True)
        for name, path in files:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if _is_inner_link(path, source):
                (copy / name).symlink_to(path.readlink())
            elif path.is_dir():
                (copy / name).mkdir(exist_ok=True)
            else:
                shutil.copy(path, copy / name)
        if (ended := run_build_script(copy)) and ended.status != 0:
            print(inert(ended.output.rstrip()), file=sys.stderr)
            how = f"passed its limit on {ended.cut_short}" if ended.cut_short else "failed"
            raise FailedError(f"{source / BUILD_SCRIPT} {how}; its output is above")
        stamp.write_text(state)
    return copy / RUN_SCRIPT


def _is_inner_link(path: Path, source: Path) -> bool:
    """Such a link works in a copy too. Through any other, a build could change the user's files."""
    if not path.is_symlink() or path.readlink().is_absolute():
        return False
    return Path(os.path.normpath(path.parent.resolve() / path.readlink())).is_relative_to(source)


def _files_of(source: Path) -> list[tuple[Path, Path]]:
    """Each file and folder to copy: its name in the copy, and its path."""
    found: list[tuple[Path, Path]] = []
    total = 0
    waiting = [path for path in source.iterdir() if path.name not in NOT_COPIED]
    while waiting:
        path = waiting.pop()
        if path.is_dir() and not _is_inner_link(path, source):
            waiting += path.iterdir()
        if path.is_dir() or path.is_file():
            found.append((path.relative_to(source), path))
            total += path.stat().st_size
        if len(found) > MAX_FILES or total > MAX_BYTES:
            raise UsageError(
                f"{source} has more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB outside"
                " build/, which is too much to copy; give the path of the program itself"
            )
    return sorted(found)
