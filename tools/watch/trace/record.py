"""Runs a stage under strace, and plays one request to it a step at a time."""

import http.client
import platform
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tools.rig import launch
from tools.rig.recording.strace import role
from tools.rig.recording.tracer import PATIENCE_SECONDS, Tracer, traced
from tools.setup.errors import LadderError, UsageError
from tools.watch.trace.events import events_of
from tools.watch.trace.model import Event, Trace

FILE_BYTES = 4096
MAX_REPLY_BYTES = 1 << 20
# The first request warms the server up, and now and then one pays for a timed chore, such as
# refreshing a cache. So several are played, and the one with the fewest calls is kept.
ROUNDS = 6
KEPT_EVENTS = 30  # At each end of the trace of a server that has failed.
CLIENT_HELLO, WORKER_HELLO, MESSAGE = b"\0\2", b"\0\4", b"\5\0hello"


class StuckError(LadderError):
    """The server hung, ran away or ended. `trace` shows how far it got."""

    def __init__(self, message: str, trace: Trace) -> None:
        super().__init__(message)
        self.trace = trace


class Script:
    """Marks where in strace's log each step of the peers begins."""

    def __init__(self, tracer: Tracer, cleanup: ExitStack) -> None:
        self.tracer, self.cleanup = tracer, cleanup
        self.steps: list[tuple[int, str]] = []
        self.rounds: list[tuple[list[tuple[int, str]], int]] = []  # Steps, and where they end.
        self.peers: dict[int, str] = {}

    @property
    def address(self) -> tuple[str, int]:
        if not self.tracer.address:
            raise LadderError("it did not listen on a TCP port")
        return self.tracer.address

    def step(self, text: str) -> None:
        self.steps.append((self.settle(), text))

    def end_round(self) -> None:
        self.rounds.append((self.steps, self.settle()))
        self.steps = []

    def settle(self) -> int:
        """Waits until every thread sleeps, so that no race decides which calls are made."""
        deadline, quiet_at = time.monotonic() + PATIENCE_SECONDS, None
        while time.monotonic() < deadline and not self.tracer.is_full:
            asleep = self.tracer.is_quiet()
            if asleep and self.tracer.size == quiet_at:
                return self.tracer.size
            quiet_at = self.tracer.size if asleep else None
            time.sleep(0.01)
        raise LadderError("it never went to sleep")

    def connect(self, name: str, hello: bytes) -> socket.socket:
        peer = socket.create_connection(self.address, PATIENCE_SECONDS)
        self.cleanup.enter_context(peer)
        self.peers[peer.getsockname()[1]] = name
        peer.sendall(hello)
        self.settle()
        return peer


def record(server: launch.Server, workload: str) -> Trace:
    """Builds the server and traces it."""
    if server.has_one_page and workload != "http":
        raise UsageError(f"{server} serves one page, and has no {workload}; trace a stage")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        arguments = _protocol(workload, Path(scratch))
        tracer = cleanup.enter_context(traced(server, arguments, threads=1))
        script = Script(tracer, cleanup)
        problem = _play(script, workload)
        tracer.follow_log()
        calls = tracer.calls(lambda _, description: role(description, script.peers))

    def trace(events: list[Event]) -> Trace:
        return Trace(server.name, workload, tracer.flags, platform.release(), events)

    if problem:
        events = events_of(calls, script.steps or [(0, "The server starts")], None)
        raise StuckError(f"{server} failed: {problem}", trace(_shortened(events)))
    traces = [trace(events_of(calls, steps, end)) for steps, end in script.rounds[1:]]
    return min(traces, key=lambda trace: trace.calls)


def _play(script: Script, workload: str) -> str:
    """Returns what went wrong, if anything did."""
    try:
        if workload == "broker":
            _play_broker(script)
        else:
            _play_http(script, "/page.html" if workload == "file" else "/")
    except (OSError, http.client.HTTPException, LadderError) as error:
        if ending := script.tracer.ending():
            return f"it {ending}"
        if isinstance(error, TimeoutError):
            state = "is blocked" if script.tracer.is_quiet() else "is still running"
            return f"it did not answer within {PATIENCE_SECONDS} s, and {state}"
        return str(error) if isinstance(error, LadderError) else f"its answer was bad: {error!r}"
    return ""


def _shortened(events: list[Event]) -> list[Event]:
    """A server that spins makes the same calls without end. The first and the last tell it all."""
    if len(events) <= 2 * KEPT_EVENTS:
        return events
    gap = Event("step", f"{len(events) - 2 * KEPT_EVENTS:,} events are left out here")
    return [*events[:KEPT_EVENTS], gap, *events[-KEPT_EVENTS:]]


def _protocol(workload: str, scratch: Path) -> list[str]:
    if workload != "file":
        return [workload]
    (scratch / "site").mkdir()
    (scratch / "site" / "page.html").write_bytes(b"x" * FILE_BYTES)
    return ["http", "--root", str(scratch / "site")]


def _play_http(script: Script, target: str) -> None:
    for _ in range(ROUNDS):
        # After a failure it stays open, so that the log ends where the server is stuck.
        client = http.client.HTTPConnection(*script.address, PATIENCE_SECONDS)
        script.cleanup.callback(client.close)
        script.step("The client connects")
        client.connect()
        script.step(f"The client sends GET {target}")
        client.request("GET", target)
        reply = client.getresponse()
        reply.read(MAX_REPLY_BYTES)
        if reply.status != 200:
            raise LadderError(f"it answered GET {target} with {reply.status}")
        script.step("The client has its reply, and closes")
        client.close()
        script.end_round()


def _play_broker(script: Script) -> None:
    worker, client = script.connect("worker", WORKER_HELLO), script.connect("client", CLIENT_HELLO)
    for _ in range(ROUNDS):
        for sender, receiver, text in (
            (client, worker, "The client sends a request"),
            (worker, client, "The worker sends its reply"),
        ):
            script.step(text)
            sender.sendall(MESSAGE)
            with receiver.makefile("rb") as stream:
                if (got := stream.read(len(MESSAGE))) != MESSAGE:
                    raise LadderError(f"it passed on {got!r} in place of {MESSAGE!r}")
        script.end_round()
