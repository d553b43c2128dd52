"""Configures and builds the C++ programs with CMake."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from tools.setup import packages
from tools.setup.errors import LadderError, UnavailableError, UsageError, say
from tools.setup.lock import locked
from tools.setup.paths import BUILD, ROOT
from tools.setup.stages import Stage

# Ninja is used if it is there, but a plain `cmake -B build`, as in the labs, needs make.
TOOLCHAIN = ["g++", "cmake", "make", "pkg-config", "libfmt-dev", "libcli11-dev", "libck-dev"]
TLS = ["libssl-dev", "openssl"]  # The rest builds without them.
# A stage whose name has the word needs the library.
STAGE_LIBRARIES = {
    "qt": "qt6-base-dev",
    "libaio": "libaio-dev",
    "uring": "liburing-dev",
    "coroutines": "liburing-dev",
}
MEMORY_PER_JOB = 1 << 30
# With make, the lines of a target that is under 1% of the build have no percentage before them.
ROUTINE_LINES = ("ninja: no work", "-- ", "Consolidate compiler", "Building ", "Linking ", "Built ")


def libraries(stages: Iterable[Stage]) -> list[str]:
    words = {word for stage in stages for word in stage.name.split("-")}
    return sorted({package for word, package in STAGE_LIBRARIES.items() if word in words})


def configure(
    stages: Iterable[Stage] = (),
    *,
    required: Iterable[str] = (),
    optional: Iterable[str] = (),
    options: Sequence[str] = (),
    folder: Path = BUILD,
) -> None:
    """Installs the toolchain, the stages' libraries and the given packages, and runs CMake.

    A folder that the user configured keeps its generator and settings, apart from `options`.
    """
    fresh = not cached("CMAKE_GENERATOR", folder)
    packages.ensure([*TOOLCHAIN, *required], [*libraries(stages), *TLS, *optional])
    with locked(folder / "build.lock"):
        # CMake looks for libraries only when it is run, so run it when they have changed.
        absent = packages.missing(packages.HEADERS)
        state = f"{ROOT}\n{absent}\n"
        stamp = folder / "configured.stamp"
        if fresh or options or not stamp.exists() or stamp.read_text() != state:
            stamp.unlink(missing_ok=True)
            _run_cmake(folder, options)
            stamp.write_text(state)


def build(targets: Iterable[str] = ("all",), folder: Path = BUILD) -> None:
    """Builds CMake targets in a configured folder. Says nothing if they are up to date."""
    names = list(targets)
    if not names:
        return
    command = ["cmake", "--build", str(folder), "--parallel", str(job_count()), "--target", *names]
    with locked(folder / "build.lock"):
        status = _run_showing_progress(command, names[0] if len(names) == 1 else "the programs")
    if status != 0:
        raise LadderError("the build failed; the first error above is the one to mend")


def require(stage: Stage, sketch: bool = False) -> None:
    """Sets up and builds a stage, or its sketch."""
    if sketch and not stage.has_sketch:
        raise UsageError(f"{stage} has no sketch.cpp")
    configure([stage])
    if reason := left_out(stage.name):
        raise UnavailableError(f"{stage} cannot be built: {reason}")
    build([stage.sketch_target if sketch else stage.target])


@cache
def conformance_suite() -> Path:
    configure(required=["libgtest-dev"])
    build(["ladder-conformance"])
    return BUILD / "tests" / "ladder-conformance"


def left_out(part: str, folder: Path = BUILD) -> str | None:
    """Why CMake left a stage or another part out of the build, if it did."""
    note = folder / "left-out" / f"{part}.txt"
    return note.read_text().strip() if note.exists() else None


def cached(variable: str, folder: Path = BUILD) -> str | None:
    """A value from CMake's cache."""
    cache = folder / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    match = re.search(rf"^{variable}:\w+=(.*)$", text, re.MULTILINE)
    return match[1] if match else None


def job_count() -> int:
    """A compiler for each core, as far as memory goes. CMake's own variable overrides it."""
    chosen = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
    if chosen.isdecimal() and int(chosen) > 0:
        return int(chosen)
    return max(1, min(len(os.sched_getaffinity(0)), available_memory() // MEMORY_PER_JOB))


def available_memory(system: Path = Path("/")) -> int:
    """Bytes free on the machine, or a container's limit if that is lower."""
    match = re.search(r"MemAvailable: *(\d+) kB", (system / "proc/meminfo").read_text())
    amounts = [int(match[1]) * 1024 if match else 0]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        limit = system / "sys/fs/cgroup" / name
        if limit.exists() and (text := limit.read_text().strip()).isdecimal():
            amounts.append(int(text))
    return min(amounts)


def _run_cmake(folder: Path, options: Sequence[str]) -> None:
    source = cached("CMAKE_HOME_DIRECTORY", folder)
    if source and Path(source).resolve() != ROOT:
        say(f"{folder} was configured for {source}; configuring it afresh")
        (folder / "CMakeCache.txt").unlink()
    command = ["cmake", "-S", str(ROOT), "-B", str(folder), *options]
    if not cached("CMAKE_GENERATOR", folder):
        if packages.is_installed("ninja-build"):
            command += ["-G", "Ninja"]
        if packages.find_program("ccache"):
            command += ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        sys.stderr.buffer.write(result.stdout)
        raise LadderError("CMake could not configure the build; its reason is above")


def _run_showing_progress(command: list[str], what: str) -> int:
    """Passes on warnings and errors. Progress takes one line, and only on a terminal."""
    erase = "\r\033[K" if sys.stderr.isatty() else ""
    announced = False
    # With this, ccache finds what it compiled for another copy of the tree, such as a lab's grader.
    environment = {"CCACHE_BASEDIR": str(ROOT), **os.environ}
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if progress := re.match(r"(\[[ \d/%]+\]) (\w+)", line):
                if not announced and progress[2] == "Building":
                    sys.stderr.write(erase)
                    say(f"building {what}")
                    announced = True
                if erase and announced:
                    print(f"{erase}{progress[1]}", end="", file=sys.stderr, flush=True)
            elif not line.startswith(ROUTINE_LINES):
                sys.stderr.write(erase + line)
    sys.stderr.write(erase)
    return process.returncode
