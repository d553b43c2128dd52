"""Runs the cases of the levels against a server, and reports on each."""

import fnmatch
import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from difflib import get_close_matches

from tools.levels import connections, crowds, endings, pressure, requests
from tools.levels.case import PROXY, SERVER, Case
from tools.levels.proxy import caching, failures, flow, forwarding, reuse
from tools.levels.verdict import Attached, Result, judge
from tools.rig.launch import Program
from tools.rig.naming import MANIFEST, Subject
from tools.rig.site import Site
from tools.setup.errors import UsageError

SERVER_LEVELS = (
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
PROXY_LEVELS = (
    forwarding.ONE,
    forwarding.HEADS,
    forwarding.BODIES,
    flow.MANY,
    flow.LARGE,
    reuse.REUSE,
    failures.FAILING,
    failures.SEVERAL,
    caching.CACHE,
)
LEVELS = {SERVER: SERVER_LEVELS, PROXY: PROXY_LEVELS}  # By lab.
FORMAT = 1


def lab_of(subject: Subject | None) -> str:
    """A folder from `lab start` says which lab it is for. Anything else is taken for a server."""
    if subject and subject.path and subject.kind == "folder":
        with suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads((subject.path / MANIFEST).read_bytes())["lab"] == PROXY:
                return PROXY
    return SERVER


def cases_of(lab: str) -> list[Case]:
    return [case for level in LEVELS[lab] for case in level.cases]


def chosen(lab: str, level: int, pattern: str | None) -> list[Case]:
    cases = [case for each in LEVELS[lab][:level] for case in each.cases]
    cases = [case for case in cases if fnmatch.fnmatch(case.name, (pattern or "*").lower())]
    if not cases:
        raise UsageError(f"levels 1 to {level} have no case {pattern}; see --list")
    return cases


def case_named(typed: str, lab: str = SERVER) -> Case:
    """Its level's number may be left out. It may start with a lab, as in own-proxy/2.via."""
    word = typed.strip().lower().replace("_", "-").replace(" ", "-")
    if word.partition("/")[0] in LEVELS:
        lab, _, word = word.partition("/")
    cases = {case.name: case for case in cases_of(lab)}
    for name, case in cases.items():
        if word in (name, name.partition(".")[2]):
            return case
    close = get_close_matches(word, cases, n=1)
    advice = f"try {close[0]}" if close else f"see ./ladder check --list --lab {lab}"
    raise UsageError(f"there is no case {typed!r}; {advice}")


def listing(lab: str, cases: Sequence[Case]) -> str:
    lines = []
    for level in LEVELS[lab]:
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


def as_table(level: int, lab: str = SERVER) -> str:
    """For the handout."""
    cases = LEVELS[lab][level - 1].cases
    rows = [f"| `{case.name}` | {case.rule} | {case.source} |" for case in cases]
    return "\n".join(["| Case | Rule | From |", "|---|---|---|", *rows])


def run(
    cases: Sequence[Case], subject: Program | Attached, site: Site, patience: float, go_on: bool
) -> Iterator[Result]:
    has_stopped = False
    for case in cases:
        result = Result.of(case, "not run") if has_stopped else judge(case, subject, site, patience)
        has_stopped |= not go_on and result.status in ("failed", "could not tell")
        yield result


def as_json(lab: str, results: Sequence[Result]) -> str:
    """`level` is the highest that passed whole, with all below it."""
    passed = {result.name for result in results if result.status == "passed"}
    is_whole = [all(case.name in passed for case in level.cases) for level in LEVELS[lab]]
    level = [*is_whole, False].index(False)
    report = {"format": FORMAT, "level": level, "cases": [asdict(each) for each in results]}
    return json.dumps(report, indent=1) + "\n"
