"""Measures a server's CPU time under a load, and samples it with perf to see where that goes."""

from pathlib import Path

from tools.bench import flame, loads, parts, processes, usage
from tools.bench.loads import Load
from tools.bench.machine import Placement
from tools.bench.processes import Command, VoidError
from tools.bench.results import Case, Figures
from tools.bench.servers import Server
from tools.bench.site import Resource
from tools.setup import packages

CONNECTIONS = 100
AB_REQUESTS = 5000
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
    try:
        processes.run([perf, "stat", "-a", "-e", "cpu-clock:k", "true"], timeout=20)
    except VoidError:
        return "perf may not sample the kernel, which usually needs root"
    return None


def measure(
    pid: int, load: Load, placement: Placement, folder: Path
) -> tuple[Figures, list[flame.Stack]]:
    """Runs the load twice. Sampling costs time, so the total comes from a run without it."""

    def run(wrapper: Command) -> float:
        command = processes.pinned(placement.load, [*wrapper, *load.command])
        return load.read(processes.run(command, load.timeout, folder).output, folder)["requests"]

    before = usage.read(pid)
    requests = run([])
    cpu_us = (usage.read(pid).cpu_ns - before.cpu_ns) / 1000 / requests

    # The server's CPUs, not its threads: a thread that serves one request ends before its own
    # first sample is due.
    perf = packages.find_perf() or "perf"
    run([perf, *RECORD, "-C", ",".join(map(str, placement.server)), "-o", "samples", "--"])
    script = processes.run([perf, "script", "-i", "samples", "-F", "pid,ip,sym"], 120, folder)
    stacks = flame.read(script.output, {ENDING_THREAD, *usage.family(pid)})
    if set(stacks) <= {(flame.PROGRAM,)}:
        raise VoidError("perf could not name the kernel's functions, which usually needs root")
    return {"cpu_us": cpu_us, **parts.shares(stacks)}, stacks
