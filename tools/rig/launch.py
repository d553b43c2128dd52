"""Turns what a user typed into a running server: a stage, a sketch, or a program of their own."""

import hashlib
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tools.commands import serve
from tools.lab import catalog, project, submission
from tools.rig import probe
from tools.setup import build, packages, stages
from tools.setup.errors import LadderError, UnavailableError, UsageError
from tools.setup.paths import BUILD

FIRST_SERVER = ("first", "first-server", "one-at-a-time")
KEPT_OUTPUT_BYTES = 4096
# Where a client on this machine reaches a listener, by the address that `ss` gives for it.
LOOPBACK = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "::1", "[::1]": "::1"}


@dataclass(frozen=True)
class Server:
    name: str
    # A lab takes a stage's command line, and the first server takes a sketch's.
    kind: Literal["stage", "sketch", "first", "lab", "own"]
    path: Path  # The program, or a lab's folder.
    stage: stages.Stage | None = None
    flags: tuple[str, ...] = ()

    @property
    def has_one_page(self) -> bool:
        """Whether it is known to have no files and no broker."""
        return self.kind in ("sketch", "first")

    def __str__(self) -> str:
        return " ".join([self.name, *self.flags])


def resolve(typed: str, flags: Sequence[str] = (), *, binary: bool = False) -> Server:
    """Understands `3`, `3 --accept shared`, `3 --sketch`, `first`, a program and a lab's folder.

    With `binary`, the first word is a path even if it has no slash. Nothing is built yet.
    """
    word, *own_flags = _words(typed)
    flags = (*own_flags, *flags)
    if binary and not Path(os.path.expanduser(word)).exists():
        raise UsageError(f"there is no file or folder {word}; give --binary a program or a lab")
    if not binary and word.lower() in FIRST_SERVER:
        _refuse_flags("the first server", flags)
        return Server("first server", "first", BUILD / "examples" / "example-one-at-a-time")
    word = os.path.join(".", os.path.expanduser(word)) if binary else word
    if (path := stages.as_path(word)) and (path / project.MANIFEST).exists():
        lab = submission.read(path).lab
        if lab.is_own:
            return Server(path.name, "own", path / catalog.RUN_SCRIPT, None, flags)
        if not lab.stage:
            raise UsageError(f"{word} holds the lab {lab.name}, which has no server")
        return Server(path.name, "lab", path, lab.stage, flags)
    found = stages.resolve_server(word)
    if isinstance(found, stages.OwnProgram):
        return Server(found.name, "own", found.program, None, flags)
    if "--sketch" in map(str.lower, flags):
        _refuse_flags("a sketch", [flag for flag in flags if flag.lower() != "--sketch"])
        return Server(f"{found.name} sketch", "sketch", found.sketch_program, found)
    return Server(found.name, "stage", found.program, found, flags)


def _words(typed: str) -> list[str]:
    """Flags begin at the first word that starts with a dash, so a path may have spaces."""
    text = typed.strip()
    flags = re.search(r"\s+-", text)
    if not flags or os.path.exists(os.path.expanduser(text)):
        return [text]
    try:
        return [text[: flags.start()], *shlex.split(text[flags.start() :])]
    except ValueError as error:
        raise UsageError(f"cannot read the flags in {typed!r}: {error}") from None


def _refuse_flags(what: str, flags: Sequence[str]) -> None:
    if flags:
        raise UsageError(f"{what} takes no flags; leave out {shlex.join(flags)}")


def built(server: Server) -> Path:
    """Builds the server if we have its source, and returns its program."""
    if server.kind == "first":
        build.configure()
        build.build([server.path.name])
    if server.stage is None:
        return server.path
    if server.kind == "lab":
        return _built_lab(server.path, server.stage)
    if server.kind == "sketch":
        return serve.built_sketch(server.stage)
    probe.require(server.stage)
    if reason := probe.why_not(server.stage):
        raise UnavailableError(f"{server.stage} cannot run: {reason}")
    return server.path


