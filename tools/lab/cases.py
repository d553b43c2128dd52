"""Runs one test against a student's program, and says in a line what went wrong."""

import fnmatch
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tools.lab import support
from tools.lab.catalog import Lab, Tests
from tools.lab.sandbox import FOLDER_MIB, Needs
from tools.lab.starter import GIVEN
from tools.lab.workshop import Setup
from tools.rig import processes
from tools.rig.processes import MEMORY_MIB, TOO_MUCH_MEMORY
from tools.setup.errors import LadderError
from tools.setup.sanitizers import fixed_addresses

HANG = GIVEN / "hang.sh"
WORD_BYTES = 32  # As in witness.cpp.
MOST_TASKS = 1024  # Stage 01 has two threads for each of 256 connections.
PATIENCE_SECONDS = 8  # For any one thing that the conformance suite waits for.
UNIT_SECONDS = 20
CONFORMANCE_SECONDS = 90
DIAGNOSIS_SECONDS = 20  # For hang.sh.
SLOW = 3  # What --slow multiplies them by.

TOO_MUCH_OUTPUT = f"it wrote more than {processes.MAX_OUTPUT_BYTES >> 20} MiB of output"
ENVIRONMENT = {
    "ASAN_OPTIONS": (
        f"hard_rss_limit_mb={MEMORY_MIB}:quarantine_size_mb=64:handle_abort=1:"
        "detect_stack_use_after_return=1"
    ),
    "TSAN_OPTIONS": "halt_on_error=1:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "GTEST_COLOR": "no",
    "CI": "true",  # Or code that called its mechanism unavailable would have the tests skipped.
}
# The first that matches the output is the verdict.
SIGNS = {
    r"(\S+) is not written yet": r"\1 is not written yet",
    "hard rss limit exhausted|allocation-size-too-big|out-of-memory": TOO_MUCH_MEMORY,
    r"Sanitizer: (SEGV|ABRT|FPE|BUS|stack-overflow)": r"it crashed (\1)",
    "LeakSanitizer: detected": "it leaks memory",
    r"(\w+Sanitizer): ([a-z][a-z -]*?)(?: on | \(|:|\n)": r"\1 found a fault: \2",
    r"runtime error: (.*)": r"undefined behaviour: \1",
    "File size limit exceeded": TOO_MUCH_OUTPUT,
    r"was killed by signal \d+ \((.*)\)": r"the server was killed by a signal: \1",
    r"(?m)^(?:.*\")?The mistake: ([^\"\n]*)": r"\1",
    r"(?s)The test was stopped after (\d+) s.*The program (\w+)": r"it hung for \1 s, and it \2",
    r"(?s)The program (\w+):.*(waited \S+ s in vain [^\"\n]*)": r"the server \1; the test \2",
    r"(waited \S+ s in vain [^\"\n]*)": r"the test \1",
}


@dataclass(frozen=True)
class Case:
    tests: Tests
    name: str

    @property
    def label(self) -> str:
        """Tells it from the same test with other flags, in a checkpoint."""
        return self.name if self.tests.is_unit else f"{self.name} {self._setting}"

    @property
    def _setting(self) -> str:
        sanitizer = ["tsan"] if self.tests.sanitizer == "tsan" else []
        return " ".join([*sanitizer, self.tests.suite, *self.tests.flags])

    def __str__(self) -> str:
        return self.name if self.tests.is_unit else f"{self.name} ({self._setting})"


@dataclass(frozen=True)
class Failure:
    what: str
    verdict: str
    output: str
    test: str = ""  # What --test takes, to run it again.
    read: str = ""  # What to read next, if the test knows better than its checkpoint.


def cases_of(lab: Lab, tests: Tests) -> list[Case]:
    """The names come from the checkout's programs, so no student's code can shorten the list."""
    if tests.is_unit:
        names = _listed(support.program(lab, tests.suite, tests.sanitizer).path)
    else:
        names = _listed(support.conformance_suite(), "--mechanism", lab.mechanism, tests.suite, "-")
    cases = []
    for pattern in tests.patterns:
        if not (found := fnmatch.filter(names, pattern)):
            raise LadderError(f"{lab.source} names {pattern}, and {tests.suite} has no such test")
        cases += [Case(tests, name) for name in found]
    return cases


