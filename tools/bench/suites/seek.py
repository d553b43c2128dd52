"""Taking a message from the middle of a TCP receive queue, against copying those ahead of it."""

from functools import partial

from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.suites import drivers
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig import processes
from tools.setup.paths import BUILD

PROGRAM = BUILD / "bench" / "seek-bench"
# The driver times each beside the pool, so the pool's own row shows the noise.
METHODS = ("pool", "seek", "seek-fallback", "pool-in-place")


def plan(bench: Bench) -> list[Experiment]:
    sizes = (10, 100_000) if bench.quick else (10, 100, 1000, 10_000, 30_000, 100_000)
    return [
        Experiment(
            {"skipped": skipped, "size": size},
            [Contender(method) for method in METHODS],
            partial(_run, skipped=skipped, size=size),
            rounds=3 if bench.quick else 7,
            seconds=0.04,
        )
        for skipped in ((2, 16) if bench.quick else (2, 4, 8, 16))
        for size in sizes
    ]


def _run(trial: Trial, skipped: int, size: int) -> None:
    turns = 5 if size < 100 else 21  # A turn of tiny messages has thousands of them.
    flags = f"--method {trial.contender.name} --skip {skipped} --size {size} --turns {turns}"
    command = [str(PROGRAM), *flags.split()]
    drivers.measure(trial, processes.pinned(trial.placement.server, command), timeout=60)


SUITE = Suite(
    "seek",
    "receiver CPU for taking a message out of order, against copying to a pool",
    plan,
    views=(View({}, ("group_cpu_us", "saved"), across="size"),),
    protocols=(),
    targets=("seek-bench",),
)
