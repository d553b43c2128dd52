"""Finds submissions that are near copies of each other, or of a solution in this repository.

copydetect drops comments and layout, and gives all variables one name. What is compared is the set
of all runs of what is left, less those that the starter has. Its winnowing is not used, because it
picks runs by Python's hash(), and so would give another figure each time.
"""

import itertools
from collections import defaultdict
from functools import lru_cache

from copydetect import utils  # type: ignore[import-untyped]

from tools.lab import mistakes, own_code
from tools.lab.catalog import SKETCH, Lab
from tools.lab.starter import Files, starter
from tools.setup import examples
from tools.setup.paths import DOCS, ROOT

RUN_LENGTH = 25  # copydetect's default.
MIN_RUNS = 300  # About 20 lines. There are few ways to write less.
# The share of the runs in the smaller of the two. Of 15 people's HTTP servers, no two shared more
# than 8%, and a copy with a line put in after every fifth kept 44% or more. The other labs give
# each function's signature and steps, so honest work is more alike there.
NEAR_IN_OWN_PROGRAM = 0.4
NEAR = 0.7
MAX_NAMED = 3
FIRST_SERVER = examples.FIRST.source  # The handout of own-server sends students to it.
EPOLL_PROXY = DOCS / "examples" / "epoll_proxy.cpp"


class Finder:
    def __init__(self, lab: Lab) -> None:
        self._near = NEAR_IN_OWN_PROGRAM if lab.is_own else NEAR
        self._given = _runs(starter(lab))
        solutions = {"the lab's solution": mistakes.solution(lab)}
        if lab.is_own:
            self._given |= _runs({FIRST_SERVER.name: FIRST_SERVER.read_bytes()})
            if lab.name == "own-proxy":  # Its chapter shows this one.
                self._given |= _runs({EPOLL_PROXY.name: EPOLL_PROXY.read_bytes()})
            servers = (path for path in mistakes.SERVERS.iterdir() if path.is_file())
            paths = [*servers, examples.POLL.source, *ROOT.glob(f"stages/*/{SKETCH}")]
            solutions = {
                f"our {path.relative_to(ROOT)}": {path.name: path.read_bytes()} for path in paths
            }
        self._solutions = {name: self._own_runs(files) for name, files in solutions.items()}
        self._works: dict[str, set[int]] = {}

    def add(self, name: str, files: Files) -> None:
        self._works[name] = self._own_runs(files)

    def flags(self) -> dict[str, list[str]]:
        near = defaultdict(list)
        for one, other in itertools.combinations(self._works, 2):
            if (share := _shared(self._works[one], self._works[other])) >= self._near:
                near[one].append((share, other))
                near[other].append((share, one))

        flags = {}
        for name, runs in self._works.items():
            ours = [(_shared(runs, solved), title) for title, solved in self._solutions.items()]
            found = [max(ours)] if max(ours)[0] >= self._near else []
            found += sorted(near[name], key=lambda pair: (-pair[0], pair[1]))
            flags[name] = [f"{share:.0%} like {other}" for share, other in found[:MAX_NAMED]]
            if len(found) > MAX_NAMED:
                flags[name].append(f"like {len(found) - MAX_NAMED} more")
        return flags

    def _own_runs(self, files: Files) -> set[int]:
        return _runs(files) - self._given


def _runs(files: Files) -> set[int]:
    runs: set[int] = set()
    for name, text in own_code.texts(files).items():
        runs |= _runs_in(text, own_code.language(name))
    return runs


@lru_cache(maxsize=64)  # Most of a C++ lab's files are the same in every submission.
def _runs_in(text: str, language: str) -> frozenset[int]:
    code, _ = utils.filter_code(text, "", language)
    return frozenset(utils.hashed_kgrams(code, RUN_LENGTH).tolist())


def _shared(one: set[int], other: set[int]) -> float:
    smaller = min(len(one), len(other))
    return len(one & other) / smaller if smaller >= MIN_RUNS else 0