@cache
def _listed(*command: str | Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "tests.json"
        flags = ["--gtest_list_tests", "--gtest_filter=*", f"--gtest_output=json:{report}"]
        subprocess.check_output([*fixed_addresses(), *command, *flags])
        suites = json.loads(report.read_text())["testsuites"]
    return [f"{suite['name']}.{test['name']}" for suite in suites for test in suite["testsuite"]]


def suite_command(lab: Lab, case: Case, server: Path, options: list[str]) -> list[str]:
    command = [*fixed_addresses(), str(support.conformance_suite()), *options]
    command += ["--mechanism", lab.mechanism]
    command += ["--excuse", "threads"] if lab.mechanism == "threads" else []
    return [*command, case.tests.suite, str(server), *case.tests.flags]


def run(
    lab: Lab, case: Case, program: Path, setup: Setup, unwanted: threading.Event
) -> Failure | bool:
    """True if it passes, and False if it was given up as `unwanted`."""
    scale = SLOW if setup.slow else 1
    seconds = scale * (UNIT_SECONDS if case.tests.is_unit else CONFORMANCE_SECONDS)
    if case.tests.is_unit:
        command = [*fixed_addresses(), "prlimit", "--core=0"]
        command += ["sh", str(HANG), str(seconds), str(program)]
        ours = [HANG]
    else:
        options = ["--patience", str(scale * PATIENCE_SECONDS), "--on-hang", str(HANG)]
        command = suite_command(lab, case, program, options)
        ours = [HANG, support.conformance_suite()]
    command.append(f"--gtest_filter={case.name}")
    word, (grader_end, test_end) = secrets.token_bytes(WORD_BYTES), socket.socketpair()
    with grader_end, test_end, _scratch() as scratch:
        grader_end.sendall(word)
        grader_end.shutdown(socket.SHUT_WR)
        environment = {**ENVIRONMENT, "TMPDIR": str(scratch)}
        if setup.sandbox:
            # A file system in memory does not hold O_DIRECT to its rules.
            on_disk = [scratch] if "--direct" in case.tests.flags else []
            environment["TMPDIR"] = str(scratch) if on_disk else "/tmp"
            needs = Needs([*ours, program.parent], on_disk, environment=environment)
            command = [*setup.sandbox.for_program(needs, MOST_TASKS), *command]
        ended = processes.run(
            command,
            seconds=seconds + DIAGNOSIS_SECONDS,
            folder=scratch,
            # ThreadSanitizer's own cap adds a second timer, and the server would not look idle.
            memory_bytes=MEMORY_MIB << 20 if case.tests.sanitizer == "tsan" else None,
            environment=environment,
            unwanted=_UnwantedOrFull(unwanted, scratch),
            stdin=test_end.fileno(),
        )
        # The conformance suite is a process apart from the server, so its status can be believed.
        is_witnessed = not case.tests.is_unit or _received(grader_end) == word + case.name.encode()
    if ended.status == 0 and is_witnessed:
        return True
    if ended.cut_short == "unwanted" and unwanted.is_set():
        return False
    return Failure(str(case), _verdict(ended, seconds), ended.output, case.label)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ladder-lab-") as name:
        (folder := Path(name) / "files").mkdir()
        folder.chmod(0o777)  # For the sandbox's user. The folder around it keeps others out.
        yield folder


class _UnwantedOrFull(threading.Event):
    """A folder on the disk has no limit on its size, so it is watched."""

    def __init__(self, unwanted: threading.Event, folder: Path) -> None:
        super().__init__()
        self._unwanted, self._folder = unwanted, folder

    def is_set(self) -> bool:
        used = 0
        for folder, _, names in os.walk(self._folder):
            for name in names:
                with suppress(OSError):
                    used += os.lstat(os.path.join(folder, name)).st_blocks * 512
        return self._unwanted.is_set() or used > FOLDER_MIB << 20


def _received(channel: socket.socket) -> bytes:
    try:
        return channel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return b""


def _verdict(ended: processes.Ended, seconds: int) -> str:
    if ended.cut_short == "output":
        return TOO_MUCH_OUTPUT
    if ended.cut_short == "memory":
        return TOO_MUCH_MEMORY
    if ended.cut_short == "unwanted":
        return f"it wrote more than {FOLDER_MIB} MiB of files"
    for sign, verdict in SIGNS.items():
        if found := re.search(sign, ended.output):
            return found.expand(verdict)
    if ended.cut_short == "time":
        return f"it hung: the test was stopped after {seconds} s"
    if 0 < (number := ended.status - 128) < signal.NSIG or (number := -ended.status) > 0:
        return f"it crashed ({signal.strsignal(number)})"
    if ended.status == 0:
        return "the program exited before the test was over"
    return "the result was not what the test expected"
