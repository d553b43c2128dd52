"""./ladder profile: where the CPU time of a request goes, for one server or several."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from tools.bench import flame, metrics, runner, sampling, terminal
from tools.bench.context import Bench, new_bench
from tools.bench.plan import Experiment
from tools.bench.progress import Progress
from tools.bench.results import OWN_PAGE, Cell, SuiteResults, by_case
from tools.bench.suites import cost
from tools.bench.sweep import experiments, flags, generator, protocol
from tools.bench.sweep.flags import Design
from tools.bench.trial import Trial
from tools.rig import building, naming, processes, site
from tools.rig.naming import Subject
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError, UsageError, say
from tools.setup.paths import BUILD
from tools.setup.terminal import inert

ROUNDS = 3
MAX_SERVERS = 12
MILLISECONDS = 500
Stacks = dict[str, list[flame.Stack]]  # By the description of a case.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("servers", nargs="*", metavar="STAGE", help=naming.HELP)
    naming.add_binary_flag(parser)
    add("--out", metavar="FILE", type=Path, help="default: build/flame.svg or build/cost.svg")
    flags.add_arguments(parser, patience=False)
    parser.epilog = "With none of these flags, or with one --size alone, the loads are ab and wrk."


def run(args: argparse.Namespace) -> int:
    servers = naming.resolve_all(args.servers, args.binary)
    if not 1 <= len(servers) <= MAX_SERVERS:
        raise UsageError(f"give 1 to {MAX_SERVERS} stages or programs, as in: profile 1 3 5")
    design = flags.read(args)
    if design.files:
        protocol.check(servers, design.program)
    alone = len(servers) == 1
    out = args.out.expanduser() if args.out else BUILD / ("flame.svg" if alone else "cost.svg")
    if out.is_dir() or not (out.parent == BUILD or out.parent.is_dir()):
        raise UsageError(f"--out takes a file in a folder that exists, and {out} is not one")
    packages.ensure(["util-linux", "apache2-utils", "wrk", packages.PERF])
    build.configure()
    build.build([*cost.SUITE.targets, generator.TARGET, *protocol.targets(design.program)])
    if reason := sampling.why_not():
        raise UnavailableError(reason)

    cells, stacks = _measure(servers, design)
    # Imported here because matplotlib takes a second to load, which a usage error should not wait.
    from tools.bench import cost_chart

    for case in by_case(cells):
        title = f"{cost_chart.title(case[0])}. Server CPU per request, µs"
        if any(cell.values("cpu_us") for cell in case):
            terminal.show(title, cost_chart.table(case))
        else:
            print(inert("\n".join(cost_chart.table(case).notes)))
    if not any(cell.values("cpu_us") for cell in cells):
        raise LadderError(f"nothing was measured: {cells[0].void or cells[0].unable}")
    if alone:
        load, samples = [item for item in stacks.items() if item[1]][-1]
        say(f"the flame graph is of: {load}")
        out.write_text(flame.draw(samples), encoding="utf-8")
    else:
        out.write_text(cost_chart.draw(cells, standalone=True), encoding="utf-8")
    say(f"wrote {out}")
    return 0


def _measure(servers: list[Subject], design: Design) -> tuple[list[Cell], Stacks]:
    files = [experiments.file_name(size) for size in design.levels.get("size", [])] or ["4K"]
    is_designed = len(files) > 1 or design.words or design.levels.keys() - {"size"}
    stacks: Stacks = {}
    with processes.leaving_none_behind(), ExitStack() as cleanup:
        bench = new_bench(cleanup)
        if any(server.kind == "program" for server in servers):
            for file in (*files, "4K"):
                bench.resource(file)  # First, so that no file of ours is written through a link.
            site.add(bench.root, "index.html", site.INDEX)
            site.link_current_folder(bench.root)
        _add(bench, servers, design)
        planned = (
            _designed(bench, design, stacks) if is_designed else _usual(bench, files[0], stacks)
        )
        results = SuiteResults("profile", notes=bench.notes)
        progress = Progress(sum(e.seconds * e.rounds * len(e.contenders) for e in planned))
        runner.run_suite(bench, planned, results, progress)
        progress.clear()
    for note in results.notes:
        say(note)
    return results.cells, stacks


def _add(bench: Bench, servers: list[Subject], design: Design) -> None:
    for number, server in enumerate(servers, 1):
        is_taken = any(each.name == str(server) for each in bench.added)
        name = f"{server} ({number})" if is_taken else str(server)
        if design.files:
            bench.added.append(protocol.contender(name, server, design.program, bench))
        else:
            bench.add(name, server, building.built(server))


def _usual(bench: Bench, size: str, stacks: Stacks) -> list[Experiment]:
    planned = []
    for file in (size, OWN_PAGE):
        those = [one for one in bench.added if (one.own_page is None) == (file == size)]
        for case in sampling.cases(file) if those else ():
            keep = stacks.setdefault(metrics.describe(case), [])
            measure = partial(cost.run, case=case, keep=keep)
            planned.append(Experiment(case, those, measure, ROUNDS, seconds=1.8))
    return planned


def _designed(bench: Bench, design: Design, stacks: Stacks) -> list[Experiment]:
    def measure(trial: Trial, point: generator.Point, keep: list[flame.Stack]) -> None:
        with generator.ready(trial, design, point, seed=1) as (_, load):
            keep += sampling.measure(trial, load)

    design = replace(design, milliseconds=design.milliseconds or MILLISECONDS)
    if design.files:
        experiments.try_the_files(bench, design, bench.added[0])
    planned = []
    for case, point, those in experiments.cases(bench, design, bench.added):
        one = partial(measure, point=point, keep=stacks.setdefault(metrics.describe(case), []))
        planned.append(Experiment(case, those, one, ROUNDS, 1 + design.milliseconds / 500))
    return planned
