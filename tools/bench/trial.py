"""One run of one contender: start it, load it, and read what that cost."""

import re
import resource
import shlex
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tools.bench import machine, ports, processes, servers, usage
from tools.bench.context import Bench
from tools.bench.loads import Load, Reading
from tools.bench.processes import Command, Finished, VoidError
from tools.bench.results import Figures
from tools.bench.servers import Contender, Program, Server, Setup
from tools.setup import packages

SATURATED = 85  # Percent of a CPU.
GLANCE_AFTER_SECONDS = 0.1
GLANCE_MAX_THREADS = 64
CALL_EVENT = "raw_syscalls:sys_enter"
COUNT_CALLS = ["stat", "-x,", "-e", CALL_EVENT]


@dataclass
class Lasting:
    """The servers that are kept from one trial to the next, until `stack` is closed."""

    stack: ExitStack
    running: dict[str, tuple[servers.Launch, Server]] = field(default_factory=dict)


class Trial:
    """A suite's handle on one run. It leaves the outcome in `figures`, or raises VoidError."""

    def __init__(self, bench: Bench, contender: Contender, first: bool, lasting: Lasting) -> None:
        self.bench = bench
        self.contender = contender
        self.first = first  # Whether this is the cell's first round.
        self.placement = machine.place(1, bench.cores)
        self.figures: Figures = {}
        self.commands: dict[str, str] = {}
        self.config = ""
        self.folder = _emptied(bench.scratch / "run")
        self._lasting = lasting
        self._port = 0
        self._served = 0.0

    @contextmanager
    def serve(self, setup: Setup, pinned: bool = True) -> Iterator[Server]:
        """A fresh server, so that no run inherits another's memory or caches."""
        cores = self.bench.cores
        self.placement = machine.place(setup.threads, cores) if pinned else machine.anywhere(cores)
        if self.contender.address:
            yield Server(*self.contender.address)
            return
        if setup.protocol == "http":
            setup = replace(setup, port=self.bench.http_port)
            self._port = setup.port
            ports.wait_for_release(setup.port)
        with ExitStack() as stack:
            server = self._start(setup, stack)
            assert server.program
            at_start = usage.read(server.program.process.pid)
            try:
                yield server
            except VoidError:
                # A crash explains more than the load's complaint, which can come a moment sooner.
                server.program.check_alive(patience=1)
                raise
            server.program.check_alive()
            reaped = _switches_of_reaped_children()
        if self.figures.get("switches", 0) is None and not self.contender.lasting:
            # Threads that have ended are gone from /proc, but the exit reports a lifetime's total.
            lifetime = _switches_of_reaped_children() - reaped
            since_start = lifetime - sum(at_start.thread_switches.values())
            self.figures["switches"] = max(since_start, 0) / self._served

    @contextmanager
    def worker(self, command: Command) -> Iterator[Program]:
        """A broker's worker, on the load's CPUs. Yields once it can take jobs."""
        command = processes.pinned(self.placement.load, command)
        self.record("worker", command)
        with servers.background("worker", command, self.folder) as worker:
            worker.wait_until(
                lambda: b"ready" in worker.log.read_bytes().splitlines(), "get ready", 20
            )
            yield worker
            worker.check_alive()

    def warm_up(self, load: Load) -> None:
        self.run(load)

    def measure(self, server: Server, load: Load, worker: Program | None = None) -> None:
        self.record("load", processes.pinned(self.placement.load, load.command))
        worker_ns = usage.read(worker.process.pid).cpu_ns if worker else 0
        with self._watching(server) as readings:
            reading, finished = self.run(load)
        load_seconds = finished.cpu_seconds
        if worker:
            load_seconds += (usage.read(worker.process.pid).cpu_ns - worker_ns) / 1e9
        served = reading["requests"] + load.untimed
        load_busy = 100 * load_seconds / finished.seconds / (load.threads or 1)
        self.figures |= reading
        self.figures |= {"load_cpu_us": 1e6 * load_seconds / served, "load_busy": load_busy}
        server_busy = 0.0
        if server.program:
            before, *_, after = readings
            self.figures |= usage.spent(before, after, served)
            if self.figures["busiest_thread"] is None:
                self.figures["busiest_thread"] = usage.busiest_thread(before, readings[1])
            server_busy = (after.cpu_ns - before.cpu_ns) / 1e7 / finished.seconds
            server_busy /= len(self.placement.server)
            self.figures["server_busy"] = server_busy
            self.figures["peak_mib"] = usage.peak_mib(server.program.process.pid)
        if load.threads:
            bound = is_load_bound(load_busy, server_busy, self.placement.shared)
            self.figures["load_bound"] = float(bound)

    def count_calls(self, server: Server, load: Load) -> None:
        """Counting slows every call, so it has a run of its own, once for each cell."""
        if not (self.counts_calls and server.program):
            return
        pids = ",".join(map(str, usage.family(server.program.process.pid)))
        counts = self.folder / "calls.csv"
        reading, _ = self.run(
            load, [packages.find_perf() or "perf", *COUNT_CALLS, "-o", counts, "-p", pids, "--"]
        )
        self.record("calls", ["perf", *COUNT_CALLS, "-p", "PIDS", "--", *load.command])
        if count := re.search(rf"^(\d+),.*{CALL_EVENT}", counts.read_text(), re.MULTILINE):
            self.figures["syscalls"] = int(count[1]) / (reading["requests"] + load.untimed)

    def run(self, load: Load, wrapper: Command = ()) -> tuple[Reading, Finished]:
        command = processes.pinned(self.placement.load, [*wrapper, *load.command])
        with ports.explaining_overflow():
            finished = processes.run(command, load.timeout, self.folder)
            reading = load.read(finished.output, self.folder)
        self._served += reading["requests"] + load.untimed
        return reading, finished

    @property
    def counts_calls(self) -> bool:
        return self.first and self.bench.counts_calls

    def record(self, role: str, command: Command) -> None:
        self.commands[role] = shlex.join(self.scrub(str(word)) for word in command)

    def scrub(self, text: str) -> str:
        text = self.bench.scrub(text)
        return re.sub(rf"\b{self._port}\b", "PORT", text) if self._port else text

    def _start(self, setup: Setup, stack: ExitStack) -> Server:
        name = self.contender.name
        assert self.contender.launch
        if name in self._lasting.running:
            launch, server = self._lasting.running[name]
            assert server.program
            usage.reset_peak(server.program.process.pid)
        else:
            folder = _emptied(self.bench.scratch / name) if self.contender.lasting else self.folder
            owner = self._lasting.stack if self.contender.lasting else stack
            launch = self.contender.launch(setup, folder)
            server = owner.enter_context(servers.started(launch, self.placement.server, folder))
            if self.contender.lasting:
                self._lasting.running[name] = launch, server
        self._port = server.port
        self.record("server", processes.pinned(self.placement.server, launch.command))
        self.config = self.scrub(launch.config)
        return server

    @contextmanager
    def _watching(self, server: Server) -> Iterator[list[usage.Usage]]:
        """Reads the server's usage before and after, and once between, while its threads live."""
        if not server.program:
            yield []
            return
        pid = server.program.process.pid
        readings = [usage.read(pid)]
        glance = threading.Timer(GLANCE_AFTER_SECONDS, lambda: readings.append(usage.read(pid)))
        if len(readings[0].thread_ns) > GLANCE_MAX_THREADS:
            glance.cancel()  # Reading so many would disturb the load.
        glance.start()
        try:
            yield readings
        finally:
            glance.cancel()
            glance.join()
        readings.append(usage.read(pid))


def is_load_bound(load_busy: float, server_busy: float, shared: bool) -> bool:
    """Whether the load generator ran out of CPU before the server did."""
    used = load_busy + server_busy if shared else load_busy
    return used >= SATURATED and load_busy > server_busy


def why_calls_are_uncounted() -> str | None:
    if not (perf := packages.find_perf()):
        return f"System calls are unavailable without perf; {packages.remedy([packages.PERF])}."
    try:
        processes.run([perf, *COUNT_CALLS, "true"], timeout=20)
    except VoidError:
        return "System calls are unavailable: perf cannot use tracepoints, which usually need root."
    return None


def _switches_of_reaped_children() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_nvcsw + children.ru_nivcsw


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