def _built_lab(source: Path, stage: stages.Stage) -> Path:
    """An optimised build of the folder as it is. Nothing is written into the folder."""
    packages.ensure([*build.TOOLCHAIN, *build.libraries([stage])])
    folder = BUILD / "lab-servers" / hashlib.sha256(bytes(source)).hexdigest()[:16]
    result = subprocess.run(["cmake", "-S", source, "-B", folder], capture_output=True, text=True)
    if result.returncode != 0:
        raise LadderError(f"CMake cannot configure {source}: {' '.join(result.stderr.split())}")
    build.build([stage.target], folder)
    return folder / "bin" / stage.target


def local_host(listener: str) -> str:
    """Where on loopback a client reaches the HOST:PORT that `ss` gives for a listener."""
    address = listener.rpartition(":")[0]
    host = LOOPBACK.get(address, address.strip("[]").removeprefix("::ffff:"))
    if host != "::1" and not host.startswith("127."):
        raise UsageError(f"the server listens on {address}; let it use 127.0.0.1")
    return host


class Process:
    """A server, or the program that runs it, in a session of its own."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.host, self.port = "", 0
        self._output = b""
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while more := os.read(output.fileno(), 1 << 16):
                self._output = (self._output + more)[-KEPT_OUTPUT_BYTES:]

    def status(self) -> int | None:
        """Its exit status, or minus the signal that killed it. None while it runs."""
        # WNOWAIT leaves it a zombie, so that its group's number is still ours to signal.
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ended and ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1)

    def ending(self) -> str:
        """Waits for the end, and says how it came, with the last line that was printed."""
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        self._reader.join(1)
        status = self.status() or 0
        how = (
            f"exited with {status}" if status >= 0 else f"was killed ({signal.strsignal(-status)})"
        )
        said = self._output.decode(errors="replace").strip().rpartition("\n")[2]
        said = "".join(filter(str.isprintable, said))[:300]
        return f"{how}, and said: {said}" if said else how

    def last_lines(self) -> str:
        return "\n".join(self._output.decode(errors="replace").strip().splitlines()[-10:])

    def find_listener(self) -> bool:
        """Asks the kernel, so that the program need not print its port."""
        listeners = subprocess.check_output(["ss", "-Hltnp"], text=True, errors="replace")
        for line in listeners.splitlines():
            if any(self._is_ours(int(pid)) for pid in re.findall(r"pid=(\d+)", line)):
                address = line.split()[3]
                self.host, self.port = local_host(address), int(address.rpartition(":")[2])
                return True
        return False

    def _is_ours(self, pid: int) -> bool:
        with suppress(ProcessLookupError):
            return os.getsid(pid) == self.pid
        return False

    def kill(self) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()


@contextmanager
def running(
    server: Server,
    program: Path,
    arguments: Sequence[str] = ("http",),
    under: Sequence[str] = (),
    give_up: Callable[[], bool] = lambda: False,
) -> Iterator[Process]:
    """Runs `program`, from built(), until the block ends.

    The block starts once it listens. If it hangs before that, the block starts with a port of 0.
    `arguments` are a stage's, without the port. `under` is a program to run it with.
    """
    packages.ensure(["iproute2"])
    endings: dict[str, str] = {}
    for words in _command_lines(server, arguments):
        process = Process([*under, str(program), *words])
        try:
            deadline = time.monotonic() + probe.START_SECONDS
            while not process.find_listener() and process.status() is None:
                if time.monotonic() > deadline or give_up():
                    break
                time.sleep(0.01)
            if process.port or process.status() is None:
                yield process
                return
            status, ending = process.status(), process.ending()
        finally:
            process.kill()
        if status == UnavailableError.status:
            raise UnavailableError(f"{server.name} {ending}")
        endings.setdefault(ending, shlex.join(words) or "no arguments")
    if server.kind != "own":
        raise (UsageError if status == UsageError.status else LadderError)(f"{server} {ending}")
    tries = "; ".join(f"given {words}, it {ending}" for ending, words in endings.items())
    raise LadderError(f"{server.name} ended before it listened: {tries}")


def _command_lines(server: Server, arguments: Sequence[str]) -> list[list[str]]:
    """Those to try, in order. Only a stage's can ask for a folder or for the broker."""
    if server.has_one_page:
        return [["0"]]
    like_a_stage = [*arguments, "--port", "0", *server.flags]
    if server.kind != "own" or arguments[0] != "http" or "--root" in arguments:
        return [like_a_stage]
    return [like_a_stage, ["0", *server.flags], [*server.flags]]
