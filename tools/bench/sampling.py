"""Measures a server's CPU time under a load, and samples it with perf to see where that goes."""

import psutil

from tools.bench import flame, loads, parts
from tools.bench.loads import Load
from tools.bench.results import Case
from tools.bench.trial import Trial
from tools.rig import processes, usage
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.setup import packages
from tools.setup.errors import FailedError, UnableError

CONNECTIONS = 100
AB_REQUESTS = 3000
WRK_SECONDS = 0.4
# A clock, not a hardware counter, which virtual machines often lack.
RECORD = ["record", "-e", "cpu-clock", "-F", "4999", "-g", "--no-buildid"]
ENDING_THREAD = -1  # The process id in a sample from the last steps of a thread's exit.


def cases(file: str) -> list[Case]:
    return [
        {"load": "ab", "file": file, "clients": CONNECTIONS},
        {"load": "wrk", "file": file, "connections": CONNECTIONS},
    ]


def load_for(case: Case, server: Server, resource: Resource) -> Load:
    if case["load"] == "ab":
        return loads.ab(server, resource, AB_REQUESTS, CONNECTIONS)
    return loads.wrk(server, resource, WRK_SECONDS, CONNECTIONS, threads=1)


def why_not() -> str | None:
    if not (perf := packages.find_perf()):
        return f"perf is missing; {packages.remedy([packages.PERF])}"
    if processes.run([perf, "stat", "-a", "-e", "cpu-clock:k", "true"], seconds=20).status != 0:
        return "perf may not sample the kernel, which usually needs root"
    return None


def measure(trial: Trial, load: Load) -> list[flame.Stack]:
    """Runs the load twice. Sampling costs time, so the total comes from a run without it."""
    assert trial.meter
    with trial.watching() as readings:
        requests = trial.run(load)[0]["requests"]
    if (cpu_ns := usage.cpu_ns(readings)) is None:
        raise UnableError(usage.UNCOUNTED)

    # The server's CPUs, not its threads: a thread that serves one request ends before its own
    # first sample is due.
    perf, cpus = packages.find_perf() or "perf", ",".join(map(str, trial.placement.server))
    with trial.watching():  # For the same share of a core.
        earlier = set(psutil.pids())
        trial.run(load, [perf, *RECORD, "-C", cpus, "-o", "samples", "--"])
    script = loads.run([perf, "script", "-i", "samples", "-F", "pid,ip,sym"], 120, trial.folder)

    def is_the_servers(pid: int) -> bool:
        """A process that is new on the server's own CPU is its child."""
        is_new = pid > 0 and pid not in earlier and not trial.placement.shared
        return pid == ENDING_THREAD or pid in readings[-1].pids or (is_new and forks)

    forks = usage.has_brief_children(readings)
    stacks = flame.read(script.output, is_the_servers)
    if set(stacks) <= {(flame.PROGRAM,)}:
        raise FailedError("perf could not name the kernel's functions, which usually needs root")
    trial.figures |= {"cpu_us": cpu_ns / 1000 / requests, **parts.shares(stacks)}
    return stacks
