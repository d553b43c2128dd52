"""The TCP proxy example on each stage, beside HAProxy and nginx's stream module.

Only the proxy is measured. The upstream is nginx, which shares the load generator's cores.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tools.bench import loads
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.loads import Load
from tools.bench.plan import Experiment, Suite
from tools.bench.suites import idle, runs
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig import building, launch, naming, processes
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.rig.ways import LONG_IDLE_SECONDS, Setup

WRK_SECONDS = 0.5
AB_REQUESTS = 2000


def plan(bench: Bench) -> list[Experiment]:
    everyone = _contenders(bench)
    rounds = 3 if bench.quick else 7
    experiments = [
        Experiment(
            {"load": "wrk", "file": file, "connections": runs.CONNECTIONS},
            everyone,
            partial(_under_load, file=file, make_load=_wrk),
            rounds if file == "4K" else 3,
            WRK_SECONDS + 0.3,
        )
        for file in (["4K"] if bench.quick else ["4K", "100K"])
    ]
    experiments.append(
        Experiment(
            {"load": "ab", "file": "4K", "requests": AB_REQUESTS, "clients": runs.CONNECTIONS},
            everyone,
            partial(_under_load, file="4K", make_load=_ab),
            rounds=3,
            seconds=0.8,
        )
    )
    # Each pair takes two of the proxy's descriptors, and in stage 00 four.
    pairs = min(500 if bench.quick else 2000, idle.most_connections(bench) // 4)
    idling = partial(_beside_idle_pairs, pairs=pairs)
    return [
        *experiments,
        Experiment({"load": "idle pairs", "pairs": pairs}, everyone, idling, 3, 1),
    ]


def _contenders(bench: Bench) -> list[Contender]:
    """A stage takes part with the example. Of the user's servers, only a proxy does."""
    found = []
    for each in bench.contenders("proxy"):
        assert each.subject
        if each.subject.kind == "stage":
            found.append(replace(each, program=building.proxy_on(each.subject)))
        elif each.subject.peer or bench.has_only_proxies:
            found.append(each)
    return found


@contextmanager
def _proxy_and_upstream(trial: Trial, file: Resource, clients: int) -> Iterator[Server]:
    setup = Setup(
        trial.bench.root,
        file_bytes=file.size,
        connections=clients + idle.SPARE_CONNECTIONS,
        idle_seconds=LONG_IDLE_SECONDS,
    )
    nginx = building.program_of(naming.resolve("nginx-tuned"))
    beside_the_load = launch.Options(processes.pinned(trial.placement.load))
    with launch.started(nginx, setup, beside_the_load) as upstream:
        address = f"{upstream.host}:{upstream.port}"
        with trial.serve(replace(setup, upstreams=(address,))) as proxy:
            trial.warm_up(loads.probe(proxy, file, runs.WARM_UP_REQUESTS, runs.CONNECTIONS))
            yield proxy
            runs.verify(proxy, file)


def _wrk(proxy: Server, file: Resource) -> Load:
    return loads.wrk(proxy, file, WRK_SECONDS, runs.CONNECTIONS, threads=1)


def _ab(proxy: Server, file: Resource) -> Load:
    return loads.ab(proxy, file, AB_REQUESTS, runs.CONNECTIONS)


def _under_load(trial: Trial, file: str, make_load: Callable[[Server, Resource], Load]) -> None:
    resource = trial.bench.resource(file)
    with _proxy_and_upstream(trial, resource, runs.CONNECTIONS) as proxy:
        trial.measure(proxy, make_load(proxy, resource))
        trial.count_calls(proxy, make_load(proxy, resource))


def _beside_idle_pairs(trial: Trial, pairs: int) -> None:
    """The second half of the pairs is measured, since the first reuses what the warm-up freed."""
    file = trial.bench.resource("4K")
    limited = trial.contender.is_the_users
    with _proxy_and_upstream(trial, file, pairs) as proxy:
        assert trial.meter
        with idle.idle_connections(proxy, file, pairs // 2, limited):
            before = trial.meter.memory_mib()
            with idle.idle_connections(proxy, file, pairs // 2, limited):
                after = trial.meter.memory_mib()
    trial.figures |= {"memory_mib": after, "pair_kib": (after - before) * 1024 / (pairs // 2)}


SUITE = Suite(
    "proxy",
    "the TCP proxy example, beside HAProxy and nginx: CPU per request, and memory for each pair",
    plan,
    views=(
        View({"load": "wrk"}, ("cpu_us", "syscalls", "switches")),
        View({"load": "ab"}, ("cpu_us", "syscalls", "switches")),
        View({"load": "idle pairs"}, ("pair_kib", "memory_mib")),
    ),
    protocols=("proxy",),
    packages=("apache2-utils", "wrk", "nginx-light"),
    targets=("http-probe", "proxy"),
)
