"""Runs tools/bench/drivers/load against one server, and turns its report into figures."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.bench import doubts
from tools.bench.contenders import FILES, KEEP_ALIVE, LENGTH, MANY
from tools.bench.loads import Load, Reading
from tools.bench.results import OWN_PAGE
from tools.bench.sweep.flags import CLOSED, Design
from tools.bench.trial import Trial, is_load_bound
from tools.rig import processes, script, site
from tools.rig.processes import Command, Process
from tools.rig.server import Server
from tools.rig.ways import LONG_IDLE_SECONDS, Setup
from tools.setup.errors import FailedError
from tools.setup.paths import BUILD

TARGET = "load-generator"
PROGRAM = BUILD / "bench" / TARGET
FIFO = "report"
OPENING_SECONDS = 120  # For all the connections, and a first request on each.
LAST_REPLIES_SECONDS = 60
SHARES_OF_REQUESTS = ("refused", "gave_up", "unsent", "waited")
TOO_SHORT = (
    "In a closed loop, the mean latency was over a fifth of the run's length, so the run's start "
    "and end distort its figures. Raise --seconds."
)
FORMULAS_LIMIT = (
    "The formula takes the server's CPU time for its service time. It does not hold for requests "
    "that block, or for several threads."
)
COSTS = ("cpu_us", "user_us", "system_us", "switches")


@dataclass(frozen=True)
class Point:
    """One value of each condition."""

    milliseconds: int
    rate: int = CLOSED
    connections: int = 100
    file: str = "4K"
    depth: int = 1
    threads: int = 1
    idle: int = 0
    timeout: int = 10  # Seconds of silence after which the server has failed.


def measure(trial: Trial, design: Design, point: Point, seed: int, formula: bool = False) -> None:
    trial.glances = False  # A glance takes a CPU for milliseconds, which p99 would show.
    with ready(trial, design, point, seed) as (server, load):
        trial.measure(server, load)
    figures = trial.figures
    del figures["load_cpu_us"]  # A generator that spins takes a whole CPU at any rate.
    figures["load_busy"] = load_busy = figures.pop("generator_busy") or 0
    elapsed_us, cpu_us = figures.pop("elapsed_us"), figures.get("cpu_us")
    server_busy = 0.0
    if cpu_us and elapsed_us:
        cpu_time = cpu_us * (figures["requests"] or 0) / len(trial.placement.server)
        figures["server_busy"] = server_busy = 100 * cpu_time / elapsed_us
        if trial.share:  # The rate would leave out refusals and late replies.
            trial.note_share(server_busy)
    # In an open loop, a busy generator has limited nothing while each request finds a connection.
    is_full = point.rate == CLOSED or (figures["waited"] or 0) > 1
    is_bound = is_full and is_load_bound(load_busy, server_busy, trial.placement.shared)
    figures["load_bound"] = float(is_bound)
    if figures["gave_up"] or figures["refused"]:  # Nobody knows what those cost the server.
        figures |= dict.fromkeys(COSTS)
    elif formula and cpu_us and point.rate:
        figures["formula_us"] = mean_time_in_one_queue(point.rate, cpu_us)
        trial.notes.append(FORMULAS_LIMIT)
    if point.rate == CLOSED and (figures.get("mean_us") or 0) > 1000 * point.milliseconds / 5:
        trial.notes.append(TOO_SHORT)
    for name in doubts.LATENCIES:
        figures.setdefault(name, None)


def mean_time_in_one_queue(rate: float, service_us: float) -> float | None:
    """M/D/1: random arrivals at one server with a fixed service time. None in overload."""
    busy = rate * service_us / 1e6
    return service_us * (1 + busy / (2 * (1 - busy))) if busy < 1 else None


@contextmanager
def ready(trial: Trial, design: Design, point: Point, seed: int) -> Iterator[tuple[Server, Load]]:
    """A fresh server with every connection open, and a load that makes one run on them."""
    setup = Setup(
        trial.bench.root,
        threads=point.threads,
        idle_seconds=LONG_IDLE_SECONDS,
        connections=point.connections + point.idle + Setup.connections,
        file_bytes=0 if design.files or point.file == OWN_PAGE else _size(trial, point),
        pipelined=point.depth > 1,
    )
    with trial.serve(setup) as server:
        _require_abilities(trial, server, design, point)
        command: list[str | int | Path] = [PROGRAM, "--host", server.host, "--port", server.port]
        command += [*_write_files(trial, design, point), *_flags(design, point), "--seed", seed]
        command += ["--sleep"] * trial.placement.shared
        pinned = processes.pinned(trial.placement.load, command)
        trial.record("generator", pinned)
        with Process([*pinned, "--fifo", FIFO], trial.folder) as generator:
            _await_ready(generator)

            def read(output: str, _folder: Path) -> Reading:
                if not output:
                    raise _failure(generator)
                return read_report(json.loads(output))

            patience = 2 * point.milliseconds / 1000 + LAST_REPLIES_SECONDS
            yield server, Load(["cat", FIFO], read, patience)


def read_report(report: dict[str, float]) -> Reading:
    due, seconds = report["due"], report["length_us"] / 1e6
    if not report["sent"]:
        raise FailedError("no request was sent; raise --rate or --seconds")
    reading = {"rate": report["right_in_time"] / seconds}
    kept = ["p50_us", *doubts.LATENCIES, *(f"lag_{name}" for name in doubts.LATENCIES)]
    kept += ["slow_mean_us", "cut_off_us", "samples", "elapsed_us"]
    reading |= {name: report[name] for name in kept if name in report}
    reading |= {name: 100 * report[name] / due for name in SHARES_OF_REQUESTS}
    reading["requests"] = report["sent"]
    reading["generator_busy"] = 100 * report["busy_us"] / report["elapsed_us"]
    reading["in_system"] = report["seen_in_all"] / report["looks"]
    if report["samples"] == report["right"] == due:
        reading["little"] = due / seconds * report["mean_us"] / 1e6
    return reading


def _size(trial: Trial, point: Point) -> int:
    return trial.bench.resource(point.file).size


def _require_abilities(trial: Trial, server: Server, design: Design, point: Point) -> None:
    if KEEP_ALIVE in trial.contender.lacks:  # A server that crashes seems to lack it too.
        script.fetch(
            server,
            "/" if trial.contender.own_page is not None else trial.bench.resource("4K").target,
        )
    if not design.files and point.file != OWN_PAGE:
        trial.contender.require(FILES)
    if not design.reconnect:
        trial.contender.require(KEEP_ALIVE, LENGTH)
        if point.connections + point.idle > 1:
            trial.contender.require(MANY)


def _write_files(trial: Trial, design: Design, point: Point) -> Command:
    files, words = design.files, []
    if not files:
        if point.file == OWN_PAGE:
            resource = site.add(trial.folder, "page", trial.contender.own_page or b"", target="/")
        else:
            resource = trial.bench.resource(point.file)
        closing = "Connection: close\r\n" * design.reconnect
        head = f"GET {resource.target} HTTP/1.1\r\nHost: localhost\r\n{closing}\r\n"
        files, words = {"--request": head.encode()}, ["--http", "--reply", str(resource.copy)]
    for flag, data in files.items():
        (trial.folder / flag[2:]).write_bytes(data)
        words += [flag, flag[2:]]
    return words


def _flags(design: Design, point: Point) -> Command:
    values = {
        "--rate": point.rate,
        "--connections": point.connections,
        "--depth": point.depth,
        "--idle": point.idle,
        "--seconds": point.milliseconds / 1000,
        "--timeout": point.timeout,
        "--patience": design.patience_ms / 1000,
        "--slow-one-in": design.slow_one_in,
    }
    words = [str(word) for flag, value in values.items() if value for word in (flag, value)]
    return words + ["--reconnect"] * design.reconnect


def _await_ready(generator: Process) -> None:
    deadline = time.monotonic() + OPENING_SECONDS
    while "ready" not in generator.output().splitlines():
        if generator.status(0.003) is not None:
            raise _failure(generator)
        if time.monotonic() > deadline:
            raise FailedError(f"a first request on each connection took over {OPENING_SECONDS} s")


def _failure(generator: Process) -> FailedError:
    if generator.status(5) != 1:
        return FailedError(f"the generator {generator.ending()}")
    return FailedError(generator.output().splitlines()[-1].removeprefix(f"{TARGET}: "))
