"""The load generators: their command lines, and what their output means.

Every reader raises FailedError unless the output shows that all replies were right.
"""

import csv
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tools.rig import processes
from tools.rig.processes import Command, Ended, last_words
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.setup.errors import FailedError, UnableError, UnavailableError
from tools.setup.paths import BUILD

PROBE = BUILD / "bench" / "http-probe"
WRK_SCRIPT = Path(__file__).with_name("wrk.lua")
PERCENTILES = "percentiles.csv"
MAX_HEAD_BYTES = 4096
AB_LINES = (
    "Time taken for tests:",
    "Complete requests:",
    "Failed requests:",
    "Requests per second:",
)
LATENCIES = ("mean_us", "p50_us", "p90_us", "p99_us", "max_us")

Reading = dict[str, float]  # Has "requests", and for a measured run "rate" and "errors".


@dataclass(frozen=True)
class Load:
    command: Command
    read: Callable[[str, Path], Reading]  # From its output, and the folder in which it ran.
    timeout: float
    threads: int = 0  # How many CPUs it can keep busy; 0 if it is not meant to saturate the server.
    untimed: int = 0  # Requests that it sends beyond those that it reports.
    quoted: tuple[str, ...] = ()  # How the lines of its output begin that the results keep.
    times_connecting: bool = False  # Whether its rate covers all of the server's work.


def run(command: Command, timeout: float, folder: Path | None = None) -> Ended:
    """Runs a load to its end. The result has all of its standard output, and nothing else."""
    with tempfile.TemporaryFile() as output:
        ended = processes.run(
            command, seconds=timeout, folder=folder, environment={"LC_ALL": "C"}, stdout=output
        )
        output.seek(0)
        text = output.read().decode(errors="replace")
    said = last_words(" ".join((ended.output or text).strip().splitlines()[-2:]))
    if ended.cut_short:
        raise FailedError(f"the load did not finish in {timeout:.0f} s")
    if ended.status == UnavailableError.status:
        raise UnavailableError(said)
    if ended.status != 0:
        raise FailedError(f"the load {processes.ending(ended.status)}: {said or 'it said nothing'}")
    return replace(ended, output=text)


def ab(server: Server, resource: Resource, requests: int, clients: int, keep: bool = False) -> Load:
    def read(output: str, folder: Path) -> Reading:
        kept = re.search(r"(?m)^Keep-Alive requests: +(\d+)", output)
        if kept and int(kept[1]) < requests / 2:
            raise UnableError("it closes an HTTP/1.0 connection that asks for keep-alive")
        file = folder / PERCENTILES
        return read_ab(output, file.read_text() if file.exists() else "", requests, resource.size)

    flags = ["-q", *["-k"] * keep, "-s", "10", "-n", str(requests), "-c", str(clients)]
    # ab prints whole milliseconds; only the file of -e has the fractions.
    command = ["ab", *flags, "-e", PERCENTILES, server.url(resource.target)]
    return Load(
        command, read, _patience(requests), threads=1, quoted=AB_LINES, times_connecting=True
    )


def wrk(
    server: Server,
    resource: Resource,
    seconds: float,
    connections: int,
    threads: int,
    depth: int = 1,
) -> Load:
    def read(output: str, _folder: Path) -> Reading:
        reading = read_wrk(output, resource.size, connections)
        if depth == 1:
            return reading
        # wrk times a pipeline as a whole but counts each request, so its percentiles are wrong.
        return {name: value for name, value in reading.items() if name not in LATENCIES}

    # wrk counts in whole seconds, but an interrupt makes it stop and report on the time so far.
    stop: Command = ["timeout", "--foreground", "--preserve-status", "-s", "INT", str(seconds)]
    flags: Command = ["-t", threads, "-c", connections, "-d", "60", "-s", WRK_SCRIPT]
    pipelined: Command = [depth] if depth > 1 else []
    return Load([*stop, "wrk", *flags, server.url(resource.target), *pipelined], read, 30, threads)


