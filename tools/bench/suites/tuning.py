"""What each optimisation saves, measured by turning it off in stage 06 or on in another stage."""

from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import runs
from tools.bench.views import View

TUNED = "06-io-uring-tuned"
WRK_SECONDS = 0.5
AB_CLIENTS = 64
# Flags that act on an open connection, on a connection's start and end, and on a large file.
EITHER = ["--cache-size 0", "--without deferred-work", "--sqpoll"]
KEEP_ALIVE = [*EITHER, "--without batching", "--without buffer-ring", "--without multishot"]
NEW_CONNECTION = [*EITHER, "--without early-fin", "--defer-accept off"]
LARGE_FILE = ["--cache-size 0", "--without zero-copy"]
# These then have the help that stage 06 has, and differ from it in how they wait.
WITH_THE_CACHE = {"03-epoll": ["--cache-size 64M"], "05-io-uring": ["--cache-size 64M"]}


def plan(bench: Bench) -> list[Experiment]:
    rounds = 3 if bench.quick else 11
    requests = 3000 if bench.quick else 5000
    kept: Case = {"load": "wrk", "file": "4K", "connections": runs.CONNECTIONS}
    new: Case = {"load": "ab", "file": "4K", "requests": requests, "clients": AB_CLIENTS}
    wrk = runs.wrk("4K", WRK_SECONDS)
    ab = runs.ab("4K", requests, AB_CLIENTS)
    experiments = [
        Experiment(kept, _contenders(bench, KEEP_ALIVE), wrk, rounds, WRK_SECONDS + 0.2),
        Experiment(new, _contenders(bench, NEW_CONNECTION), ab, rounds, 0.15 + requests * 65e-6),
    ]
    for file in ["100K"] if bench.quick else ["100K", "1M"]:
        large: Case = {"load": "wrk on large files", "file": file, "connections": runs.CONNECTIONS}
        wrk = runs.wrk(file, WRK_SECONDS)
        contenders = _contenders(bench, LARGE_FILE)
        experiments.append(Experiment(large, contenders, wrk, rounds, WRK_SECONDS + 0.3))

    depth = runs.PIPELINE_DEPTH
    pipelined: Case = {"load": "wrk pipelined", "file": "1K", "depth": depth}
    wrk = runs.wrk("1K", WRK_SECONDS, depth=depth)
    contenders = _contenders(bench, ["--cache-size 0"])
    return [*experiments, Experiment(pipelined, contenders, wrk, rounds, WRK_SECONDS + 0.2)]


def _contenders(bench: Bench, variants: list[str]) -> list[Contender]:
    others = {stage.name for stage in bench.stages} - {TUNED}
    everyone = bench.contenders("http", {**WITH_THE_CACHE, TUNED: variants})
    return [each for each in everyone if each.name not in others]


SUITE = Suite(
    "tuning",
    "stage 06 with one optimisation turned off at a time, and stages 03 and 05 with its cache",
    plan,
    views=(View({}, ("cpu_us", "p99_us", "syscalls")),),
    packages=("apache2-utils", "wrk"),
    targets=("http-probe",),
)
