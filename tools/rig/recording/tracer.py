"""Runs a server under strace, and follows its log and its threads while it runs."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from tools.rig import launch
from tools.rig.recording.strace import Call, Namer, read_calls
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError
from tools.setup.paths import BUILD

MAX_LOG_BYTES = 16 << 20
MAX_EVENTS = 3000  # In what we show of it.
EXIT_SECONDS = 0.5
PATIENCE_SECONDS = 5  # For a reply.
# With thread numbers, times, and a note on what each descriptor is.
STRACE = ["strace", "-f", "-ttt", "-T", "-yy"]
# A thread's states. S is the usual sleep, and D one that no signal ends, as for the disk.
ANY_SLEEP, GONE = b"SD", b"XZ"
ACTIVE = rb"(?m)^(\d+) "
# A new thread is awake before it has a line of its own.
STARTED = rb"(?m)^\d+ +[\d.]+ (?:<\.\.\. )?(?:clone3?|v?fork)\b.* = (\d+) <"
PTRACE_REMEDY = (
    "in Docker, run with --cap-add SYS_PTRACE; elsewhere, check that"
    " `sysctl kernel.yama.ptrace_scope` is 0 or 1, and that no debugger is attached"
)


class Tracer:
    """Times are those of time.time(), the clock that strace uses."""

    def __init__(self, log: int, flags: list[str]) -> None:
        self.flags = flags  # The server's.
        self.process: launch.Process | None = None
        self.size = 0  # Of the log, as far as we have read it.
        # When each thread was seen asleep: between two times, and whether in state D.
        self.sleeps: dict[int, list[tuple[float, float, bool]]] = {}
        self._log = log
        self._last_line = b""
        self._growth: list[tuple[int, float]] = []  # Each size, and the last time that it held.
        self._threads: set[int] = set()
        self._awake: set[int] = set()

    @property
    def is_full(self) -> bool:
        return self.size >= MAX_LOG_BYTES

    @property
    def address(self) -> tuple[str, int] | None:
        """None if the server never listened."""
        process = self.process
        return (process.host, process.port) if process and process.port else None

    def ending(self) -> str:
        """How the server has ended, or nothing if it runs. strace ends as its program did."""
        deadline = time.monotonic() + EXIT_SECONDS
        while not self.is_quiet() and time.monotonic() < deadline:
            time.sleep(0.01)  # Its sockets close before it is gone.
        has_ended = not self._threads and not self.is_full
        return self.process.ending() if self.process and has_ended else ""

    def follow_log(self) -> bool:
        """Reads on in the log. Returns whether it has grown."""
        now = time.time()
        available = min(os.fstat(self._log).st_size, MAX_LOG_BYTES) - self.size
        more = os.pread(self._log, available, self.size)
        if not more:
            if self._growth and self._growth[-1][0] == self.size:
                self._growth.pop()
            self._growth.append((self.size, now))
            return False
        self.size += len(more)
        text = self._last_line + more
        self._last_line = text.rpartition(b"\n")[2]
        active = {int(number) for number in re.findall(ACTIVE, text) + re.findall(STARTED, text)}
        self._threads |= active
        self._awake |= active
        return True

    def look(self) -> None:
        """Notes who has fallen asleep. A sleeper needs no look until it is in the log again."""
        self.follow_log()
        for thread in list(self._awake):
            self._state(thread)

    def is_quiet(self, sleeps: bytes = b"S") -> bool:
        """Whether every thread is in one of those states. One that woke another meanwhile would
        be in the log.
        """
        self.look()
        states = map(self._state, list(self._threads))
        return (
            not self._awake
            and all(state in sleeps + GONE for state in states)
            and not self.follow_log()
        )

    def _state(self, thread: int) -> int:
        before, state = time.time(), state_of(thread)
        if state in GONE:
            self._threads.discard(thread)
        elif state in ANY_SLEEP and thread in self._awake:
            self.sleeps.setdefault(thread, []).append((before, time.time(), state == ord("D")))
        if state in GONE + ANY_SLEEP:
            self._awake.discard(thread)
        return state

    def text(self) -> str:
        """The log, as far as we have followed it."""
        # strace escapes all but ASCII, so offsets in bytes are offsets in this text.
        return os.pread(self._log, self.size, 0).decode("ascii")

    def calls(self, name: Namer) -> list[Call]:
        return [self._with_true_end(call) for call in read_calls(self.text(), name)]

    def _with_true_end(self, call: Call) -> Call:
        """strace's duration leaves out the time that it took to print the arguments, which is long
        for a poll of many descriptors. But a call lasted at least until its result was missing from
        the log for the last time.
        """
        index = bisect_left(self._growth, (call.ended, 0.0))
        return replace(call, end=max(call.end, self._growth[index - 1][1])) if index else call


def state_of(thread: int) -> int:
    """The kernel's letter for it. A thread that waits for strace has a t, and is not asleep."""
    try:
        with open(f"/proc/{thread}/task/{thread}/stat", "rb", buffering=0) as stat:
            return stat.read(512).rpartition(b") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return GONE[0]


@contextmanager
def traced(
    server: launch.Server, arguments: Sequence[str], threads: int, width: int = 64
) -> Iterator[Tracer]:
    """Builds and starts the server. strace cuts each string and each array at `width`."""
    packages.ensure(["strace"])
    program = launch.built(server)
    has_threads = any(flag.lower().startswith("--threads") for flag in server.flags)
    default = [] if has_threads or server.has_one_page else ["--threads", str(threads)]
    with ExitStack() as cleanup:
        # In memory, so that a busy disk holds up neither strace nor us.
        cleanup.callback(os.close, log := os.memfd_create("strace"))
        tracer = Tracer(log, [*default, *server.flags] if server.stage else [*server.flags])
        output = f"/proc/{os.getpid()}/fd/{log}"
        strace = [*STRACE, "-s", str(width), "-o", output, *_environment(program)]

        def has_run_away() -> bool:
            return os.fstat(log).st_size >= MAX_LOG_BYTES

        try:
            started = launch.running(server, program, [*arguments, *default], strace, has_run_away)
            tracer.process = cleanup.enter_context(started)
        except LadderError as error:
            if not re.search("strace: .*ptrace", str(error), re.IGNORECASE):
                raise
            raise UnavailableError(
                f"this system forbids ptrace, which strace needs; {PTRACE_REMEDY}"
            ) from None
        tracer.look()
        yield tracer


def _environment(program: Path) -> list[str]:
    has_queues = re.search(rb"lib(uring|aio)\.so", program.read_bytes())
    if not has_queues or packages.ensure(optional=["liburing-dev"]):
        return []
    build.configure()
    build.build(["ring-notes"])
    # LD_PRELOAD cannot hold a path with a space in it.
    search = filter(None, [str(BUILD / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    return [
        f"-ELD_LIBRARY_PATH={':'.join(search)}",
        "-ELD_PRELOAD=libring-notes.so",
        "-EASAN_OPTIONS=verify_asan_link_order=0",  # Or AddressSanitizer would refuse to start.
    ]
