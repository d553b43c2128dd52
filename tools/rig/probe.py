"""Starts a stage's program, and so finds out whether the stage can run here."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tools.setup import build
from tools.setup.errors import LadderError, UnavailableError, UsageError
from tools.setup.paths import BUILD
from tools.setup.stages import Stage

START_SECONDS = 20
STOP_SECONDS = 10


@dataclass(frozen=True)
class Listening:
    pid: int
    port: int


@contextmanager
def listening(command: Sequence[str | Path]) -> Iterator[Listening]:
    """Runs a server until the block ends. Raises UnavailableError if it exits with that status."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as server,
    ):
        try:
            assert server.stdout is not None
            if not select.select([server.stdout], [], [], START_SECONDS)[0]:
                raise LadderError(f"{command[0]} did not listen within {START_SECONDS} s")
            line = server.stdout.readline()
            if not line.startswith("listening on "):
                status = _stop(server, patience=1)
                errors.seek(0)
                said = errors.read().strip().rpartition("\n")[2] or f"it exited with {status}"
                kinds = {kind.status: kind for kind in (UsageError, UnavailableError)}
                raise kinds.get(status, LadderError)(said)
            yield Listening(server.pid, int(line.rpartition(":")[2]))
        finally:
            _stop(server)


def why_not(stage: Stage, folder: Path = BUILD) -> str | None:
    """None if the stage runs here; else the cause and the remedy. Build the stage first.

    A stage that fails for a reason other than the system's is a fault, and raises LadderError.
    """
    if reason := build.left_out(stage.name, folder):
        return reason
    try:
        with listening([folder / "bin" / stage.target, "http", "--port", "0"]):
            return None
    except UnavailableError as error:
        return str(error).removeprefix(f"{stage.target}: ")


def require(stage: Stage) -> None:
    """Builds the stage. Raises UnavailableError if its library is missing."""
    if not build.build_stages([stage]):
        raise UnavailableError(f"{stage} cannot be built: {build.left_out(stage.name)}")


def _stop(server: "subprocess.Popen[str]", patience: float = 0) -> int:
    """Signals the whole group, because the server may be running under another program."""
    for seconds, number in ((patience, signal.SIGTERM), (STOP_SECONDS, signal.SIGKILL)):
        with suppress(subprocess.TimeoutExpired):
            return server.wait(seconds)
        os.killpg(server.pid, number)
    return server.wait()
