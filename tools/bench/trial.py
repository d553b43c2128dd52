"""One run of one contender: start it, load it, and read what that cost."""

import re
import shlex
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tools.bench import contenders, loads, machine
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.loads import Load, Reading
from tools.bench.results import Figures
from tools.rig import launch, ports, processes, share, usage
from tools.rig.processes import Command, Ended, Process
from tools.rig.server import Server
from tools.rig.usage import Meter
from tools.rig.ways import Setup
from tools.setup import packages
from tools.setup.errors import FailedError, UnableError

SATURATED = 85  # Percent of a CPU.
GRACE_SECONDS = 6  # A stage may take 5 to finish its replies.
WORKER_SECONDS = 20
GLANCE_AFTER_SECONDS = 0.1
GLANCE_MAX_THREADS = 64
CALL_EVENT = "raw_syscalls:sys_enter"
COUNT_CALLS = ["stat", "-x,", "-e", CALL_EVENT]


@dataclass
class Lasting:
    """The servers that are kept from one trial to the next, until `stack` is closed."""

    stack: ExitStack
    running: dict[str, Server] = field(default_factory=dict)


class Trial:
    """A suite's handle on one run. It leaves the outcome in `figures`, or raises FailedError.

    `share` is the percentage of one core that the server has while it is watched, or 0 for no
    limit. An experiment asks for one with the condition "share" in its case.
    """

    def __init__(
        self, bench: Bench, contender: Contender, first: bool, lasting: Lasting, share: int = 0
    ) -> None:
        self.bench = bench
        self.contender = contender
        self.first = first  # Whether this is the cell's first round.
        self.share = share
        self.glances = True  # Whether the server's usage is also read in the middle of the load.
        self.placement = machine.place(1, bench.cores)
        self.figures: Figures = {}
        self.commands: dict[str, str] = {}
        self.notes: list[str] = []
        self.quoted: list[str] = []  # From the load's own output.
        self.config = ""
        self.meter: Meter | None = None  # Of the server, unless the user started it.
        self.folder = _emptied(bench.scratch / "run")
        self._lasting = lasting
        self._port = 0
        self._served = 0.0
        self._loses_children = False

    @contextmanager
    def serve(self, setup: Setup, pinned: bool = True) -> Iterator[Server]:
        """A fresh server, so that no run inherits another's memory or caches."""
        cores, threads = self.bench.cores, setup.threads or 1
        self.placement = machine.place(threads, cores) if pinned else machine.anywhere(cores)
        if self.share:
            if reason := why_no_share(self.bench):
                raise UnableError(f"it cannot be given a share of a core: {reason}")
            self.placement = machine.place(1, cores)
        if self.contender.remote:
            yield self.contender.remote
            return
        self.contender.require(setup.protocol)
        if threads > 1 or setup.certificate:
            self.contender.require(contenders.FLAGS)
        if setup.protocol == "http":
            self._port = self.bench.http_port
            ports.wait_for_release(self._port)
        with ExitStack() as stack:
            # Ours and the peers start no process that could escape the count.
            group = stack.enter_context(usage.new_cgroup()) if self.contender.is_the_users else None
            server = self._start(replace(setup, port=self._port, threads=threads), stack)
            assert server.process
            self.meter = usage.metered(server.process, group, self.contender.forks)
            at_start = self.meter.read()
            yield server
            if server.process.status() is not None:
                raise FailedError("it did not last until the end of the run")
        is_known = not (self.contender.is_lasting or self._loses_children)
        if self.figures.get("switches", 0) is None and is_known:
            # Threads that have ended are gone from /proc, but the exit reports a lifetime's total.
            since_start = server.process.switches - sum(at_start.thread_switches.values())
            self.figures["switches"] = max(since_start, 0) / self._served

    @contextmanager
    def worker(self, command: Command) -> Iterator[Process]:
        """A broker's worker, on the load's CPUs. Yields once it can take jobs."""
        command = processes.pinned(self.placement.load, command)
        self.record("worker", command)
        with Process(command, self.folder) as worker:
            deadline = time.monotonic() + WORKER_SECONDS
            while "ready" not in worker.output().splitlines() and worker.status(0.003) is None:
                if time.monotonic() > deadline:
                    raise FailedError(f"the worker did not get ready within {WORKER_SECONDS} s")
            if worker.status() is None:
                yield worker
            if worker.status() is not None:
                raise FailedError(f"the worker {worker.ending()}")

    def warm_up(self, load: Load) -> None:
        self.run(load)

    def measure(self, server: Server, load: Load, worker: Process | None = None) -> None:
        self.record("load", processes.pinned(self.placement.load, load.command))
        worker_ns = Meter(worker).read().cpu_ns if worker else 0
        with self.watching() as readings:
            reading, ended = self.run(load)
        self.quoted = [line for line in ended.output.splitlines() if line.startswith(load.quoted)]
        load_seconds = ended.cpu_seconds
        if worker:
            load_seconds += (Meter(worker).read().cpu_ns - worker_ns) / 1e9
        served = reading["requests"] + load.untimed
        load_busy = 100 * load_seconds / ended.seconds / (load.threads or 1)
        self.figures |= reading
        self.figures |= {"load_cpu_us": 1e6 * load_seconds / served, "load_busy": load_busy}
        if readings:
            self._add_servers_figures(readings, served, ended.seconds)
        if self.share and load.times_connecting and (cpu_us := self.figures.get("cpu_us")):
            self.note_share(cpu_us * reading["rate"] / 1e4)
        server_busy = self.figures.get("server_busy", 0)
        if load.threads and server_busy is not None:
            bound = is_load_bound(load_busy, server_busy, self.placement.shared)
            self.figures["load_bound"] = float(bound)

    def note_share(self, used_percent: float) -> None:
        """By the load's own clock, which leaves out the time that it takes to start and report."""
        self.figures["share_used"] = used_percent
        if share.Share(self.share).was_given(used_percent):
            self.figures["share_missed"] = 0

    def _add_servers_figures(
        self, readings: list[usage.Usage], served: float, seconds: float
    ) -> None:
        assert self.meter
        self._loses_children = usage.loses_children(readings)
        self.figures |= usage.spent(readings, served)
        if (cpu_ns := usage.cpu_ns(readings)) is None:
            self.figures["server_busy"] = None
            self.notes.append(f"{self.contender.name} has no CPU figures: {usage.UNCOUNTED}.")
        else:
            self.figures["server_busy"] = cpu_ns / 1e7 / seconds / len(self.placement.server)
        if usage.has_brief_children(readings):
            self.figures["peak_mib"] = None  # Theirs has gone with them.
            return
        self.figures["peak_mib"] = self.meter.peak_mib()
        if self.figures["busiest_thread"] is None:
            self.figures["busiest_thread"] = usage.busiest_thread(*readings[:2])

    def count_calls(self, server: Server, load: Load) -> None:
        """Counting slows every call, so it has a run of its own, once for each cell."""
        if not (self.counts_calls and server.process):
            return
        pids = ",".join(str(member.pid) for member in server.members())
        counts = self.folder / "calls.csv"
        reading, _ = self.run(
            load, [packages.find_perf() or "perf", *COUNT_CALLS, "-o", counts, "-p", pids, "--"]
        )
        self.record("calls", ["perf", *COUNT_CALLS, "-p", "PIDS", "--", *load.command])
        if count := re.search(rf"^(\d+),.*{CALL_EVENT}", counts.read_text(), re.MULTILINE):
            self.figures["syscalls"] = int(count[1]) / (reading["requests"] + load.untimed)

    def run(self, load: Load, wrapper: Command = ()) -> tuple[Reading, Ended]:
        command = processes.pinned(self.placement.load, [*wrapper, *load.command])
        with ports.explaining_overflow():
            ended = loads.run(command, load.timeout, self.folder)
            reading = load.read(ended.output, self.folder)
        self._served += reading["requests"] + load.untimed
        return reading, ended

    @property
    def counts_calls(self) -> bool:
        return self.first and self.bench.counts_calls

    def record(self, role: str, command: Command) -> None:
        self.commands[role] = shlex.join(self.scrub(str(word)) for word in command)

    def scrub(self, text: str) -> str:
        text = self.bench.scrub(text)
        return re.sub(rf"\b{self._port}\b", "PORT", text) if self._port else text

    def _start(self, setup: Setup, stack: ExitStack) -> Server:
        name, program = self.contender.name, self.contender.program
        assert program
        on_its_cpus = processes.pinned(self.placement.server)
        if server := self._lasting.running.get(name):
            assert server.process
            Meter(server.process).reset_peak()
        else:
            is_lasting = self.contender.is_lasting
            folder = _emptied(self.bench.scratch / name) if is_lasting else self.folder
            started = launch.started(
                program, setup, launch.Options(on_its_cpus, GRACE_SECONDS), folder
            )
            server = (self._lasting.stack if is_lasting else stack).enter_context(started)
            if is_lasting:
                self._lasting.running[name] = server
        self._port = server.port
        if program.last_launch:
            self.record("server", [*on_its_cpus, *program.last_launch.command])
            self.config = self.scrub(program.last_launch.config)
        return server

    @contextmanager
    def watching(self) -> Iterator[list[usage.Usage]]:
        """Reads the server's usage before and after, and once between, while its threads live.

        Meanwhile the server is held to its share of a core, if it has one.
        """
        if not (meter := self.meter):
            yield []
            return
        if not self.share:
            with _reading(meter, self.glances) as readings:
                yield readings
            return
        [cpu] = self.placement.server
        limit = share.limited(meter.process, cpu, self.share, self.contender.forks)
        with limit as given, _reading(meter, self.glances) as readings:
            start = time.monotonic()
            yield readings
            seconds = time.monotonic() - start
        if (cpu_ns := usage.cpu_ns(readings)) is not None:
            used = cpu_ns / 1e7 / seconds
            self.figures |= {"share_used": used, "share_missed": float(not given.was_given(used))}


