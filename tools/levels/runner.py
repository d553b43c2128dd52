"""Runs the cases of the levels against a server, and reports on each."""

import fnmatch
import json
import signal
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from typing import Literal

from tools.levels import connections, crowds, requests
from tools.levels.case import Case
from tools.rig import launch, processes
from tools.rig.launch import Program
from tools.rig.replies import shown
from tools.rig.script import Script
from tools.rig.server import Server
from tools.rig.site import Site
from tools.setup.errors import FailedError, UnableError, UsageError

LEVELS = (
    requests.REPLY,
    requests.FILES,
    requests.PIECES,
    crowds.MANY,
    crowds.LARGE,
    connections.REUSE,
    connections.ENDINGS,
    crowds.IDLE,
)
FORMAT = 1
MEMORY_BYTES = processes.MEMORY_MIB << 20
OUTPUT_LINES = 10  # Of the server's, in a failure.
CASE_SECONDS = 90


@dataclass(frozen=True)
class Result:
    name: str
    rule: str
    source: str
    status: Literal["passed", "failed", "not run"]
    message: str = ""


def chosen(level: int, pattern: str | None) -> list[Case]:
    cases = [case for each in LEVELS[:level] for case in each.cases]
    cases = [case for case in cases if fnmatch.fnmatch(case.name, (pattern or "*").lower())]
    if not cases:
        raise UsageError(f"levels 1 to {level} have no case {pattern}; see --list")
    return cases


def case_named(typed: str) -> Case:
    """Its level's number may be left out."""
    cases = {case.name: case for level in LEVELS for case in level.cases}
    word = typed.strip().lower().replace("_", "-").replace(" ", "-")
    for name, case in cases.items():
        if word in (name, name.partition(".")[2]):
            return case
    close = get_close_matches(word, cases, n=1)
    advice = f"try {close[0]}" if close else "see ./ladder check --list"
    raise UsageError(f"there is no case {typed!r}; {advice}")


def listing(cases: Sequence[Case]) -> str:
    lines = []
    for level in LEVELS:
        if own := [case for case in level.cases if case in cases]:
            lines.append(f"Level {level.number}: {level.title}")
        for case in own:
            lines.append(
                textwrap.fill(
                    f"{case.rule} ({case.source})",
                    100,
                    initial_indent=f"  {case.name:30}",
                    subsequent_indent=" " * 32,
                )
            )
    return "\n".join(lines)


def as_table(level: int) -> str:
    """For the handout."""
    rows = [f"| `{case.name}` | {case.rule} | {case.source} |" for case in LEVELS[level - 1].cases]
    return "\n".join(["| Case | Rule | From |", "|---|---|---|", *rows])


def run(
    cases: Sequence[Case], subject: Program | Server, site: Site, patience: float, go_on: bool
) -> Iterator[Result]:
    has_failed = False
    for case in cases:
        about = (case.name, case.rule, case.source)
        if has_failed and not go_on:
            yield Result(*about, "not run")
            continue
        try:
            with (
                _server_for(case, subject, site) as server,
                Script(server, site, patience) as script,
            ):
                _check_and_explain(case, script)
            yield Result(*about, "passed")
        except UnableError as reason:
            yield Result(*about, "not run", str(reason))
        except FailedError as error:
            has_failed = True
            yield Result(*about, "failed", str(error))


@contextmanager
def _server_for(case: Case, subject: Program | Server, site: Site) -> Iterator[Server]:
    """A program is started afresh for each case, so that no case pays for an earlier one."""
    if isinstance(subject, Server):
        if case.idle_seconds:
            raise UnableError("it must start the server itself, to set IDLE_SECONDS")
        yield subject
        return
    setup = replace(case.setup, root=site.root)
    with launch.started(subject, setup, launch.Options(memory_bytes=MEMORY_BYTES)) as server:
        yield server


def check(case: Case, script: Script) -> None:
    def give_up(_signal: int, _frame: object) -> None:
        raise FailedError(f"the case was stopped after {CASE_SECONDS} s")

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(CASE_SECONDS)
    try:
        case.check(script)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


def _check_and_explain(case: Case, script: Script) -> None:
    try:
        check(case, script)
    except FailedError as error:
        notes, process = [str(error)], script.server.process
        is_running = process is not None and process.status(0.2) is None
        if "gave up" in notes[0] and is_running:
            state = "sleeps: it waits for something else" if script.server_rests() else "spins"
            notes.append(f"Meanwhile the server {state}.")
        if script.clients and (sent := script.clients[-1].sent):
            notes.append(f"The newest client had sent {shown(sent)}.")
        if process and is_running and (lines := process.output().strip().splitlines()):
            notes += ["The server's last output:", *lines[-OUTPUT_LINES:]]
        raise FailedError("\n".join(notes)) from None


def as_json(results: Sequence[Result]) -> str:
    """`level` is the highest that passed whole, with all below it."""
    passed = {result.name for result in results if result.status == "passed"}
    is_whole = [all(case.name in passed for case in level.cases) for level in LEVELS]
    level = [*is_whole, False].index(False)
    report = {"format": FORMAT, "level": level, "cases": [asdict(each) for each in results]}
    return json.dumps(report, indent=1) + "\n"
