"""Runs the cases of the levels against a server, and reports on each."""

import fnmatch
import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from difflib import get_close_matches

from tools.levels import connections, crowds, endings, pressure, requests
from tools.levels.case import Case
from tools.levels.verdict import Result, judge
from tools.rig.launch import Program
from tools.rig.server import Server
from tools.rig.site import Site
from tools.setup.errors import UsageError

LEVELS = (
    requests.REPLY,
    requests.FILES,
    requests.PIECES,
    crowds.MANY,
    crowds.LARGE,
    connections.REUSE,
    endings.ENDINGS,
    crowds.IDLE,
    pressure.PRESSURE,
)
FORMAT = 1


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
    has_stopped = False
    for case in cases:
        result = Result.of(case, "not run") if has_stopped else judge(case, subject, site, patience)
        has_stopped |= not go_on and result.status in ("failed", "could not tell")
        yield result


def as_json(results: Sequence[Result]) -> str:
    """`level` is the highest that passed whole, with all below it."""
    passed = {result.name for result in results if result.status == "passed"}
    is_whole = [all(case.name in passed for case in level.cases) for level in LEVELS]
    level = [*is_whole, False].index(False)
    report = {"format": FORMAT, "level": level, "cases": [asdict(each) for each in results]}
    return json.dumps(report, indent=1) + "\n"
