"""The command line of `./ladder bench load`."""

import argparse
import math
import shlex
from dataclasses import replace
from pathlib import Path

from tools.bench import command, doubts, metrics
from tools.bench.choices import Choices, choose
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import LOAD
from tools.bench.sweep import experiments, flags, generator, protocol, sections
from tools.bench.sweep.flags import CLOSED, Design
from tools.rig import naming, replies
from tools.rig.naming import Subject
from tools.setup.errors import UsageError

AT = replace(flags.RATE, flag="--at", takes="1 to 1M", words={})
SUITE = Suite(LOAD, "", lambda _: [], (), targets=(generator.TARGET,), counts_calls=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]"
    parser.epilog = (
        "Without --rate, it finds what the servers can do, and sweeps the rate up to that. If "
        "something else is swept, the loop is closed instead."
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="fewer rates, and runs of 0.25 s in place of 1 s")
    add("--stages", nargs="+", action="extend", metavar="STAGE", help="only these servers")
    add("--peers", nargs="*", metavar="PEER", help="install and add these, or all")
    naming.add_binary_flag(parser)
    add("--at", nargs="+", metavar="RATE", help="where to take the whole distribution, to p99.9")
    add("--formula", action="store_true", help="add what the formulas for one queue predict")
    add("--rounds", type=int, metavar="N", help="runs of each cell (3): 1 to 100")
    add("--out", type=Path, metavar="DIR", help="where to write (a new folder in build/results)")
    flags.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    design = flags.read(args)
    at = AT.one(args.at) if args.at else 0
    _check(design, at, args.formula)
    usual = {"url": None, "processes": None, "variants": False}
    choices = choose(argparse.Namespace(**vars(args) | usual), SUITE)
    if design.files and not design.program and args.stages is None:
        choices = replace(choices, stages=[])
    named = _named(choices)
    servers = _server_words(choices, args.stages is None)
    if design.files:
        protocol.check(list(named.values()), design.program)
        wanted = sorted({subject.stage for subject in named.values() if subject.stage})
        choices = replace(choices, stages=wanted, added={})

    def plan(bench: Bench) -> list[Experiment]:
        contenders = _contenders(bench, design, named)
        whole, chosen_at = _completed(bench, design, contenders, at)
        words = [*["--quick"] * args.quick, *servers]
        words += [*design.words, *_level_words(whole), *["--formula"] * args.formula]
        words += ["--at", str(chosen_at)] * bool(chosen_at)
        bench.flags = words
        bench.configs |= {flag: replies.shown(data) for flag, data in design.files.items()}
        found = experiments.cases(bench, whole, contenders)
        if chosen_at:
            found += _distribution(bench, whole, contenders, chosen_at)
        return [experiments.experiment(whole, *each, args.formula) for each in found]

    suite = replace(SUITE, plan=plan, targets=SUITE.targets + protocol.targets(design.program))
    return command.measure(replace(choices, suites=[suite]), args.out)


def _check(design: Design, at: int, formula: bool) -> None:
    if at and _sweeps_more_than_the_rate(design):
        raise UsageError("--at goes with a sweep of the rate alone")
    if at * design.milliseconds > 1000 * flags.MAX_REQUESTS:
        raise UsageError(f"a run may have {flags.MAX_REQUESTS:,} requests; lower --at or --seconds")
    is_one_queue = design.levels.get("threads", [1]) == [1] and "share" not in design.levels
    if formula and (design.slow_one_in or not is_one_queue):
        raise UsageError("--formula is for one thread on a whole core, and one kind of request")


def _sweeps_more_than_the_rate(design: Design) -> bool:
    return any(len(values) > 1 for name, values in design.levels.items() if name != "rate")


def _named(choices: Choices) -> dict[str, Subject]:
    stages = {stage.name: naming.of_stage(stage) for stage in choices.stages}
    peers = {peer.name: naming.resolve(peer.name) for peer in choices.peers or []}
    return stages | choices.added | peers


def _contenders(bench: Bench, design: Design, named: dict[str, Subject]) -> list[Contender]:
    if not design.files:
        return bench.contenders("http")
    found = []
    for name, subject in named.items():
        if not subject.stage or subject.stage in bench.stages:
            found.append(protocol.contender(name, subject, design.program, bench))
    if found:
        experiments.try_the_files(bench, design, found[0])
    return found


def _completed(
    bench: Bench, design: Design, contenders: list[Contender], at: int
) -> tuple[Design, int]:
    """Chooses what the user left open: a run's length, the rates, and the distribution's rate."""
    design = replace(design, milliseconds=design.milliseconds or (250 if bench.quick else 1000))
    if "rate" in design.levels or _sweeps_more_than_the_rate(design):
        return design, at
    rates = experiments.choose_rates(bench, design, contenders, steps=6 if bench.quick else 10)
    rates = [rate for rate in rates if rate * design.milliseconds <= 1000 * flags.MAX_REQUESTS]
    return replace(design, levels={"rate": rates, **design.levels}), at or rates[len(rates) // 4]


def _distribution(
    bench: Bench, design: Design, contenders: list[Contender], rate: int
) -> experiments.Cases:
    """Long enough for p99.9, unless that would be very long."""
    samples = 1.05 * doubts.samples_for("p999_us")
    needed = min(100 * math.ceil(10 * samples / rate), 1000 if bench.quick else 10_000)
    longer = replace(
        design,
        levels=design.levels | {"rate": [rate]},
        milliseconds=max(design.milliseconds, needed),
    )
    found = experiments.cases(bench, longer, contenders)
    return [({**sections.DISTRIBUTION, **case}, point, those) for case, point, those in found]


def _server_words(choices: Choices, has_every_stage: bool) -> list[str]:
    stages = [] if has_every_stage else [stage.name[:2] for stage in choices.stages]
    binaries = []
    for subject in choices.added.values():
        if subject.is_the_users and subject.path:
            path = f"./{flags.from_here(subject.path)}"
            typed = " ".join([path, *map(shlex.quote, subject.flags)])
            if has_every_stage:
                binaries += ["--binary", typed]
            else:
                stages.append(typed)
        else:
            stages.append(subject.typed)
    peers = [peer.name for peer in choices.peers or []]
    if has_every_stage:
        return binaries + ["--peers", *peers] * bool(peers)
    return ["--stages", *stages, *peers]


def _level_words(design: Design) -> list[str]:
    def typed(name: str, value: int) -> str:
        if name == "size":
            return metrics.size(value).replace(" ", "").replace(",", "")
        return "closed" if (name, value) == ("rate", CLOSED) else str(value)

    return [
        word
        for name, values in design.levels.items()
        for word in (f"--{name}", *(typed(name, value) for value in values))
    ]
