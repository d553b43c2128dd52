"""One load for each limit that a stage removes: what `./ladder bench --quick` runs."""

from functools import partial

from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import OWN_PAGE, Case
from tools.bench.suites import cold, idle, runs
from tools.bench.views import View

AB_REQUESTS, QUICK_AB_REQUESTS = 1500, 1000
AB_ROUNDS = 9
IDLE_CONNECTIONS = 2000
ACTIVE_REQUESTS = 100
COLD_FILES = 400
WRK_SECONDS = 0.2
ROUND_TRIPS = 1000
ECHO_BYTES = 64
WITHOUT_CACHE = {"06-io-uring-tuned": ["--cache-size 0"]}


def plan(bench: Bench) -> list[Experiment]:
    [file] = bench.files("4K")
    servers = bench.contenders("http", bench.if_wanted(WITHOUT_CACHE))
    share = runs.small_server(bench)
    case: Case = {"load": "ab", "file": file, "clients": runs.CONNECTIONS, **share}
    requests = QUICK_AB_REQUESTS if bench.quick else AB_REQUESTS
    ab = runs.ab(file, requests, runs.CONNECTIONS)
    echo = runs.echo(ECHO_BYTES, ROUND_TRIPS)
    brokers = bench.contenders("broker")
    with_files = [each for each in servers if each.own_page is None]
    with_a_page = [each for each in servers if each.own_page is not None]
    ab_on_page = runs.ab(OWN_PAGE, requests, runs.CONNECTIONS)
    return [
        Experiment(case, with_files, ab, AB_ROUNDS, seconds=0.5),
        Experiment(case | {"file": OWN_PAGE}, with_a_page, ab_on_page, AB_ROUNDS, seconds=1.5),
        *_on_open_connections(bench, [each for each in servers if not each.remote], share),
        Experiment({"load": "echo", "size": ECHO_BYTES}, brokers, echo, rounds=3, seconds=0.3),
    ]


def _on_open_connections(bench: Bench, servers: list[Contender], share: Case) -> list[Experiment]:
    if not servers:
        return []
    count = min(IDLE_CONNECTIONS, idle.most_connections(bench))
    beside_idle = partial(idle.run, idle=count, requests=ACTIVE_REQUESTS)
    holders = idle.able_to_hold(bench, servers, count)
    experiments = [Experiment({"load": "idle", "idle": count}, holders, beside_idle, 3, 0.6)]
    rounds = 3 if bench.quick else 5
    for file, files in cold.make_sites(bench, ("100K",), COLD_FILES).items():
        case: Case = {"load": "cold", "file": file, "connections": cold.CONNECTIONS}
        experiments.append(Experiment(case, servers, partial(cold.run, cold=files), rounds, 0.3))
    case = {"load": "wrk", "file": "4K", "connections": runs.CONNECTIONS, **share}
    wrk = runs.wrk("4K", WRK_SECONDS)
    return [*experiments, Experiment(case, servers, wrk, rounds, 0.4)]


SUITE = Suite(
    "overview",
    "the scoreboard: new connections, idle ones, cold files, keep-alive and the broker's echo",
    plan,
    views=(
        View({"load": "ab"}, ("rate", "cpu_us")),
        View({"load": "idle"}, ("p50_us", "memory_mib")),
        View({"load": "cold"}, ("hot_p50_us", "hot_p99_us")),
        View({"load": "wrk"}, ("cpu_us", "rate")),
        View({"load": "echo"}, ("p50_us", "p99_us", "cpu_us")),
    ),
    protocols=("http", "broker"),
    packages=("apache2-utils", "wrk"),
    targets=("http-probe", "ladder-mq"),
    takes_url=True,
    counts_calls=False,
)
