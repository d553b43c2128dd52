"""What waiting costs: many processes on one listener, and one process on many idle sockets."""

from collections.abc import Sequence
from functools import partial

from tools.bench import loads, metrics
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import drivers, keepalive, runs
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.setup.errors import UnavailableError
from tools.setup.paths import BUILD

PROGRAM = BUILD / "bench" / "herd"
STAGE = "03-epoll"
WAITS = ("select", "poll", "epoll", "epoll-exclusive", "reuseport", "accept", "io-uring")
IDLE_WAITS = ("select", "poll", "epoll", "busy", "sigio")
DEFAULT_PROCESSES = 1024
MAX_PROCESSES = 16_384
ROUNDS = 3


def plan(bench: Bench) -> list[Experiment]:
    # The largest herds come last: a contender that meets a limit there is skipped from then on.
    return [*_stage(bench), *_idle(bench), *_sharing(bench), *_duplicates(bench), *_herds(bench)]


def process_counts(most: int | None, quick: bool) -> list[int]:
    most = most or (64 if quick else DEFAULT_PROCESSES)
    return sorted({most, *(1 << power for power in range(0, most.bit_length(), 3 if quick else 1))})


def _herds(bench: Bench) -> list[Experiment]:
    return [
        _experiment(
            bench,
            {"sweep": "one listener", "processes": count},
            WAITS,
            f"connect --processes {count} --connections 32",
            seconds=0.02 + count * 1.5e-3,
        )
        for count in process_counts(bench.processes, bench.quick)
    ]


def _duplicates(bench: Bench) -> list[Experiment]:
    return [
        _experiment(
            bench,
            {"sweep": "duplicates", "processes": 32, "duplicates": count},
            [wait for wait in WAITS if wait != "accept"],
            f"connect --processes 32 --duplicates {count} --connections 16",
            seconds=0.05 + count * 2e-4,
        )
        for count in ((0, 63) if bench.quick else (0, 3, 15, 63, 255, 1023))
    ]


def _sharing(bench: Bench) -> list[Experiment]:
    """Enough connections for every process to have had its share."""
    flags = f"connect --processes 16 --connections {128 if bench.quick else 512}"
    return [_experiment(bench, {"sweep": "sharing", "processes": 16}, WAITS, flags, seconds=0.2)]


def _idle(bench: Bench) -> list[Experiment]:
    return [
        _experiment(
            bench,
            {"sweep": "one wait", "descriptors": count},
            IDLE_WAITS,
            f"idle --descriptors {count} --events 40",
            seconds=0.04 + count * 3e-5,
        )
        for count in ((0, 1000) if bench.quick else (0, 10, 100, 1000, 10_000))
    ]


def _experiment(
    bench: Bench, case: Case, waits: Sequence[str], flags: str, seconds: float
) -> Experiment:
    """Leaves out, with a note, each way of waiting for which the driver refuses this size."""
    commands = {wait: [str(PROGRAM), *flags.split(), "--wait", wait] for wait in waits}
    contenders = []
    for wait, command in commands.items():
        try:
            loads.run([*command, "--check"], timeout=20)
            contenders.append(Contender(wait))
        except UnavailableError as refusal:
            bench.notes.append(f"Left out of {metrics.describe(case)}: {refusal}.")

    def run(trial: Trial) -> None:
        drivers.measure(trial, commands[trial.contender.name], timeout=60 + 30 * seconds)

    return Experiment(case, contenders, run, ROUNDS, seconds)


def _stage(bench: Bench) -> list[Experiment]:
    everyone = bench.contenders("http", keepalive.ACCEPT_MODES)
    return [
        Experiment(
            {"sweep": "stage 03", "threads": threads},
            [each for each in everyone if each.name.startswith(STAGE)],
            partial(_run_stage, threads=threads, requests=300 if bench.quick else 1000),
            ROUNDS,
            seconds=0.4,
        )
        for threads in ((16,) if bench.quick else (1, 4, 16, 64))
    ]


def _run_stage(trial: Trial, threads: int, requests: int) -> None:
    """One client, and a connection for each request: every thread is asleep when one arrives."""
    with runs.serving(trial, "page", connections=1, threads=threads) as (server, resource):
        trial.measure(server, loads.ab(server, resource, requests, clients=1))


SUITE = Suite(
    "herd",
    "many processes waiting on one listener, and one waiting on many idle sockets",
    plan,
    views=(
        View(
            {"sweep": "one listener"},
            ("connect_us", "wakeups", "waiters_cpu_us"),
            across="processes",
        ),
        View({"sweep": "sharing"}, ("busiest_process", "winners", "wakeups")),
        View({"sweep": "duplicates"}, ("connect_us", "waiters_cpu_us"), across="duplicates"),
        View({"sweep": "one wait"}, ("wait_cpu_us", "round_trip_us"), across="descriptors"),
        View({"sweep": "stage 03"}, ("switches", "cpu_us", "busiest_thread"), across="threads"),
    ),
    protocols=(),
    packages=("apache2-utils",),
    targets=("herd", "http-probe"),
)
