"""Builds and tests a lab that starts from an empty file, where the levels are the tests."""

import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tools.lab import causes, inside, oral, sandbox, toolchains
from tools.lab.cases import Failure
from tools.lab.catalog import Tests
from tools.lab.sandbox import Needs
from tools.lab.starter import Files, write
from tools.lab.workshop import Setup
from tools.levels.case import SERVER
from tools.rig import processes
from tools.rig.building import BUILD_SCRIPT
from tools.setup import environment
from tools.setup.errors import LadderError, UnavailableError
from tools.setup.paths import BUILD, ROOT

MOST_TASKS = 256  # Processes and threads together. Level 8 allows 200.
GRADERS_TASKS = 32
# The build and each case have their own limits, so only a fault of the grader's reaches this one.
LAST_RESORT_SECONDS = 3600
NO_START = re.compile("before it listened|has not called listen")
MOST_FAILED_STARTS = 3
MOST_QUESTIONS_CHARACTERS = 20_000
# What programs say when they reach a limit of the sandbox.
LIMITS = {
    "No space left on device": f"{sandbox.FOLDER_MIB} MiB of files in its folder, and in /tmp",
    "(?i)cannot fork|fork: .*unavailable|start new thread|create native thread|spawn thread": (
        f"{MOST_TASKS} processes and threads"
    ),
}

Result = dict[str, str]  # One case, as `./ladder check --json` writes it.


