"""What a suite hands back to be run."""

from collections.abc import Callable
from dataclasses import dataclass

from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.results import Case
from tools.bench.trial import Trial
from tools.bench.views import View


@dataclass(frozen=True)
class Experiment:
    """One case, measured for each contender in each round."""

    case: Case
    contenders: list[Contender]
    run: Callable[[Trial], None]
    rounds: int
    seconds: float  # A guess at one run's length, for the estimate of time left.


@dataclass(frozen=True)
class Suite:
    name: str
    summary: str
    plan: Callable[[Bench], list[Experiment]]
    views: tuple[View, ...]
    protocols: tuple[str, ...] = ("http",)  # Of the peers that can take part.
    packages: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()  # CMake's, apart from the stages.
    takes_url: bool = False
    counts_calls: bool = True  # It takes a run of its own.
