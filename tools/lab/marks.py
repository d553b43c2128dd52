"""Which checkpoints count, and for how much."""

import argparse
import re
from dataclasses import dataclass

from tools.lab.catalog import Checkpoint, Lab
from tools.setup.errors import UsageError

FULL_MARKS = 100
MAX_WEIGHT = 1000


@dataclass(frozen=True)
class Scheme:
    weights: dict[Checkpoint, int]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoints", metavar="LIST", help="those that count, such as 1-3,5")
    parser.add_argument(
        "--weights", metavar="LIST", help="their marks, such as 10,20,30,40; default: 100 in all"
    )


def scheme(lab: Lab, checkpoints: str | None = None, weights: str | None = None) -> Scheme:
    chosen = lab.checkpoints if checkpoints is None else _chosen(lab, checkpoints)
    if lab.bug and chosen[0].number != 1:
        raise UsageError("a hunt's first checkpoint must count, and come first")
    if weights is None:
        share, left = divmod(FULL_MARKS, len(chosen))
        return Scheme({point: share + (index < left) for index, point in enumerate(chosen)})
    words = weights.replace(",", " ").split()
    is_valid = all(re.fullmatch("[0-9]{1,4}", word) and int(word) <= MAX_WEIGHT for word in words)
    if not is_valid or len(words) != len(chosen):
        raise UsageError(
            f"--weights needs {len(chosen)} whole numbers up to {MAX_WEIGHT}, one for each"
        )
    return Scheme(dict(zip(chosen, map(int, words), strict=True)))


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
