"""./ladder lab check --test: runs one test again, and shows all of it or puts it under gdb."""

import fnmatch
import os
import re
import signal
import subprocess
import threading
from dataclasses import replace

from tools.lab import cases, report
from tools.lab.cases import Case, Failure
from tools.lab.catalog import Checkpoint
from tools.lab.grader import Grader
from tools.lab.workshop import BuildError
from tools.levels import runner
from tools.setup import packages
from tools.setup.errors import LadderError, UsageError, say


def run(grader: Grader, checkpoints: list[Checkpoint], name: str) -> int:
    if grader.lab.is_own:
        return _level(grader, checkpoints, name)
    every = (c for p in checkpoints for tests in p.tests for c in cases.cases_of(grader.lab, tests))
    # Lazily, so that only the tests up to this one have to be built.
    if not (case := next((c for c in every if c.label.lower() == name.lower()), None)):
        raise UsageError(f"there is no test {name} here; copy its name from a failed check")
    try:
        if grader.setup.debug:
            return _debug(grader, case)
        result = grader.run(case, threading.Event())
    except BuildError as error:
        result = Failure("The build", str(error), error.output)
    return _show(str(case), result if isinstance(result, Failure) else None)


def _level(grader: Grader, checkpoints: list[Checkpoint], name: str) -> int:
    if grader.setup.debug:
        raise UsageError("start your server in its own debugger, and use ./ladder check --attach")
    name = runner.case_named(name, grader.lab.levels).name
    for tests in (tests for point in checkpoints for tests in point.tests):
        if fnmatch.fnmatch(name, tests.patterns[0]):
            _, failures = grader.own_server.check(replace(tests, patterns=(name,)))
            return _show(name, failures[0] if failures else None)
    raise UsageError(f"there is no case {name} here; see ./ladder check --list")


def _show(name: str, failure: Failure | None) -> int:
    if failure:
        print(f"FAILED  {report.summary(failure)}\n{report.excerpt(failure.output, most=2000)}")
    else:
        print(f"passed  {name}")
    return 1 if failure else 0


def _debug(grader: Grader, case: Case) -> int:
    packages.ensure(["gdb"])
    program = grader.workshop.program(case.tests.target, case.tests.sanitizer)
    environment = {**os.environ, **cases.ENVIRONMENT}
    # LeakSanitizer needs ptrace for itself. An abort is where gdb stops.
    environment["ASAN_OPTIONS"] += ":detect_leaks=0:abort_on_error=1"
    environment["TSAN_OPTIONS"] += ":abort_on_error=1"
    gdb = ["gdb", "-q", f"--directory={grader.workshop.source}"]
    only = f"--gtest_filter={case.name}"
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb.
    if case.tests.is_unit:
        say("set breakpoints, then type run; gdb also stops where the test fails")
        command = [*gdb, "--args", str(program), only, "--gtest_break_on_failure"]
        return subprocess.run(command, env=environment).returncode

    command = cases.suite_command(grader.lab, case, program, ["--wait-for-debugger"])
    suite = subprocess.Popen(
        [*command, only],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    assert suite.stdout
    found = (re.match(r"waiting for a debugger: (\d+)", line) for line in suite.stdout)
    if not (waiting := next(filter(None, found), None)):
        raise LadderError("the server ended before it listened; run this without --debug")
    threading.Thread(target=lambda: [print(line, end="") for line in suite.stdout or ()]).start()
    say("the server listens; set breakpoints, then type continue to let the test's clients in")
    subprocess.run([*gdb, "-ex", "handle SIGTERM SIGPIPE nostop pass", "-p", waiting[1]])
    return 0
