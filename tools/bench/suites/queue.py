"""Stage 02's three queues, alone and in the server."""

import json
import re
from functools import partial

from tools.bench import contenders, loads
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.suites import runs
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.setup.errors import FailedError
from tools.setup.paths import BUILD

STAGE = "02-thread-pool"
PROGRAM = BUILD / "bench" / "queue-bench"
CASE_NAME = re.compile(r"([^/]+)/(?:.*/)?threads:(\d+)")
OTHER_QUEUES = ("two-lock", "mutex")


def plan(bench: Bench) -> list[Experiment]:
    stage = next((stage for stage in bench.stages if stage.name == STAGE), None)
    if stage is None:
        bench.notes.append(f"This suite measures {STAGE}, which is not among the stages.")
        return []
    rounds = 3 if bench.quick else 5
    alone = [
        Experiment(
            {"load": "alone", "threads": threads},
            [Contender(queue) for queue in names],
            partial(_run_alone, names=names),
            rounds,
            seconds=0.3,
        )
        for threads, names in _cases().items()
    ]
    pools = [contenders.of_stage(stage)]
    pools += [contenders.of_stage(stage, "--queue", queue) for queue in OTHER_QUEUES]
    pools += [each for each in bench.added if each.name not in [pool.name for pool in pools]]
    return alone + [
        Experiment(
            {"load": "wrk", "file": "page", "threads": threads},
            pools,
            runs.wrk("page", 0.4, threads),
            rounds,
            seconds=0.6,
        )
        for threads in (1, 4)
    ]


def _cases() -> dict[int, dict[str, str]]:
    """For each number of threads, each queue's name in Google Benchmark."""
    cases: dict[int, dict[str, str]] = {}
    for name in loads.run([PROGRAM, "--benchmark_list_tests"], timeout=20).output.split():
        if match := CASE_NAME.fullmatch(name):
            cases.setdefault(int(match[2]), {})[match[1]] = name
    return cases


def _run_alone(trial: Trial, names: dict[str, str]) -> None:
    name = names[trial.contender.name]
    flags = [f"--benchmark_filter=^{name}$", "--benchmark_min_time=0.1", "--benchmark_format=json"]
    trial.record("load", [PROGRAM, *flags])
    [report] = json.loads(loads.run([PROGRAM, *flags], timeout=120).output)["benchmarks"]
    if report.get("error_occurred"):
        raise FailedError(report["error_message"])
    trial.figures["item_ns"] = 1e9 / report["items_per_second"]


SUITE = Suite(
    "queue",
    "stage 02's spinlock, two-lock and mutex queues, alone and in the server",
    plan,
    views=(
        View({"load": "alone"}, ("item_ns",), across="threads"),
        View({"load": "wrk"}, ("cpu_us", "rate", "p99_us", "switches")),
    ),
    protocols=(),
    packages=("wrk", "libbenchmark-dev"),
    targets=("http-probe", "queue-bench"),
)
