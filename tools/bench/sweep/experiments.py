"""Turns a design into cases: one for each combination of its levels."""

import itertools
import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from tools.bench import metrics
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment
from tools.bench.results import OWN_PAGE, Case
from tools.bench.suites import idle
from tools.bench.sweep import exchange, generator
from tools.bench.sweep.flags import CLOSED, WHOLE_CORE, Design
from tools.bench.sweep.generator import Point
from tools.bench.trial import Lasting, Trial
from tools.rig import site
from tools.setup.errors import FailedError, LadderError, UnableError, UsageError, say

START_SECONDS = 0.3  # A guess at what a run takes beyond its length.
TRY_MILLISECONDS = 200
TRY_TIMEOUT = 3
SEEDS = 1_000_000
Cases = list[tuple[Case, Point, list[Contender]]]


def cases(bench: Bench, design: Design, contenders: list[Contender]) -> Cases:
    """`design` has its length. Servers with one page are asked for that, in cases of their own."""
    found: Cases = []
    with_page = [one for one in contenders if one.own_page is not None]
    with_page *= "size" not in design.levels
    others = [one for one in contenders if one not in with_page]
    for those in filter(None, (others, with_page)):
        for values in itertools.product(*design.levels.values()):
            chosen = dict(zip(design.levels, values, strict=True))
            point = _point(design, chosen)
            point = replace(point, file=OWN_PAGE) if those is with_page else point
            _require_descriptors(bench, point)
            case = _case(design, point, chosen.get("share"))
            found.append((case, point, idle.able_to_hold(bench, those, point.idle)))
    bench.notes += _notes(bench, design)
    return found


def experiment(
    design: Design, case: Case, point: Point, those: list[Contender], formula: bool
) -> Experiment:
    rounds: Counter[str] = Counter()
    first_seed = random.randrange(SEEDS)

    def run(trial: Trial) -> None:
        # In one round, everyone gets the same requests at the same times.
        rounds[trial.contender.name] += 1
        seed = (first_seed + rounds[trial.contender.name]) % SEEDS
        generator.measure(trial, design, point, seed, formula)

    return Experiment(case, those, run, 3, point.milliseconds / 1000 + START_SECONDS)


def try_the_files(bench: Bench, design: Design, contender: Contender) -> None:
    """A mistake in a file would void every cell, one after another."""
    try:
        _try(bench, design, contender, Point(100, connections=1, timeout=TRY_TIMEOUT))
    except FailedError as error:
        is_about_bytes = '"' in str(error) and "--line-ends" not in design.words
        hint = f". {exchange.HINT}" * is_about_bytes
        raise LadderError(f"{contender.name} cannot be measured: {error}{hint}") from None


def choose_rates(
    bench: Bench, design: Design, contenders: list[Contender], steps: int
) -> list[int]:
    """Equal steps to a little beyond what the fastest contender serves in a closed loop."""
    say("trying each contender in a closed loop, to choose the rates")
    trying = replace(design, milliseconds=TRY_MILLISECONDS)
    most = []
    for case, point, those in cases(bench, trying, contenders):
        share = int(case.get("share", 0))
        for contender in those:
            with suppress(FailedError, UnableError):  # Its cells will say what is wrong.
                most.append(_try(bench, design, contender, point, share))
    if not any(most):
        return [100]
    step = 1.15 * max(most) / steps
    rates = [step * number for number in range(1, steps + 1)]
    if (slowest := min(filter(None, most))) < 2 * step:
        rates.append(slowest / 4)
    return sorted({min(max(int(float(f"{rate:.2g}")), 1), 10**6) for rate in rates})


def file_name(size: int) -> str:
    return next((name for name, each in site.SIZES.items() if each == size), str(size))


def _try(bench: Bench, design: Design, contender: Contender, point: Point, share: int = 0) -> float:
    with ExitStack() as stack:
        trial = Trial(bench, contender, False, Lasting(stack), share)
        generator.measure(trial, design, point, seed=0)
    return trial.figures["rate"] or 0


def _point(design: Design, chosen: dict[str, int]) -> Point:
    return Point(
        design.milliseconds,
        rate=chosen.get("rate", CLOSED),
        connections=chosen.get("connections", 1 if "idle" in chosen else Point.connections),
        file=file_name(chosen["size"]) if "size" in chosen else Point.file,
        depth=chosen.get("depth", Point.depth),
        threads=chosen.get("threads", Point.threads),
        idle=chosen.get("idle", Point.idle),
    )


def _case(design: Design, point: Point, share: int | None) -> Case:
    """It has all that sets one load apart from another, since `compare` pairs equal cases."""
    case: Case = {"program": Path(design.program).name} if design.program else {}
    if design.files:
        case["request"] = exchange.label(design.files["--request"])
    else:
        case["file"] = point.file
    if design.slow_one_in:
        slow = exchange.label(design.files["--slow-request"])
        case["slow"] = f"one in {design.slow_one_in:,} is {slow}"
    case |= {"offered": point.rate or metrics.CLOSED_LOOP, "connections": point.connections}
    usual = {"depth": Point.depth, "threads": Point.threads, "idle": Point.idle}
    for name, value in usual.items():
        if design.levels.get(name, [value]) != [value]:
            case[name] = getattr(point, name)
    if share and design.levels["share"] != [WHOLE_CORE]:
        case["share"] = share
    if design.reconnect:
        case["reconnect"] = "a new connection for each request"
    if design.patience_ms:
        case["patience"] = f"clients give up after {design.patience_ms:,} ms"
    return case | {"length": f"runs of {point.milliseconds / 1000:g} s"}


def _require_descriptors(bench: Bench, point: Point) -> None:
    if (wanted := point.connections + point.idle) > (most := idle.most_connections(bench)):
        raise UsageError(f"only {most:,} connections fit, and not {wanted:,}; {idle.RAISE_LIMIT}")


def _notes(bench: Bench, design: Design) -> list[str]:
    notes = []
    if min(design.levels.get("share", [WHOLE_CORE])) < WHOLE_CORE:
        notes.append(
            "A server with a share of a core is paused for milliseconds at a time, and its "
            "latencies include those pauses."
        )
    elif max(design.levels.get("threads", [1])) >= len(bench.cores) > 1:
        notes.append(
            f"This machine has {len(bench.cores)} cores. With that many server threads or more, "
            "the generator shares them, so those figures do not show what more cores would gain."
        )
    return notes
