"""Runs the cases of the levels against a server, and reports on each."""

import fnmatch
import json
import resource
import signal
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from tools.levels import connections, crowds, requests, site
from tools.levels.case import Case
from tools.levels.client import CaseError, shown
from tools.levels.server import MOST_CONNECTIONS, Attached, NotRunError, Place, Server, Started
from tools.setup.errors import UsageError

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
PATIENCE_SECONDS = 5  # For any one thing that a client waits for.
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


@contextmanager
def prepared(serves: Path | None, patience: float) -> Iterator[Place]:
    """Writes the files: into a folder of our own, or for a while below the one that is served."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * MOST_CONNECTIONS), most))
    with ExitStack() as cleanup:

        def new_folder(inside: Path | None) -> Path:
            made = tempfile.TemporaryDirectory(prefix="ladder-check-", dir=inside)
            return Path(cleanup.enter_context(made)).resolve()

        outside = new_folder(None)
        outside.chmod(0o755)
        (secret := outside / "secret.txt").write_bytes(site.SECRET)
        site.write(folder := new_folder(serves or outside))
        if serves:
            yield Place(serves.resolve(), f"/{folder.name}/", secret, patience)
        else:
            yield Place(folder, "/", secret, patience)


def run(cases: Sequence[Case], subject: Started | Attached, go_on: bool) -> Iterator[Result]:
    has_failed = False
    for case in cases:
        about = (case.name, case.rule, case.source)
        try:
            if has_failed and not go_on:
                raise NotRunError
            with subject.server(case.idle_seconds) as server:
                _check(case, server)
            yield Result(*about, "passed")
        except NotRunError as reason:
            yield Result(*about, "not run", str(reason))
        except CaseError as error:
            has_failed = True
            yield Result(*about, "failed", str(error))


def _check(case: Case, server: Server) -> None:
    def give_up(_signal: int, _frame: object) -> None:
        raise CaseError(f"the case was stopped after {CASE_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(CASE_SECONDS)
    try:
        case.check(server)
    except CaseError as error:
        notes = [str(error)]
        if "gave up" in notes[0] and server.find_pids():
            state = "sleeps: it waits for something else" if server.sleeps() else "spins"
            notes.append(f"Meanwhile the server {state}.")
        if server.clients and (sent := server.clients[-1].sent):
            notes.append(f"The newest client had sent {shown(sent)}.")
        raise CaseError("\n".join(notes)) from None
    finally:
        signal.alarm(0)
        for client in server.clients:
            client.reset()


def as_json(results: Sequence[Result]) -> str:
    """`level` is the highest that passed whole, with all below it."""
    passed = {result.name for result in results if result.status == "passed"}
    is_whole = [all(case.name in passed for case in level.cases) for level in LEVELS]
    level = [*is_whole, False].index(False)
    report = {"format": FORMAT, "level": level, "cases": [asdict(each) for each in results]}
    return json.dumps(report, indent=1) + "\n"
