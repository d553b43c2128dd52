"""./ladder profile: where the CPU time of a request goes, for one server or several."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tools.bench import flame, machine, network, processes, sampling, site, tables, terminal
from tools.bench.processes import VoidError
from tools.bench.results import Cell, by_case
from tools.bench.servers import Server
from tools.bench.site import Resource
from tools.rig import launch
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError, UsageError, say
from tools.setup.paths import BUILD

ROUNDS = 3
MAX_SERVERS = 12
Stacks = dict[str, list[flame.Stack]]  # By load.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("servers", nargs="*", metavar="STAGE", help='a stage, or one with flags: "3 --file read"')
    add("--binary", action="append", default=[], metavar="PATH", help="your server, or a lab")
    sizes = ["4K", "25K", "100K", "1M"]
    add("--size", type=str.upper, choices=sizes, default="4K", help="of the file")
    add("--out", metavar="FILE", type=Path, help="default: build/flame.svg or build/cost.svg")


def run(args: argparse.Namespace) -> int:
    servers = [launch.resolve(typed) for typed in args.servers]
    servers += [launch.resolve(typed, binary=True) for typed in args.binary]
    if not 1 <= len(servers) <= MAX_SERVERS:
        raise UsageError(f"give 1 to {MAX_SERVERS} stages or programs, as in: profile 1 3 5")
    alone = len(servers) == 1
    out = args.out.expanduser() if args.out else BUILD / ("flame.svg" if alone else "cost.svg")
    if out.is_dir() or not (out.parent == BUILD or out.parent.is_dir()):
        raise UsageError(f"--out takes a file in a folder that exists, and {out} is not one")
    packages.ensure(["util-linux", "iproute2", "apache2-utils", "wrk", packages.PERF])
    build.configure([server.stage for server in servers if server.stage])
    programs = [launch.built(server) for server in servers]

    cells, stacks = _measure(servers, programs, args.size)
    # Imported here because matplotlib takes a second to load, which a usage error should not wait.
    from tools.bench import cost_chart

    for case in by_case(cells):
        title = f"{cost_chart.title(case[0])}. Server CPU per request, µs"
        terminal.show(title, cost_chart.table(case))
    if all(cell.void for cell in cells):
        raise LadderError(f"nothing was measured: {tables.void_note(cells[0])}")
    if alone:
        out.write_text(flame.draw(stacks.get("wrk") or stacks["ab"]), encoding="utf-8")
    else:
        out.write_text(cost_chart.draw(cells, standalone=True), encoding="utf-8")
    say(f"wrote {out}")
    return 0


def _measure(
    servers: list[launch.Server], programs: list[Path], size: str
) -> tuple[list[Cell], Stacks]:
    if note := network.prefer_cubic(may_move=True):
        say(note)
    placement = machine.place(1, machine.cores())
    cells = [[Cell(str(server), case) for case in sampling.cases(size)] for server in servers]
    stacks: Stacks = {}
    with processes.signals_interrupt(), ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ladder-profile-")))
        file = site.add(scratch / "site", f"{size}.bin", site.content(site.SIZES[size]))
        pairs = zip(servers, programs, strict=True)
        started = [_start(server, program, file, placement, cleanup) for server, program in pairs]
        if reason := sampling.why_not():
            raise UnavailableError(reason)
        # They take turns, so that a slow minute hits all alike.
        for number in range(1, ROUNDS + 1):
            say(f"round {number} of {ROUNDS}")
            for (pid, server, resource), row in zip(started, cells, strict=True):
                for cell in (cell for cell in row if not cell.void):
                    load = sampling.load_for(cell.case, server, resource)
                    try:
                        figures, samples = sampling.measure(pid, load, placement, scratch)
                    except VoidError as error:
                        cell.void = str(error)
                        continue
                    cell.add(figures)
                    stacks.setdefault(str(cell.case["load"]), []).extend(samples)
    return [cell for row in cells for cell in row], stacks


def _start(
    server: launch.Server,
    program: Path,
    file: Resource,
    placement: machine.Placement,
    cleanup: ExitStack,
) -> tuple[int, Server, Resource]:
    """Runs it on one core. A server that cannot be told to serve the file is asked for its /."""
    pinned = processes.pinned(placement.server, [])
    if not server.has_one_page:
        threads = [] if any(f.startswith("--threads") for f in server.flags) else ["--threads", "1"]
        arguments = ["http", "--root", str(file.copy.parent), *threads]
        try:
            with ExitStack() as attempt:
                process = attempt.enter_context(launch.running(server, program, arguments, pinned))
                site.verify(address := _address(server, process), file)
                cleanup.push(attempt.pop_all())
                return process.pid, address, file
        except (LadderError, VoidError) as error:
            if server.kind != "own":
                raise LadderError(f"{server} does not serve a file: {error}") from error
    process = cleanup.enter_context(launch.running(server, program, under=pinned))
    address = _address(server, process)
    try:
        page = site.fetch(address, "/")
    except VoidError as error:
        raise LadderError(f"{server} cannot be measured: {error}") from error
    say(f"{server} does not serve the file, so it is asked for /, which has {len(page):,} bytes")
    return process.pid, address, site.add(file.copy.parent, f"page-{process.pid}", page, "/")


def _address(server: launch.Server, process: launch.Process) -> Server:
    if not process.port:
        raise LadderError(f"{server} did not listen on a TCP port")
    return Server(process.host, process.port)
