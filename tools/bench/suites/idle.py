"""What connections cost while they do nothing: in memory, and to the one client that is active."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tools.bench import loads
from tools.bench.contenders import FILES, KEEP_ALIVE, LENGTH, MANY, Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig import usage
from tools.rig.client import Client
from tools.rig.script import Script, request
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.rig.ways import LONG_IDLE_SECONDS, Setup
from tools.setup.errors import FailedError, UnableError

PATIENCE_SECONDS = 20
KERNEL_MEMORY_FROM = 1000  # Fewer connections are lost in the rest of the machine's noise.
RAISE_LIMIT = "raise the descriptor limit, `ulimit -Hn`, to 32768"
SPARE_CONNECTIONS = Setup.connections


def plan(bench: Bench) -> list[Experiment]:
    levels = [0, 1000] if bench.quick else [0, 100, 1000, 10_000]
    most = most_connections(bench)
    if most < levels[-1]:
        bench.notes.append(f"Only {most:,} idle connections fit; {RAISE_LIMIT}.")
    requests = 200 if bench.quick else 300
    return [
        Experiment(
            {"idle": idle},
            able_to_hold(bench, bench.contenders("http"), idle),
            partial(run, idle=idle, requests=requests),
            rounds=3,
            seconds=0.15 + idle * 250e-6,
        )
        for idle in sorted({min(level, most) for level in levels})
    ]


def most_connections(bench: Bench) -> int:
    return bench.descriptors * 3 // 4 // 100 * 100  # Servers keep the rest for files.


def able_to_hold(bench: Bench, contenders: list[Contender], idle: int) -> list[Contender]:
    if 2 * (idle + SPARE_CONNECTIONS) <= bench.descriptors:
        return contenders
    # lighttpd insists on two descriptors for each connection.
    if any(each.name == "lighttpd" for each in contenders):
        bench.notes.append(f"lighttpd cannot hold {idle:,} idle connections; {RAISE_LIMIT}.")
    return [each for each in contenders if each.name != "lighttpd"]


def run(trial: Trial, idle: int, requests: int) -> None:
    trial.contender.require(FILES, KEEP_ALIVE, MANY, LENGTH)
    resource = trial.bench.resource("4K")
    # Opening so many may outlast a server's usual timeout.
    timeout = LONG_IDLE_SECONDS if idle else None
    setup = Setup(trial.bench.root, connections=idle + SPARE_CONNECTIONS, idle_seconds=timeout)
    with trial.serve(setup) as server:
        assert trial.meter
        trial.warm_up(loads.probe(server, resource, 100))
        kernel_before = usage.kernel_mib()
        with idle_connections(server, resource, idle, trial.contender.is_the_users):
            trial.figures["memory_mib"] = trial.meter.memory_mib()
            if idle >= KERNEL_MEMORY_FROM:
                trial.figures["kernel_mib"] = usage.kernel_mib() - kernel_before
            trial.measure(server, loads.probe(server, resource, requests))
            trial.count_calls(server, loads.probe(server, resource, 50))
        if idle and trial.figures["switches"] is None:
            del trial.figures["switches"]  # A lifetime's total would include the idle clients'.


@contextmanager
def idle_connections(
    server: Server, resource: Resource, count: int, may_have_a_limit: bool = False
) -> Iterator[list[Client]]:
    """Each makes one request, which proves that it was accepted, and must then be left open."""
    body = resource.copy.read_bytes()
    with Script(server, patience=PATIENCE_SECONDS) as script:
        try:
            script.gather(count, request(resource.target, close=False), body)
        except FailedError as error:
            if may_have_a_limit:
                raise UnableError(f"it cannot hold {count:,} connections: {error}") from None
            raise
        yield script.clients
        if closed := sum(not client.is_quiet(0) for client in script.clients):
            raise FailedError(f"the server closed {closed:,} of {count:,} idle connections")


SUITE = Suite(
    "idle",
    "memory, and one active client's latency, beside up to 10,000 idle connections",
    plan,
    views=(View({}, ("p50_us", "memory_mib", "kernel_mib"), across="idle"),),
    targets=("http-probe",),
)
