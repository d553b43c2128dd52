"""Echo round trips: from a client, through the broker to one worker, and back."""

from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import runs
from tools.bench.views import View

ROUNDS = 5
# Each size, and its round trips over all the rounds.
ROUND_TRIPS = {
    4: 10_000,
    1 << 10: 10_000,
    16 << 10: 10_000,
    32 << 10: 5000,
    128 << 10: 2500,
    1 << 20: 500,
}
QUICK_SIZES = (4, 16 << 10, 1 << 20)
UNPINNED_SIZES = QUICK_SIZES
BURST = 256
BURST_BYTES = 64


def plan(bench: Bench) -> list[Experiment]:
    contenders = bench.contenders("broker", bench.if_wanted({"06-io-uring-tuned": ["--spin 200"]}))
    restarted = [each for each in contenders if not each.is_lasting]  # The others stay pinned.
    rounds = 3 if bench.quick else ROUNDS
    experiments = []
    for size in QUICK_SIZES if bench.quick else ROUND_TRIPS:
        requests = ROUND_TRIPS[size] // ROUNDS // (5 if bench.quick else 1)
        case: Case = {"load": "echo", "size": size}
        seconds = 0.1 + requests * (180e-6 + size * 2e-9)
        experiments.append(Experiment(case, contenders, runs.echo(size, requests), rounds, seconds))
        if size in UNPINNED_SIZES:
            case = {"load": "unpinned echo", "size": size}
            unpinned = runs.echo(size, requests, pinned=False)
            experiments.append(Experiment(case, restarted, unpinned, rounds, seconds))
    case = {"load": "burst", "size": BURST_BYTES, "burst": BURST}
    bursts = runs.echo(BURST_BYTES, BURST * (10 if bench.quick else 40), BURST)
    experiments.append(Experiment(case, contenders, bursts, rounds, 0.3))
    return experiments + _on_two_threads(bench, rounds)


def _on_two_threads(bench: Bench, rounds: int) -> list[Experiment]:
    """Connections on different threads compete for the broker's lock, and must wake each other."""
    peers = {peer.name for peer in bench.peers}
    contenders = [
        each
        for each in bench.contenders("broker")
        if each.name not in {*peers, *runs.SINGLE_THREAD_COUNT}
    ]
    experiments = []
    for threads in (1, 2):
        case: Case = {"load": "burst by threads", "size": BURST_BYTES, "threads": threads}
        requests = BURST * (10 if bench.quick else 100)
        run = runs.echo(BURST_BYTES, requests, BURST, pinned=False, threads=threads)
        experiments.append(Experiment(case, contenders, run, rounds, 0.3))
    return experiments


SUITE = Suite(
    "broker",
    "echo round trips from 4 B to 1 MiB, and the time for a whole burst of 256 small requests",
    plan,
    views=(
        View({"load": "echo"}, ("p50_us", "mean_us", "cpu_us"), across="size"),
        View({"load": "unpinned echo"}, ("p50_us",), across="size"),
        View({"load": "burst"}, ("p50_us", "p99_us", "cpu_us", "syscalls")),
        View(
            {"load": "burst by threads"}, ("p50_us", "cpu_us", "busiest_thread"), across="threads"
        ),
    ),
    protocols=("broker",),
    targets=("ladder-mq",),
)
