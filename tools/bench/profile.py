"""./ladder profile: where the CPU time of a request goes, for one server or several."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tools.bench import flame, runner, sampling, terminal
from tools.bench.context import new_bench
from tools.bench.plan import Experiment
from tools.bench.progress import Progress
from tools.bench.results import OWN_PAGE, Cell, SuiteResults, by_case
from tools.bench.suites import cost
from tools.rig import building, naming, processes, site
from tools.rig.naming import Subject
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError, UsageError, say
from tools.setup.paths import BUILD
from tools.setup.terminal import inert

ROUNDS = 3
MAX_SERVERS = 12
Stacks = dict[str, list[flame.Stack]]  # By load.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("servers", nargs="*", metavar="STAGE", help=naming.HELP)
    naming.add_binary_flag(parser)
    sizes = ["4K", "25K", "100K", "1M"]
    add("--size", type=str.upper, choices=sizes, default="4K", help="of the file")
    add("--out", metavar="FILE", type=Path, help="default: build/flame.svg or build/cost.svg")


def run(args: argparse.Namespace) -> int:
    servers = naming.resolve_all(args.servers, args.binary)
    if not 1 <= len(servers) <= MAX_SERVERS:
        raise UsageError(f"give 1 to {MAX_SERVERS} stages or programs, as in: profile 1 3 5")
    alone = len(servers) == 1
    out = args.out.expanduser() if args.out else BUILD / ("flame.svg" if alone else "cost.svg")
    if out.is_dir() or not (out.parent == BUILD or out.parent.is_dir()):
        raise UsageError(f"--out takes a file in a folder that exists, and {out} is not one")
    packages.ensure(["util-linux", "apache2-utils", "wrk", packages.PERF])
    build.configure()
    build.build(cost.SUITE.targets)
    if reason := sampling.why_not():
        raise UnavailableError(reason)

    cells, stacks = _measure(servers, args.size)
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
        out.write_text(flame.draw(stacks.get("wrk") or stacks["ab"]), encoding="utf-8")
    else:
        out.write_text(cost_chart.draw(cells, standalone=True), encoding="utf-8")
    say(f"wrote {out}")
    return 0


def _measure(servers: list[Subject], size: str) -> tuple[list[Cell], Stacks]:
    programs = [building.built(server) for server in servers]
    stacks: Stacks = {"ab": [], "wrk": []}
    with processes.leaving_none_behind(), ExitStack() as cleanup:
        bench = new_bench(cleanup)
        if any(server.kind == "program" for server in servers):
            for file in (size, "4K"):
                bench.resource(file)  # First, so that no file of ours is written through a link.
            site.add(bench.root, "index.html", site.INDEX)
            site.link_current_folder(bench.root)
        for number, (server, program) in enumerate(zip(servers, programs, strict=True), 1):
            is_taken = any(each.name == str(server) for each in bench.added)
            bench.add(f"{server} ({number})" if is_taken else str(server), server, program)
        experiments = []
        for file in (size, OWN_PAGE):
            those = [one for one in bench.added if (one.own_page is None) == (file == size)]
            for case in sampling.cases(file) if those else ():
                measure = partial(cost.run, case=case, keep=stacks[str(case["load"])])
                experiments.append(Experiment(case, those, measure, ROUNDS, seconds=1.8))
        results = SuiteResults("profile", notes=bench.notes)
        progress = Progress(sum(e.seconds * e.rounds * len(e.contenders) for e in experiments))
        runner.run_suite(bench, experiments, results, progress)
        progress.clear()
    for note in results.notes:
        say(note)
    return results.cells, stacks
