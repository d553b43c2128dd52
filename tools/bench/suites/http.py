"""ab with a new connection for each request."""

from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import runs
from tools.bench.views import View

CLIENTS = {"4K": (1, 8, 64, 256), "25K": (1, 8, 256), "100K": (1, 8, 256), "url": (1, 8, 64, 256)}
QUICK_CLIENTS = (1, 64)
SECONDS_PER_REQUEST = 300e-6


def plan(bench: Bench) -> list[Experiment]:
    share = runs.small_server(bench)

    def experiment(file: str, requests: int, clients: int, rounds: int) -> Experiment:
        case: Case = {"load": "ab", "file": file, "requests": requests, "clients": clients, **share}
        seconds = 0.2 + requests * SECONDS_PER_REQUEST
        run = runs.ab(file, requests, clients)
        return Experiment(
            case, bench.contenders("http"), run, 3 if bench.quick else rounds, seconds
        )

    published = [] if bench.remote else ["page", "28914"]
    files = bench.files("4K") if bench.quick else bench.files("4K", "25K", "100K")
    return [
        *(experiment(file, 2000, 100, rounds=7) for file in published),
        *(
            experiment(file, 1000, clients, rounds=5)
            for file in files
            for clients in (QUICK_CLIENTS if bench.quick else CLIENTS[file])
        ),
    ]


SUITE = Suite(
    "http",
    "ab with a connection for each request, by file size and number of clients",
    plan,
    views=(
        View({"load": "ab"}, ("rate", "cpu_us"), across="clients"),
        # Results of formats 1 and 2 have this load.
        View({"load": "long ab"}, ("cpu_us", "rate", "p99_us", "syscalls", "switches")),
    ),
    packages=("apache2-utils",),
    targets=("http-probe",),
    takes_url=True,
)
