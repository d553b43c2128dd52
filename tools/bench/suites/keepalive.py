"""Connections that stay open, so that the cost of a request is not lost in that of a connection."""

from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import runs
from tools.bench.views import View
from tools.rig import site

WRK_SECONDS = 0.4
ACCEPT_MODES = {"03-epoll": ["--accept shared", "--accept reuseport"]}


def plan(bench: Bench) -> list[Experiment]:
    files = bench.files("page", "4K", *(() if bench.quick else ("25K", "100K", "1M")))
    requests = 3000 if bench.quick else 10_000
    experiments = []
    for file in files:
        everyone, plain = _with_variants(bench, file), bench.contenders("http")
        case: Case = {"file": file, "connections": runs.CONNECTIONS}
        rounds = 3 if bench.quick else 5 if file == "page" else 11
        wrk = runs.wrk(file, WRK_SECONDS)
        ab = runs.ab(file, requests, runs.CONNECTIONS, keep=True)
        experiments.append(
            Experiment({"load": "wrk", **case}, everyone, wrk, rounds, WRK_SECONDS + 0.2)
        )
        if file != "1M":  # ab would take minutes over it.
            experiments.append(
                Experiment({"load": "ab -k", **case}, plain, ab, 3, 0.2 + requests * 35e-6)
            )
    return experiments + _pipelined(bench) + _thread_sweep(bench)


def thread_counts(cores: int) -> list[int]:
    """1, 2, 4 and so on, and then every core."""
    return sorted({cores, *(1 << power for power in range(cores.bit_length()))})


def _with_variants(bench: Bench, file: str) -> list[Contender]:
    if file == "page":  # No file is read, so the ways of reading one do not differ.
        return bench.contenders("http")
    direct = ["--direct"] * site.allows_direct_reads(bench.resource(file).copy)
    if not direct:
        bench.notes.append("04-libaio --direct is left out: the scratch folder refuses O_DIRECT.")
    variants = bench.if_wanted({"03-epoll": ["--file read"], "04-libaio": direct})
    return bench.contenders("http", variants)


def _pipelined(bench: Bench) -> list[Experiment]:
    [file] = bench.files("1K")
    depth = runs.PIPELINE_DEPTH
    case: Case = {"load": "wrk pipelined", "file": file, "depth": depth}
    wrk = runs.wrk(file, WRK_SECONDS, depth=depth)
    rounds = 3 if bench.quick else 7
    return [Experiment(case, bench.contenders("http"), wrk, rounds, WRK_SECONDS + 0.2)]


def _thread_sweep(bench: Bench) -> list[Experiment]:
    [file] = bench.files("4K")
    everyone = bench.contenders("http", bench.if_wanted(ACCEPT_MODES))
    contenders = [each for each in everyone if each.name not in runs.SINGLE_THREAD_COUNT]
    counts = thread_counts(len(bench.cores))
    counts = counts[:2] if bench.quick else counts
    if contenders and counts[-1] == len(bench.cores) > 1:
        bench.notes.append(f"With {counts[-1]} server threads, the load shares their cores.")
    return [
        Experiment(
            {"load": "wrk by threads", "file": file, "threads": threads},
            contenders,
            runs.wrk(file, WRK_SECONDS, threads),
            rounds=3,
            seconds=WRK_SECONDS + 0.25,
        )
        for threads in counts
    ]


SUITE = Suite(
    "keepalive",
    "wrk and ab -k on 100 open connections, by file size, pipelining and server threads",
    plan,
    views=(
        View({"load": "wrk", "file": "4K"}, ("cpu_us", "rate", "p99_us", "syscalls", "switches")),
        View({"load": "wrk"}, ("cpu_us", "rate", "syscalls"), across="file"),
        View({"load": "ab -k"}, ("cpu_us", "rate"), across="file"),
        View({"load": "wrk pipelined"}, ("cpu_us", "rate", "syscalls")),
        View({"load": "wrk by threads"}, ("rate", "busiest_thread"), across="threads"),
    ),
    packages=("apache2-utils", "wrk"),
    targets=("http-probe",),
    takes_url=True,
)
