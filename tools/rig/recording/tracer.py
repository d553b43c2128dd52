"""Runs a server under strace, and follows its log and its threads while it runs."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from tools.rig import launch
from tools.rig.recording.strace import Call, Namer, read_calls
from tools.rig.server import Server, state_of
from tools.rig.ways import Setup
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError
from tools.setup.paths import BUILD, ROOT

MAX_LOG_BYTES = 64 << 20
EXIT_SECONDS = 0.5
# With thread numbers and times, and room for every block of a large io_submit.
STRACE = ["strace", "-f", "-ttt", "-T", "-s", "128"]
# A thread's states. S is the usual sleep, and D one that no signal ends, as for the disk.
ANY_SLEEP, GONE = "SD", "XZ"
ACTIVE = rb"(?m)^(\d+) "
# A new thread is awake before it has a line of its own.
STARTED = rb"(?m)^\d+ +[\d.]+ (?:<\.\.\. )?(?:clone3?|v?fork)\b.* = (\d+) <"
PTRACE_REMEDY = (
    "in Docker, run with --cap-add SYS_PTRACE; elsewhere, check that"
    " `sysctl kernel.yama.ptrace_scope` is 0 or 1, and that no debugger is attached"
)


class LogFullError(Exception):
    """It ends the script."""


class Tracer:
    """Times are those of time.time(), the clock that strace uses."""

    def __init__(self, log: int) -> None:
        self.server: Server | None = None  # If it has listened.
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

    def ending(self) -> str:
        """How the server has ended, or nothing if it runs. strace ends as its program did."""
        process = self.server.process if self.server else None
        deadline = time.monotonic() + EXIT_SECONDS
        with suppress(LogFullError):
            while not self.is_quiet() and time.monotonic() < deadline:
                time.sleep(0.01)  # Its sockets close before it is gone.
        if not process or self._threads or process.status(EXIT_SECONDS) is None:
            return ""
        return process.ending()

    def now(self) -> float:
        """A time before which no call ends that is still missing from the log.

        So if a client takes this time and then acts, no call that learns of the act ends earlier.
        """
        self.follow_log()
        return self._growth[-1][1]

    def follow_log(self) -> bool:
        """Reads on in the log. Returns whether it has grown."""
        now = time.time()
        available = min(os.fstat(self._log).st_size, MAX_LOG_BYTES) - self.size
        more = os.pread(self._log, available, self.size)
        self.size += len(more)
        if self._growth and not more:
            self._growth.pop()
        self._growth.append((self.size, now))
        if not more:
            return False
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
        if self.is_full:
            raise LogFullError

    def is_quiet(self, sleeps: str = "S") -> bool:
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

    def _state(self, thread: int) -> str:
        before, state = time.time(), state_of(thread)
        if state in GONE:
            self._threads.discard(thread)
        elif state in ANY_SLEEP and thread in self._awake:
            self.sleeps.setdefault(thread, []).append((before, time.time(), state == "D"))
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


@contextmanager
def traced(
    program: launch.Program, setup: Setup, options: launch.Options, names_peers: bool = True
) -> Iterator[Tracer]:
    """To name a socket's peer, strace searches all sockets, which is too slow for thousands."""
    packages.ensure(["strace"])
    with ExitStack() as cleanup:
        # In memory, so that a busy disk holds up neither strace nor us.
        cleanup.callback(os.close, log := os.memfd_create("strace"))
        tracer = Tracer(log)
        strace = [*STRACE, "-yy" if names_peers else "-y", "-o", f"/proc/{os.getpid()}/fd/{log}"]

        def look() -> None:
            with suppress(LogFullError):
                tracer.look()

        options = replace(
            options,
            under=[*strace, *_preloading()],
            give_up=lambda: os.fstat(log).st_size >= MAX_LOG_BYTES,
            on_hang=look,
        )
        try:
            server = cleanup.enter_context(launch.started(program, setup, options))
            tracer.server = replace(server, is_traced=True)
            look()
        except launch.NeverListenedError:
            pass
        except LadderError as error:
            if not re.search("strace: .*ptrace", str(error), re.IGNORECASE):
                raise
            raise UnavailableError(
                f"this system forbids ptrace, which strace needs; {PTRACE_REMEDY}"
            ) from None
        yield tracer


def _preloading() -> list[str]:
    """Flags for strace. A script may start anything, so every program gets the library."""
    has_source = (ROOT / "CMakeLists.txt").exists()  # A lab's grader may have none.
    if not has_source or packages.missing(["liburing-dev", *build.TOOLCHAIN]):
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
