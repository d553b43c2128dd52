"""Runs programs that may hang, flood their output, or leave children behind."""

import ctypes
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

Command = Sequence[str | int | Path]
Stream = IO[bytes] | int | None

MEMORY_MIB = 768
TOO_MUCH_MEMORY = f"it wanted more than {MEMORY_MIB} MiB of memory"
MAX_OUTPUT_BYTES = 16 << 20
KEPT_BYTES = 64 << 10  # Of the output's start, and as many of its end.
LOOK_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36
MARKER = "LADDER_PROCESS"  # In the environment. It says whose a daemon is.

_leaving = threading.Event()
_leaders: set[int] = set()  # Of each Process that has not stopped. Any other child is an orphan.
_changing_children = threading.Lock()


class OutOfTimeError(Exception):
    """The time for a whole check has passed."""


class Process:
    """A program with every process that it starts. Leaving its `with` block ends them all.

    It has a session of its own, so it does not see the terminal's Ctrl-C. With `grace`, it gets
    SIGTERM and that many seconds before it is killed. A stream that is not given goes to output().
    """

    def __init__(
        self,
        command: Command,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        *,
        grace: float = 0,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = None,
        stderr: Stream = None,
    ) -> None:
        # As a subreaper this process, and not init, inherits the orphans among its descendants.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self.has_passed_memory_cap = False
        # Of the members that we have reaped, with the children that those waited for.
        self.cpu_seconds, self.switches = 0.0, 0
        self._grace, self._marker = grace, uuid.uuid4().hex
        self._known: set[psutil.Process] = set()
        self._stopping = threading.Event()
        self._is_a_server = False
        self._guard: threading.Thread | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        with _changing_children:
            self._popen = subprocess.Popen(
                # The death signal covers a launcher that is killed outright.
                ["setpriv", "--pdeathsig", "TERM" if grace else "KILL", *map(str, command)],
                cwd=folder,
                env={**os.environ, **(environment or {}), MARKER: self._marker},
                stdin=stdin,
                stdout=self._log if stdout is None else stdout,
                stderr=self._log if stderr is None else stderr,
                start_new_session=True,
            )
            _leaders.add(self._popen.pid)
        self.pid, self.stdout = self._popen.pid, self._popen.stdout
        self._pidfd = os.pidfd_open(self.pid)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_error: object) -> None:
        try:
            self.stop()
        finally:
            os.close(self._pidfd)
            self._log.close()

    def members(self) -> list[psutil.Process]:
        """Parents come before their children. One that has ended counts until it is reaped."""
        found: dict[int, psutil.Process] = {}
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, ProcessLookupError):
                if each in self._known or each.ppid() in found or self._is_ours(each):
                    found[each.pid] = each
        self._known = set(found.values())
        return list(found.values())

    def _is_ours(self, other: psutil.Process) -> bool:
        if os.getsid(other.pid) == self.pid:
            return True
        return other.ppid() == os.getpid() and other.environ().get(MARKER) == self._marker

    def status(self, seconds: float = 0) -> int | None:
        """Its exit status, or minus the signal that killed it. None if it runs for that long.

        A server that has gone into the background runs for as long as any of its processes does.
        """
        deadline = time.monotonic() + seconds
        status = self._leaders_status(seconds)
        while status == 0 and self._is_a_server and any(map(_is_alive, self.members())):
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.003)
        return status

    def _leaders_status(self, seconds: float) -> int | None:
        if self._popen.returncode is not None:
            return self._popen.returncode
        exit_event = select.poll()
        exit_event.register(self._pidfd)
        exit_event.poll(seconds * 1000)
        # WNOWAIT leaves it a zombie, so that no other session can get its number.
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ended and ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1)

    def output_bytes(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def output(self) -> str:
        """Of a long one, the start and the end."""
        log = self._log.fileno()
        start = os.pread(log, KEPT_BYTES, 0)
        end = os.pread(log, KEPT_BYTES, max(len(start), self.output_bytes() - KEPT_BYTES))
        return (start + end).decode(errors="replace")

    def ending(self) -> str:
        """How it has ended, with the last line that it printed."""
        said = last_words(self.output())
        return ending(self.status() or 0) + (f", and said: {said}" if said else "")

    def cap_memory(self, most_bytes: int) -> None:
        """Kills any member that holds more now. Files that it has mapped do not count."""
        for member in self.members():
            with suppress(psutil.Error):
                memory = member.memory_info()
                if memory.rss - memory.shared > most_bytes:
                    self.has_passed_memory_cap = True
                    member.kill()

    def guard(self, memory_bytes: int | None = None) -> None:
        """For a server: caps its memory, and clears away the output and orphans that pile up."""

        def look() -> None:
            while not self._stopping.wait(LOOK_SECONDS):
                if self.output_bytes() > MAX_OUTPUT_BYTES:
                    self._log.truncate(0)
                if memory_bytes:
                    self.cap_memory(memory_bytes)
                self.reap_orphans()

        self._is_a_server = True
        self._guard = threading.Thread(target=look, daemon=True)
        self._guard.start()

    def reap_orphans(self) -> None:
        """As init would. A zombie that has left its session shows no sign of whose it was, so we
        take it for ours.
        """
        with _changing_children, suppress(ChildProcessError):
            if not os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return
            for child in _children_in_other_sessions():
                if child.pid not in _leaders and not _is_alive(child):
                    self._reap(child.pid, os.WNOHANG)

    def stop(self) -> None:
        if self._popen.returncode is not None:
            return
        try:
            self._stopping.set()
            if self._guard:
                self._guard.join()
            if self._grace and self.status() is None:
                _send_signal(self.members(), signal.SIGTERM)
                self.status(self._grace)
        finally:
            while killed := _send_signal(self.members(), signal.SIGKILL):
                for member in killed:
                    self._reap(member.pid)
            _leaders.discard(self.pid)

    def _reap(self, pid: int, flags: int = 0) -> None:
        with suppress(ChildProcessError):
            _, status, used = os.wait4(pid, flags)
            self.cpu_seconds += used.ru_utime + used.ru_stime
            self.switches += used.ru_nvcsw + used.ru_nivcsw
            if pid == self.pid:
                self._popen.returncode = os.waitstatus_to_exitcode(status)


def _is_alive(process: psutil.Process) -> bool:
    """A process whose first thread has ended looks like a zombie, though its others run."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def _send_signal(targets: list[psutil.Process], number: int) -> list[psutil.Process]:
    """Returns those that got it."""
    reached = []
    for target in targets:
        with suppress(psutil.Error):
            target.send_signal(number)
            reached.append(target)
    return reached


@dataclass(frozen=True)
class Ended:
    status: int  # Minus the signal, if one killed it.
    output: str
    cut_short: str = ""  # Why it was killed: "time", "memory", "output" or "unwanted".
    seconds: float = 0
    cpu_seconds: float = 0


def run(
    command: Command,
    *,
    seconds: float,
    folder: Path | None = None,
    memory_bytes: int | None = None,
    environment: Mapping[str, str] | None = None,
    unwanted: threading.Event = _leaving,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = None,
) -> Ended:
    """Runs a command to its end or to a limit, and ends all that it started."""
    start, cut_short = time.monotonic(), ""
    with Process(command, folder, environment, stdin=stdin, stdout=stdout) as process:
        while not cut_short and process.status(LOOK_SECONDS) is None:
            if memory_bytes:
                process.cap_memory(memory_bytes)
            if unwanted.is_set() or _leaving.is_set():
                cut_short = "unwanted"
            elif process.output_bytes() > MAX_OUTPUT_BYTES:
                cut_short = "output"
            elif process.has_passed_memory_cap:
                cut_short = "memory"
            elif time.monotonic() > start + seconds:
                cut_short = "time"
        taken = time.monotonic() - start
        process.stop()
        return Ended(process.status() or 0, process.output(), cut_short, taken, process.cpu_seconds)


def pinned(cpus: Sequence[int], command: Command = ()) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, command)]


def ending(status: int) -> str:
    return f"exited with {status}" if status >= 0 else f"was killed ({signal.strsignal(-status)})"


def last_words(output: str) -> str:
    """The last line of a program's output, made safe to print."""
    return "".join(filter(str.isprintable, output.strip().rpartition("\n")[2]))[:300]


@contextmanager
def leaving_none_behind(seconds: int = 0) -> Iterator[None]:
    """Ends whatever the block started, however the block ends.

    SIGTERM and SIGHUP act as Ctrl-C, and only the first counts, so that clearing up finishes.
    With `seconds`, it raises OutOfTimeError in the block when they have passed.
    """

    def interrupt(number: int, _frame: object) -> None:
        if not _leaving.is_set():
            _leaving.set()
            raise OutOfTimeError if number == signal.SIGALRM else KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in heeded}
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        while killed := _send_signal(_children_in_other_sessions(), signal.SIGKILL):
            psutil.wait_procs(killed)
        for number, handler in previous.items():
            signal.signal(number, handler)
        _leaving.clear()


def _children_in_other_sessions() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children():
        with suppress(ProcessLookupError):
            if os.getsid(child.pid) != os.getsid(0):
                found.append(child)
    return found
