"""The command line of `./ladder bench`, and the course of a run."""

import argparse
import dataclasses
import os
import random
import time
from contextlib import ExitStack
from pathlib import Path

from tools.bench import compare, machine, output, prepare, results, runner, terminal
from tools.bench.choices import Choices, choose
from tools.bench.context import Bench, new_bench
from tools.bench.plan import Experiment, Suite
from tools.bench.progress import Progress
from tools.bench.results import SuiteResults
from tools.bench.suites import SUITES, herd
from tools.bench.trial import why_calls_are_uncounted
from tools.rig import building, naming, processes
from tools.rig.launch import Program
from tools.rig.peers import PEERS
from tools.setup import stages
from tools.setup.errors import FailedError, LadderError, UnavailableError, UsageError, say


@dataclasses.dataclass(frozen=True)
class Planned:
    bench: Bench
    experiments: list[Experiment]
    results: SuiteResults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.usage = "%(prog)s [SUITE] [options]\n       %(prog)s load [options]\n"
    parser.usage += "       %(prog)s compare A [B]"
    parser.epilog = (
        "suites:\n"
        + "".join(f"  {suite.name:11}{suite.summary}\n" for suite in SUITES.values())
        + "\nload offers requests at a set rate, and sweeps any condition; see its own --help."
        + "\ncompare sets the results in folder A beside those in B, or the reference results."
    )
    add = parser.add_argument
    add("suite", nargs="?", metavar="SUITE", help="one of those below, or all (the default)")
    add("runs", nargs="*", help=argparse.SUPPRESS)
    add("--quick", action="store_true", help="fewer, shorter runs; with no SUITE, the overview")
    add(
        "--stages",
        nargs="+",
        action="extend",
        metavar="STAGE",
        help="only these; one may have flags, as in '2 --queue mutex'",
    )
    add("--variants", action="store_true", help="with --stages: also their runs with other flags")
    peers = ", ".join(peer.name for peer in PEERS)
    add("--peers", nargs="*", metavar="PEER", help=f"install and add {peers}; bare: all; or none")
    naming.add_binary_flag(parser)
    add("--url", help="measure a server of yours that is already running")
    add("--rounds", type=int, metavar="N", help="runs of each cell, in place of the suite's own")
    add("--processes", type=int, metavar="N", help="the largest herd: 1024, or up to 16384")
    add("--out", type=Path, metavar="DIR", help="where to write (a new folder in build/results)")


def run(args: argparse.Namespace) -> int:
    if (args.suite or "").lower() == "compare":
        return _compare([Path(text).expanduser() for text in args.runs])
    if args.runs:
        raise UsageError(f"give one suite, or all; {args.runs[0]!r} is one word too many")
    return measure(choose(args), args.out)


def measure(choices: Choices, out: Path | None) -> int:
    out = out.expanduser() if out else None
    if out:
        output.check(out, [suite.name for suite in choices.suites], choices.quick)
    absent = prepare.prepare(choices)
    programs = {name: building.built(subject) for name, subject in choices.added.items()}
    with processes.leaving_none_behind(), ExitStack() as cleanup:
        bench = _make_bench(choices, programs, absent, cleanup)
        planned = [_plan(suite, bench, choices, absent) for suite in choices.suites]
        _run_all(_with_work(planned), out or output.new_folder(output.DEFAULT_PARENT))
    return _status([each.results for each in planned])


def _compare(paths: list[Path]) -> int:
    if len(paths) not in (1, 2):
        raise UsageError("compare takes the folders of one or two runs: compare A [B]")
    a, b = [*paths, results.REFERENCE][:2]
    found = compare.compare(results.load(a), results.load(b))
    print(f"A is {a}\nB is {b}")
    for title, table in found:
        if table.rows or table.notes:
            terminal.show(title, table)
    return 0