def probe(
    server: Server,
    resource: Resource,
    requests: int,
    connections: int = 1,
    beside: Resource | None = None,
    numbered: bool = False,
) -> Load:
    """The project's own client, which checks every byte. See tools/bench/drivers/http."""
    command: list[str | int | Path] = [PROBE, "--host", server.host, "--port", server.port]
    command += ["--numbered" if numbered else "--target", resource.target]
    command += ["--expect", resource.copy, "--requests", requests, "--connections", connections]
    if beside:
        command += ["--beside", beside.target, "--beside-expect", beside.copy]
    return Load(command, lambda output, _: read_probe(output), _patience(requests))


def echo(driver: Path, server: Server, size: int, requests: int, burst: int = 0) -> Load:
    """Round trips through a broker: one at a time, or in bursts."""
    warm_up = max(requests // 10, burst)
    warm_up -= warm_up % (burst or 1)
    command: Command = [driver, "bench", "--port", server.port, "--sizes", size, "--json"]
    command = [*command, "--requests", requests, "--warmup", warm_up]
    command = [*command, "--burst", burst] if burst else command
    return Load(
        command, lambda output, _: read_echo(output, requests), _patience(requests), 0, warm_up
    )


def read_ab(output: str, percentiles: str, requests: int, size: int) -> Reading:
    def field(label: str) -> float:
        match = re.search(rf"^{label}:\s+([\d.]+)", output, re.MULTILINE)
        return float(match[1]) if match else 0

    # ab does not count a 404 as a failure, and it takes the first reply's length as the right one.
    for label in ("Non-2xx responses", "Failed requests", "Write errors"):
        if field(label):
            raise FailedError(f"ab reports {label.lower()}: {field(label):,.0f} of {requests:,}")
    if field("Complete requests") != requests:
        raise FailedError(
            f"ab completed {field('Complete requests'):,.0f} of {requests:,} requests"
        )
    if field("Document Length") != size or field("HTML transferred") < size * requests:
        raise FailedError(f"ab did not receive {requests:,} bodies of {size:,} bytes")
    with _understanding(output):
        rows = list(csv.reader(percentiles.splitlines()))[1:]
        at = {int(percent): 1000 * float(milliseconds) for percent, milliseconds in rows}
        latencies = [1000 * field("Time per request"), at[50], at[90], at[99], at[100]]
        return _reading(requests, field("Requests per second"), latencies)


def read_wrk(output: str, size: int, connections: int) -> Reading:
    with _understanding(output):
        report = json.loads(output.splitlines()[-1])
        requests = report["requests"]
        if errors := {kind: count for kind, count in report["errors"].items() if count}:
            raise FailedError(f"wrk reports errors: {errors}")
        # wrk looks at no body, but the bytes must add up. Each connection may have half a reply.
        most = (requests + connections) * (size + MAX_HEAD_BYTES)
        if not requests or not requests * size < report["bytes"] <= most:
            raise FailedError(f"wrk got {report['bytes']:,} bytes for {requests:,} of {size:,}")
        latencies = [report[name] for name in LATENCIES]
        return _reading(requests, requests / report["duration_us"] * 1e6, latencies)


def read_probe(output: str) -> Reading:
    with _understanding(output):
        main, *others = map(json.loads, output.splitlines())
        reading = _driver_reading(main)
        for hot in others:
            reading["requests"] += hot["requests"]
            reading |= {"hot_p50_us": hot["median_us"], "hot_p99_us": hot["p99_us"]}
        return reading


def read_echo(output: str, requests: int) -> Reading:
    with _understanding(output):
        report = json.loads(output.splitlines()[-1])
        if report["errors"] or report["requests"] != requests:
            raise FailedError(
                f"{report['errors']:,} errors in {report['requests']:,} of {requests:,} round trips"
            )
        return _driver_reading(report)


def _driver_reading(report: dict[str, float]) -> Reading:
    latencies = [report[name.replace("p50", "median")] for name in LATENCIES]
    return _reading(report["requests"], report["requests"] / report["seconds"], latencies)


def _reading(requests: float, rate: float, latencies: list[float]) -> Reading:
    """Only a run without errors gets this far."""
    named = dict(zip(LATENCIES, latencies, strict=True))
    return {"requests": requests, "errors": 0, "rate": rate, **named}


def _patience(requests: int) -> float:
    return 60 + requests / 200


@contextmanager
def _understanding(output: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
        raise FailedError(f"cannot read the load's report: {last_words(output)}") from error