class OwnServer:
    def __init__(self, levels: str, files: Files, setup: Setup) -> None:
        self._levels = levels
        self._setup, self._source = setup, setup.room / "source"
        self._files_bytes = sum(len(content) + 4096 for content in files.values())
        self._has_go = any(name.endswith(".go") for name in files)
        self._built = setup.room / "built.tar"  # Never unpacked outside the sandbox.
        self._failed_starts: list[Failure] = []
        self._has_started = False
        shutil.rmtree(self._source, ignore_errors=True)
        write(self._source, files)
        setup.let_the_sandbox_read(self._source)
        setup.let_the_sandbox_read(environment.ensure(["rig"]).parents[1])

    def check(
        self, tests: Tests, go_on: bool = False
    ) -> tuple[tuple[str, ...], tuple[Failure, ...]]:
        """The cases that passed, and those that failed.

        Raises UnavailableError if the machine or the grader is at fault.
        """
        if hopeless := self._hopeless():
            return (), (hopeless,)
        (pattern,) = tests.patterns
        passed, failures = [], []
        for result in self._results(pattern):
            if result["status"] == "not run" and not result["message"]:
                if not go_on or self._hopeless():
                    break
                (result,) = self._results(result["name"])
            if failure := self._judged(result):
                failures.append(failure)
            else:
                passed.append(result["name"])
        return tuple(passed), tuple(failures)

    def questions(self) -> str:
        """For an oral exam. Call it after the last check. It raises no error, which would cost the
        student a mark that is already earned.
        """
        if self._levels != SERVER:
            return ""
        if not self._has_started:
            return oral.not_recorded("it does not build, or does not listen")
        try:
            return str(self._inside("oral"))[:MOST_QUESTIONS_CHARACTERS]
        except (LadderError, OSError, ValueError) as error:
            return oral.not_recorded(str(error))

    def _hopeless(self) -> Failure | None:
        """What would fail every case. A server that never listens takes long to fail each."""
        if not self._has_started and len(self._failed_starts) >= MOST_FAILED_STARTS:
            return self._failed_starts[0]
        return self._build_failure

    @cached_property
    def _build_failure(self) -> Failure | None:
        if self._has_go:
            toolchains.fill_go_cache()
        self._built.write_bytes(b"")
        if not (ended := self._inside("build", str(self._source))):
            return None
        how = f"passed its limit on {ended['cut_short']}" if ended["cut_short"] else "failed"
        return self._explained(Failure("The build", f"{BUILD_SCRIPT} {how}", ended["output"]))

    def _results(self, pattern: str) -> list[Result]:
        """It stops at the first failure."""
        flags = ["--lab", self._levels, "--level", pattern.partition(".")[0], "--tests", pattern]
        report = self._inside("check", *flags, *["--patient"] * self._setup.slow)
        return list(report["cases"])

    def _judged(self, result: Result) -> Failure | None:
        name, status = result["name"], result["status"]
        verdict, _, rest = result["message"].partition("\n")
        if status not in ("passed", "failed"):
            raise UnavailableError(f"the case {name} has no verdict: {verdict}")
        if status == "passed" or not NO_START.search(verdict):
            self._has_started = True
        if status == "passed":
            return None
        rule = f"The rule ({result['source']}): {result['rule']}"
        failure = Failure(name, verdict, f"{rest}\n{rule}", name, result.get("read", ""))
        if self._has_started:
            return self._with_limit_named(failure)
        self._failed_starts.append(self._explained(replace(failure, output=self._first_output)))
        return self._failed_starts[-1]

    @cached_property
    def _first_output(self) -> str:
        return str(self._inside("start", self._levels))

    def _explained(self, failure: Failure) -> Failure:
        causes.blame_the_machine(failure.output, self._path)
        if library := causes.missing_library(failure.output):
            return replace(failure, verdict=f"{failure.verdict}; {library}")
        return self._with_limit_named(failure)

    def _with_limit_named(self, failure: Failure) -> Failure:
        for sign, limit in LIMITS.items():
            if self._setup.sandbox and re.search(sign, failure.output):
                return replace(failure, verdict=f"{failure.verdict}; it may have {limit}")
        return failure

    @cached_property
    def _path(self) -> str:
        folders = toolchains.search_path()
        if box := self._setup.sandbox:
            folders = box.can_see(folders, toolchains.folders())
        return os.pathsep.join(dict.fromkeys([*folders, f"{sys.base_prefix}/bin"]))

    def _inside(self, action: str, *arguments: str) -> Any:
        """Runs inside.py, and returns its answer."""
        python = environment.PYTHON
        folder, scratch, home = self._empty_folders()
        variables = {"PATH": self._path, "LADDER_BUILD": str(BUILD), **toolchains.offline(home)}
        variables[inside.SCRATCH_VARIABLE] = str(scratch)
        around = []
        if box := self._setup.sandbox:
            readable = [self._source, ROOT / "tools", environment.VENV, python.resolve().parents[1]]
            readable += [*toolchains.folders(), *[toolchains.GO_CACHE] * self._has_go]
            size = sandbox.FOLDER_MIB << 20
            variables[inside.TASKS_VARIABLE] = str(MOST_TASKS)
            temporary = {folder: size + self._files_bytes, scratch: size}
            needs = Needs(
                readable, temporary=temporary, environment=variables, user_id=action == "oral"
            )
            around = box.for_program(needs, MOST_TASKS + GRADERS_TASKS)
        mode = "wb" if action == "build" else "rb"
        with self._built.open(mode) as built, tempfile.TemporaryFile() as answer:
            ended = processes.run(
                [*around, python, "-I", inside.__file__, action, folder, *arguments],
                seconds=LAST_RESORT_SECONDS,
                folder=self._setup.room,
                environment=variables,
                stdin=built,
                stdout=answer,
            )
            if ended.status != 0:
                said = processes.last_words(ended.output) or processes.ending(ended.status)
                raise UnavailableError(f"the check could not be run: {said}")
            answer.seek(0)
            return json.load(answer)

    def _empty_folders(self) -> list[Path]:
        """For the student's files, for the check's, and for the caches of compilers."""
        if self._setup.sandbox:
            return [Path("/lab"), Path("/check"), Path("/tmp")]
        top = self._setup.room / "work"
        shutil.rmtree(top, ignore_errors=True)
        folders = [top / name for name in ("lab", "check", "home")]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        return folders
