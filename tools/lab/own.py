"""Builds and tests the lab that starts from an empty file, where the levels are the tests."""

import re
import shutil
import sys
from functools import cached_property
from pathlib import Path

from tools.lab.cases import Failure
from tools.lab.catalog import Tests
from tools.lab.starter import Files, write
from tools.lab.workshop import Setup
from tools.rig import processes
from tools.rig.building import BUILD_SCRIPT, run_build_script
from tools.rig.naming import RUN_SCRIPT
from tools.setup.environment import PYTHON, VENV
from tools.setup.paths import BUILD, ROOT

LEVEL_SECONDS = 300


class OwnServer:
    def __init__(self, files: Files, setup: Setup) -> None:
        self._setup, self._folder = setup, setup.room / "source"
        shutil.rmtree(self._folder, ignore_errors=True)
        write(self._folder, files)

    @cached_property
    def _build_failure(self) -> Failure | None:
        if not (ended := run_build_script(self._folder, self._setup.around(self._folder))):
            return None
        how = f"passed its limit on {ended.cut_short}" if ended.cut_short else "failed"
        return Failure("The build", f"{BUILD_SCRIPT} {how}", ended.output) if ended.status else None

    def check(self, tests: Tests, go_on: bool = False) -> tuple[tuple[str, ...], Failure | None]:
        """The cases that passed, and the first that did not."""
        if self._build_failure:
            return (), self._build_failure
        (pattern,) = tests.patterns
        command = [str(PYTHON), "-I", f"{ROOT}/tools/__main__.py", "check", f"./{RUN_SCRIPT}"]
        command += ["--level", pattern.partition(".")[0], "--tests", pattern]
        command += ["--patient"] if self._setup.slow else []
        command += ["--all"] if go_on else []
        ours = [ROOT / "tools", Path(sys.base_prefix), VENV]
        ended = processes.run(
            [*self._setup.around(self._folder, ours, {"LADDER_BUILD": str(BUILD)}), *command],
            seconds=LEVEL_SECONDS,
            folder=self._folder,
        )
        passed = tuple(re.findall(r"(?m)^passed +(\S+)", ended.output))
        if ended.status == 0:
            return passed, None
        if found := re.search(r"(?ms)^FAILED +(\S+): (.*?)\n(.*?)^ +Run it again", ended.output):
            return passed, Failure(found[1], found[2], re.sub("(?m)^ {9}", "", found[3]), found[1])
        why = f"it took more than {LEVEL_SECONDS} s" if ended.cut_short else "it could not be run"
        return passed, Failure("The level", why, ended.output)
