"""Which checkpoints and cases count, and for how much."""

import argparse
import difflib
import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tools.lab import cases
from tools.lab.catalog import Checkpoint, Lab, Tests
from tools.levels import runner
from tools.setup.errors import UsageError

FULL_MARKS = 100
MAX_WEIGHT = 1000


@dataclass(frozen=True)
class Scheme:
    # After the lab's checkpoints come the cases that have marks of their own. Each is a checkpoint
    # with that one test, and has the test's name as its title.
    weights: dict[Checkpoint, float]

    @property
    def most(self) -> float:
        return total(self.weights.values())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoints", metavar="LIST", help="those that count, such as 1-3,5")
    parser.add_argument(
        "--weights", metavar="LIST", help="their marks, and any case's: 10,22.5,30,2.missing=5"
    )


def total(marks: Iterable[float]) -> float:
    """A weight has at most two decimals, so rounding takes away only what adding floats put in."""
    return round(sum(marks), 2)


def shown(mark: float) -> str:
    return f"{mark:.2f}".rstrip("0").removesuffix(".")


def scheme(
    lab: Lab, checkpoints: str | None = None, weights: str | None = None, full: float = FULL_MARKS
) -> Scheme:
    """Checkpoints without weights share what the cases leave of `full`."""
    chosen = lab.checkpoints if checkpoints is None else _chosen(lab, checkpoints)
    if lab.bug and chosen[0].number != 1:
        raise UsageError("a hunt's first checkpoint must count, and come first")
    words = re.sub(" *= *", "=", weights or "").replace(",", " ").split()
    numbers = [_weight(word) for word in words if "=" not in word]
    named = [word.rpartition("=") for word in words if "=" in word]
    by_case = {_case(lab, chosen, name): _weight(weight) for name, _, weight in named}
    if len(by_case) < len(named):
        raise UsageError("--weights names a case twice")
    if not numbers and (weights is None or by_case):
        numbers = _shares(total([full, -sum(by_case.values())]), len(chosen), full)
    if len(numbers) != len(chosen):
        raise UsageError(
            f"--weights has {len(numbers)} numbers for {len(chosen)} checkpoints; "
            "give one for each, and write a decimal with a point, as in 7.5"
        )
    return Scheme(dict(zip(chosen, numbers, strict=True)) | by_case)


def _weight(word: str) -> float:
    if not re.fullmatch(r"[0-9]{1,4}|[0-9]{0,4}\.[0-9]{1,2}", word) or float(word) > MAX_WEIGHT:
        raise UsageError(
            f"in --weights, {word!r} is not a number from 0 to {MAX_WEIGHT} with at most two "
            "decimals, nor CASE=NUMBER"
        )
    return float(word) if "." in word else int(word)


def _shares(marks: float, count: int, full: float) -> list[float]:
    if marks < 0:
        raise UsageError(f"the cases have more than {shown(full)} marks; weigh the checkpoints too")
    # Out of 10, whole marks would make one checkpoint worth twice another.
    if full >= FULL_MARKS and marks == int(marks):
        share, left = divmod(int(marks), count)
        return [share + (index < left) for index in range(count)]
    share, left = divmod(round(marks * 100), count)
    return [(share + (index < left)) / 100 for index in range(count)]


def _case(lab: Lab, chosen: Sequence[Checkpoint], name: str) -> Checkpoint:
    if lab.bug:
        raise UsageError("a hunt's cases have no marks of their own")
    known: list[str] = []
    for point in chosen:
        names = {tests: _names(lab, tests) for tests in point.tests}
        if having := [tests for tests in point.tests if name in names[tests]]:
            alone = tuple(replace(tests, patterns=(name,)) for tests in having)
            return replace(point, title=name, tests=alone)
        known += (each for listed in names.values() for each in listed)
    advice = "".join(f"; try {close}" for close in difflib.get_close_matches(name, known, n=1))
    raise UsageError(f"no checkpoint that counts has a case {name!r}{advice}")


def _names(lab: Lab, tests: Tests) -> list[str]:
    if not lab.is_own:
        return [case.name for case in cases.cases_of(lab, tests)]
    names = [case.name for case in runner.cases_of(lab.levels)]
    return [name for pattern in tests.patterns for name in fnmatch.filter(names, pattern)]


def _chosen(lab: Lab, typed: str) -> tuple[Checkpoint, ...]:
    count = len(lab.checkpoints)
    wrong = UsageError(
        f"{lab.name} has checkpoints 1 to {count}; name each once, as in 1-2,{count}"
    )
    numbers: list[int] = []
    for word in re.sub(" *- *", "-", typed).replace(",", " ").split():
        found = re.fullmatch("([0-9]{1,2})(?:-([0-9]{1,2}))?", word)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= count:
            raise wrong
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    if not numbers or len(set(numbers)) < len(numbers):
        raise wrong
    return tuple(lab.checkpoints[number - 1] for number in numbers)