def _make_bench(
    choices: Choices, programs: dict[str, Program], absent: dict[str, str], cleanup: ExitStack
) -> Bench:
    bench = dataclasses.replace(
        new_bench(cleanup, may_move=not choices.remote),
        quick=choices.quick,
        stages=[stage for stage in choices.stages if stage.name not in absent],
        variants=choices.variants,
        remote=choices.remote,
        processes=choices.processes,
        has_only_proxies=[suite.protocols for suite in choices.suites] == [("proxy",)],
    )
    counted = any(suite.counts_calls for suite in choices.suites)
    uncounted = why_calls_are_uncounted() if counted else None
    bench.counts_calls = not uncounted
    bench.notes += [uncounted] if uncounted else []
    if choices.remote:
        bench.notes.append(
            "The server at --url is not pinned, and its CPU and memory are unavailable."
        )
    for name, program in programs.items():
        try:
            bench.add(name, choices.added[name], program)
        except UnavailableError as error:
            absent[name] = str(error)
            say(f"going on without {name}: {error}")
        except FailedError as error:
            raise FailedError(f"{name} cannot be measured: {error}") from None
    return bench


def _plan(suite: Suite, common: Bench, choices: Choices, absent: dict[str, str]) -> Planned:
    peers = [peer for peer in choices.peers_in(suite) if peer.name not in absent]
    bench = dataclasses.replace(common, peers=peers, notes=list(common.notes))
    bench.counts_calls &= suite.counts_calls
    experiments = [
        dataclasses.replace(experiment, rounds=choices.rounds or experiment.rounds)
        for experiment in suite.plan(bench)
        if experiment.contenders
    ]
    invited = [
        *(stage.name for stage in choices.stages),
        *choices.added,
        *(p.name for p in choices.peers_in(suite)),
    ]
    described = SuiteResults(
        suite.name,
        commit=machine.commit(),
        quick=choices.quick,
        seed=random.randrange(1 << 32),
        machine=machine.describe(),
        versions=prepare.versions(suite, peers),
        skipped={name: bench.scrub(absent[name]) for name in invited if name in absent},
        notes=list(dict.fromkeys(bench.notes)),
        configs=dict(bench.configs),
        named={name: one.typed for name, one in choices.added.items() if not one.is_the_users},
        flags=[*bench.flags, *_flags(suite, choices)],
        narrowed=choices.stages != stages.all_stages(),
    )
    return Planned(bench, experiments, described)


def _flags(suite: Suite, choices: Choices) -> list[str]:
    flags = ["--rounds", str(choices.rounds)] if choices.rounds else []
    if choices.processes and suite is herd.SUITE:
        flags += ["--processes", str(choices.processes)]
    return flags


def _with_work(planned: list[Planned]) -> list[Planned]:
    for each in planned:
        if not each.experiments:
            say(f"{each.results.name} has nothing to measure. {' '.join(each.results.notes)}")
    if not any(each.experiments for each in planned):
        raise UnavailableError("nothing was measured, for the reasons above")
    return [each for each in planned if each.experiments]


def _run_all(planned: list[Planned], folder: Path) -> None:
    experiments = [experiment for each in planned for experiment in each.experiments]
    progress = Progress(sum(e.seconds * e.rounds * len(e.contenders) for e in experiments))
    written: dict[Path, None] = {}
    try:
        for each in planned:
            each.results.date = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
            try:
                runner.run_suite(each.bench, each.experiments, each.results, progress)
            finally:
                if each.results.cells:
                    written[output.save(folder, each.results)] = None
                progress.clear()
    finally:
        # Only now is anything printed: the results are safe even if the reader has gone.
        for path in written:
            output.present(path)
        for each in planned:
            if each.results.cells:
                terminal.show_suite(each.results)
        for path in written:
            say(f"wrote {results.FILE_NAME}, {output.CSV} and {output.REPORT} in {path}")


def _status(suites: list[SuiteResults]) -> int:
    if voids := sum(bool(cell.void) for suite in suites for cell in suite.cells):
        raise LadderError(f"void cells: {voids}; the reasons are above")
    if not any(suite.cells for suite in suites):
        raise UnavailableError("nothing was measured, for the reasons above")
    skipped = sorted({name for suite in suites for name in suite.skipped})
    if skipped and os.environ.get("CI") == "true":
        raise LadderError(f"in CI nobody may be skipped, but {', '.join(skipped)} did not run")
    return 0
