"""Cuts the repository down to one lab: a student's folder, with a grader of its own in it."""

import hashlib
import io
import json
import posixpath
import re
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from tools.lab import handout
from tools.lab.catalog import BUGS, DIFF_START, SKETCH, Lab
from tools.lab.starter import GIVEN, NOT_WRITTEN, Files, starter, without_later_solutions, write
from tools.setup.errors import UsageError
from tools.setup.paths import ROOT

MANIFEST = "lab.json"
FORMAT = 2  # Format 1 is the same without "commit".
COMMIT_FILE = ".commit"  # In a copy of the repository that has no history.
NEEDS_URING = ROOT / "common" / "app" / "rings.hpp"
MEASURE = "measure.cpp"
HIDDEN = "hidden_"  # Starts the name of a file of tests that no folder has.
GRADER_FOLDERS = ("setup", "rig", "levels", "commands", "requirements")  # In tools/.
CHECK_SCRIPT = b"""#!/bin/sh
# Checks your work, with the tests in grader/. See ./check --help.
here=$(dirname -- "$(readlink -f -- "$0")")
exec sh "$here/grader/ladder" lab check "$here" "$@"
"""
MEASURE_TARGET = """
add_executable(measure measure.cpp)
target_link_libraries(measure PRIVATE {library})
"""


def start(lab: Lab, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder; choose a new name")
    write(folder, exported(lab))


def export(lab: Lab, archive: Path) -> None:
    if archive.exists():
        raise UsageError(f"{archive} exists; remove it, or choose another name with --out")
    files = exported(lab)
    with tarfile.open(archive, "x:gz") as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{lab.name}/{name}")
            entry.size, entry.mtime = len(content), int(time.time())
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            tar.addfile(entry, io.BytesIO(content))


def student_folder(lab: Lab) -> Files:
    files = given_code(lab).copy()
    if not lab.is_own:
        files[".clang-format"] = (ROOT / ".clang-format").read_bytes()
    if (measure := GIVEN / f"{lab.name}.cpp").exists():
        files[MEASURE] = measure.read_bytes()
        library = f"ladder_{Path(lab.files[0]).parent.name}"
        files["CMakeLists.txt"] += MEASURE_TARGET.format(library=library).encode()
    if (client := lab.source.with_suffix(".py")).exists():
        files |= {"symptom.py": client.read_bytes(), "rig.py": (BUGS / "rig.py").read_bytes()}
    given = {name: digest(files[name]) for name in sorted(files) if name != MEASURE}
    manifest = {
        "format": FORMAT,
        "commit": commit(),
        "lab": lab.name,
        "yours": lab.files,
        "sha256": given,
    }
    return files | {
        MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n",
        "README.md": handout.readme(lab).encode(),
        ".gitignore": b"build/\n__pycache__/\n",
    }


@cache
def given_code(lab: Lab) -> Files:
    """The starter, and the code around it."""
    if lab.is_own:
        return starter(lab)
    return _pruned(without_later_solutions(lab, sources(lab.parts)) | starter(lab))


def commit() -> str:
    """Of this checkout. Empty if that is not known, as in a downloaded archive."""
    if (ROOT / COMMIT_FILE).exists():
        return (ROOT / COMMIT_FILE).read_text()
    if not shutil.which("git"):
        return ""
    command = ["git", f"--git-dir={ROOT / '.git'}", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def exported(lab: Lab) -> Files:
    """The student's folder, and in it a checkout that has the starter in the solution's place."""
    grader = {NOT_WRITTEN: (GIVEN / "not_written.hpp").read_bytes()}
    if not lab.is_own:
        grader = without_later_solutions(lab, sources([*lab.parts, *test_parts(lab)]))
        grader = _pruned(grader | starter(lab))
    tools = ["ladder", ".clang-format", "tools/*.py", "tools/lab/*.py"]
    tools += [f"tools/{name}/**/*" for name in GRADER_FOLDERS]
    tools += ["tools/lab/files/*.hpp", "tools/lab/files/*.sh", "tools/lab/files/witness.cpp"]
    tools += [f"tools/lab/files/{lab.name}.cpp", f"docs/labs/{lab.name}.md"]
    paths = (path for pattern in tools for path in ROOT.glob(pattern))
    grader |= _read(path for path in paths if path.is_file() and path.suffix != ".pyc")
    # A hunt's description ends with its answer.
    description = re.split(rf"\nfails_with =|\ncause =|{DIFF_START}", lab.source.read_text("utf-8"))
    grader[str(lab.source.relative_to(ROOT))] = description[0].encode() + b"\n"
    inside = {f"grader/{name}": content for name, content in grader.items()}
    files = student_folder(lab) | inside | {"check": CHECK_SCRIPT}
    return {name: files[name] for name in files if not re.search(f"(^|/){HIDDEN}", name)}


def test_parts(lab: Lab) -> list[str]:
    parts = set(lab.test_files)
    for tests in (tests for checkpoint in lab.checkpoints for tests in checkpoint.tests):
        unit = ["tests/unit", f"tests/unit/{tests.suite.removeprefix('unit-')}"]
        conformance = [f"tests/conformance/{name}" for name in (".", "harness", "cases")]
        parts.update(["tests", *(unit if tests.is_unit else conformance)])
    return sorted(parts)


def sources(parts: Sequence[str]) -> Files:
    """The named pages, and the C++ that is directly in the named folders, with its build files."""
    paths: list[Path] = []
    has_stage = any(part.startswith("stages/") for part in parts)
    for part in (".", "common", *(["stages"] if has_stage else []), *parts):
        if (ROOT / part).is_file():
            paths.append(ROOT / part)
        paths += (ROOT / part).glob("*.[ch]pp")
        # One in a folder of unit tests is about other programs than the lab's.
        if not part.startswith("tests/unit/"):
            paths += (ROOT / part).glob("CMakeLists.txt")
    unused = () if "common/uring" in parts else (NEEDS_URING,)
    paths = [path for path in paths if path.name != SKETCH and path not in unused]
    return _read(paths) | {NOT_WRITTEN: (GIVEN / "not_written.hpp").read_bytes()}


def digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _read(paths: Iterable[Path]) -> Files:
    return {str(path.relative_to(ROOT)): path.read_bytes() for path in paths}


def _pruned(files: Files) -> Files:
    """Takes out of each CMakeLists.txt the lines that name a folder that is not there."""
    folders = {posixpath.dirname(name) for name in files}

    def is_kept(line: bytes, folder: str) -> bool:
        commands = r"add_subdirectory\(|ladder_unit_tests\(|target_sources\(unit-"
        named = re.match(rf"\s*({commands})([^ )]+)", line.decode())
        if not named:
            return True
        inner = posixpath.join(folder, named[2])
        is_subdirectory = named[1] == "add_subdirectory("
        return f"{inner}/CMakeLists.txt" in files if is_subdirectory else inner in folders

    kept = dict(files)
    for name, content in files.items():
        folder, base = posixpath.split(name)
        if base == "CMakeLists.txt":
            kept[name] = b"".join(x for x in content.splitlines(True) if is_kept(x, folder))
    return kept
