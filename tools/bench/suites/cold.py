"""Files that must come from the disk, beside a client that wants one that is in memory."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.bench import contenders, loads
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig import site
from tools.rig.site import Resource
from tools.rig.ways import Setup
from tools.setup.errors import FailedError

CONNECTIONS = 16
FILES = ("4K", "100K")
HOT_BYTES = 4 << 10
EVICT_SECONDS = 20


@dataclass(frozen=True)
class ColdSite:
    root: Path
    hot: Resource
    cold: Resource  # Its target is the start of every cold file's; its copy is not one of them.
    files: list[Path]


def plan(bench: Bench) -> list[Experiment]:
    count = 200 if bench.quick else 1000
    sites = make_sites(bench, FILES, count)
    if not sites:
        return []
    direct = ["--direct"] * site.allows_direct_reads(sites[FILES[0]].hot.copy)
    if not direct:
        bench.notes.append("04-libaio --direct is left out: the file system refuses O_DIRECT.")
    variants = bench.if_wanted({"03-epoll": ["--file read"], "04-libaio": direct})
    return [
        Experiment(
            {"file": file, "connections": CONNECTIONS},
            bench.contenders("http", variants),
            partial(run, cold=sites[file]),
            rounds=3 if bench.quick else 5,
            seconds=0.1 + count * 3e-4,
        )
        for file in FILES
    ]


def make_sites(bench: Bench, files: tuple[str, ...], count: int) -> dict[str, ColdSite]:
    """`count` files of each size. Without a disk, it leaves a note and makes none."""
    if not (parent := site.place_on_a_disk(count * sum(site.SIZES[file] for file in files))):
        bench.notes.append(f"Cold files are left out: {site.NO_DISK}.")
        return {}
    root = bench.cleanup.enter_context(site.temporary(parent)).root
    bench.placeholders[root] = "SCRATCH/cold"
    hot = site.add(root, "hot.bin", site.content(HOT_BYTES))
    return {file: _fill(root, hot, file, count) for file in files}


def _fill(root: Path, hot: Resource, file: str, count: int) -> ColdSite:
    body = site.content(site.SIZES[file])
    files = [site.add(root, f"{file}-{number}", body).copy for number in range(count)]
    return ColdSite(root, hot, site.add(root, f"{file}.bin", body, target=f"/{file}-"), files)


def run(trial: Trial, cold: ColdSite) -> None:
    trial.contender.require(
        contenders.FILES, contenders.KEEP_ALIVE, contenders.MANY, contenders.LENGTH
    )
    with trial.serve(Setup(root=cold.root, cold=True)) as server:
        trial.warm_up(loads.probe(server, cold.hot, 200, CONNECTIONS))
        load = loads.probe(server, cold.cold, len(cold.files), CONNECTIONS, cold.hot, numbered=True)
        evict(cold.files)
        trial.measure(server, load)
    if trial.counts_calls:
        # The first server may still hold the files, in its own cache or in mappings.
        with trial.serve(Setup(root=cold.root, cold=True)) as server:
            evict(cold.files)
            count = len(cold.files) // 4
            load = loads.probe(server, cold.cold, count, CONNECTIONS, cold.hot, numbered=True)
            trial.count_calls(server, load)


def evict(files: list[Path]) -> None:
    # The kernel passes over a page that is in use: lent to a socket by sendfile(), or being moved
    # or reclaimed. Nothing announces the end of that.
    deadline = time.monotonic() + EVICT_SECONDS
    for file in files:
        while not site.evict([file]):
            if time.monotonic() > deadline:
                raise FailedError(f"{file.name} stayed in the page cache, so it would not be cold")
            time.sleep(0.01)


SUITE = Suite(
    "cold",
    "clients reading files from the disk, and the latency of one that wants a file in memory",
    plan,
    views=(
        View({}, ("hot_p50_us", "hot_p99_us")),
        View({}, ("rate", "p50_us", "cpu_us", "switches")),
    ),
    targets=("http-probe",),
)
