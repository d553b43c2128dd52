"""Builds the checkout's own code and tests under a sanitizer, once for all labs and students."""

import os
import shlex
import subprocess
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tools.lab.catalog import Lab
from tools.setup import build, packages, sanitizers
from tools.setup.errors import LadderError, UnavailableError
from tools.setup.paths import BUILD, ROOT
from tools.setup.stages import Stage

# The same folders and settings as in .ci/run, so that either can use what the other has built.
SANITIZERS = {"asan": "address,undefined", "tsan": "thread"}
SETTINGS = {"CMAKE_BUILD_TYPE": "Debug", "CMAKE_CXX_FLAGS_DEBUG": "-g1", "LADDER_TESTS": "ON"}

_one_build = threading.Lock()


@dataclass(frozen=True)
class Object:
    path: Path
    source: str  # From the top of the repository, as are `includes`.
    includes: frozenset[str]
    compiler: tuple[str, ...]  # With its flags, to be run at the top of a copy of the source.


@dataclass(frozen=True)
class Program:
    """How CMake made one of the checkout's programs."""

    path: Path
    objects: tuple[Object, ...]  # Its own, and all of those in the project's libraries.
    linker: tuple[str, ...]  # The compiler, then its flags and the system's libraries.


def program(lab: Lab, target: str, sanitizer: str = "") -> Program:
    with _one_build:
        folder = _configured(sanitizer or lab.sanitizer, lab.stage)
        if lab.stage and (reason := build.left_out(lab.stage.name, folder)):
            raise UnavailableError(f"this lab cannot be built: {reason}")
        return _built(folder, target)


def conformance_suite() -> Path:
    """It only talks to the server, so it needs no sanitizer."""
    with _one_build:
        return build.conformance_suite()


@cache
def _configured(sanitizer: str, stage: Stage | None) -> Path:
    folder = BUILD / sanitizer
    settings = {**SETTINGS, "LADDER_SANITIZE": SANITIZERS[sanitizer]}
    if sanitizer == "tsan":
        packages.ensure(["clang"], ["libclang-rt-dev"])
        if not build.cached("CMAKE_GENERATOR", folder):
            settings["CMAKE_CXX_COMPILER"] = "clang++"
    build.configure(
        [stage] if stage else [],
        required=["libgtest-dev", "ninja-build"],
        options=_options(settings, folder),
        folder=folder,
    )
    if build.cached("CMAKE_GENERATOR", folder) != "Ninja":
        raise LadderError(f"the grader needs {folder} to be built with Ninja; remove that folder")
    compiler = build.cached("CMAKE_CXX_COMPILER", folder) or "c++"
    sanitizers.require_working(compiler, SANITIZERS[sanitizer])
    return folder


def _options(settings: dict[str, str], folder: Path) -> list[str]:
    return [
        f"-D{key}={want}" for key, want in settings.items() if build.cached(key, folder) != want
    ]


@cache
def _built(folder: Path, target: str) -> Program:
    build.build([target], folder)
    commands = [shlex.split(line) for line in _ask_ninja(folder, "commands", target).splitlines()]
    objects = tuple(_object(folder, words) for words in commands if words[-2:-1] == ["-c"])
    link = [word for word in commands[-1] if word not in (":", "&&")]
    output = link.pop(link.index("-o") + 1)

    def is_ours(word: str) -> bool:
        return word.endswith((".o", ".a")) and not os.path.isabs(word)

    dropped = ("-o", "-Wl,--dependency-file")
    linker = (word for word in link if not is_ours(word) and not word.startswith(dropped))
    return Program(folder / output, objects, tuple(linker))


def _object(folder: Path, command: list[str]) -> Object:
    output = command[command.index("-o") + 1]
    read = (line.strip() for line in _ask_ninja(folder, "deps", output).splitlines()[1:])
    paths = (os.path.normpath(os.path.join(folder, path)) for path in read)
    top = f"{ROOT}/"
    flags = [word for word in command[: command.index("-MD")] if word != "-Werror"]
    return Object(
        path=folder / output,
        source=command[-1].removeprefix(top),
        includes=frozenset(path.removeprefix(top) for path in paths if path.startswith(top)),
        compiler=tuple(word.replace(f"-I{top}", "-I") for word in flags),
    )


def _ask_ninja(folder: Path, *question: str) -> str:
    return subprocess.check_output(["ninja", "-t", *question], cwd=folder, text=True)