@contextmanager
def _reading(meter: Meter, glances: bool) -> Iterator[list[usage.Usage]]:
    readings = [meter.read()]
    glance = threading.Timer(GLANCE_AFTER_SECONDS, lambda: readings.append(meter.read()))
    if not glances or len(readings[0].thread_ns) > GLANCE_MAX_THREADS:
        glance.cancel()  # Reading so many would disturb the load.
    glance.start()
    try:
        yield readings
    finally:
        glance.cancel()
        glance.join()
    readings.append(meter.read())


def why_no_share(bench: Bench) -> str | None:
    if bench.remote:
        return "the server was not started by the benchmark"
    if machine.place(1, bench.cores).shared:
        return "the server and the load have only one CPU between them"
    return None


def is_load_bound(load_busy: float, server_busy: float, shared: bool) -> bool:
    """Whether the load generator ran out of CPU before the server did."""
    used = load_busy + server_busy if shared else load_busy
    return used >= SATURATED and load_busy > server_busy


def why_calls_are_uncounted() -> str | None:
    if not (perf := packages.find_perf()):
        return f"System calls are unavailable without perf; {packages.remedy([packages.PERF])}."
    if processes.run([perf, *COUNT_CALLS, "true"], seconds=20).status != 0:
        return "System calls are unavailable: perf cannot use tracepoints, which usually need root."
    return None


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
