"""The clients of a scene. One thread drives them all, and looks at the server in between."""

import re
import select
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from tools.rig.recording import tracer
from tools.rig.recording.tracer import Tracer

LOOK_SECONDS = 0.0001
# A server that does not fall asleep in this time is spinning, and the scene goes on without that.
SETTLE_SECONDS = 0.5
KEPT_BYTES = 8192  # Of a reply.

Role = Literal["client", "worker", "idle", "disk"]


@dataclass
class Peer:
    """Times are those of time.time()."""

    name: str
    role: Role
    start: float
    end: float | None = None
    asked: float | None = None
    answered: float | None = None
    outcome: str = "no reply"
    steps: list[tuple[float, str, str]] = field(default_factory=list)  # When, a verb, a sentence.


class Connection:
    def __init__(self, peer: Peer, host: str, port: int) -> None:
        self.peer = peer
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.socket.setblocking(False)
        self.socket.connect_ex((host, port))  # A failure shows at the first send.
        self.port: int = self.socket.getsockname()[1]
        self.output = b""
        self.input, self.received = b"", 0
        self.expected: int | None = None  # The size of a message of the broker. Else it is HTTP.
        self.has_body = True  # The reply to HEAD has none.

    @property
    def is_waiting(self) -> bool:
        return self.peer.end is None and self.peer.asked is not None and not self.peer.answered

    def send(self, data: bytes, verb: str, sentence: str, *, asks: bool = False) -> None:
        """With `asks`, the request is now complete, and the wait for the reply begins."""
        if self.peer.end is not None:
            return
        self.peer.steps.append((now := time.time(), verb, f"{self.peer.name} {sentence}."))
        if asks:
            self.peer.asked, self.peer.answered, self.peer.outcome = now, None, "no reply"
        self.output += data
        self.on_writable()

    def expect(self, size: int) -> None:
        self.input, self.received, self.expected = b"", 0, size

    def on_writable(self) -> None:
        try:
            self.output = self.output[self.socket.send(self.output) :]
        except BlockingIOError:
            pass  # The listener's queue is full, and the kernel will try again.
        except OSError as error:
            self._fail(str(error.strerror).lower())

    def on_readable(self) -> None:
        try:
            more = self.socket.recv(1 << 16)
        except OSError as error:
            return self._fail(str(error.strerror).lower())
        self.input, self.received = (self.input + more)[:KEPT_BYTES], self.received + len(more)
        self.peer.outcome = "no whole reply"
        size = self.expected or self._http_size()
        if size is not None and self.received >= size:
            self._on_reply()
        elif not more and self.received and size is None:
            self._on_reply()  # Without a Content-Length, the end of input ends the reply.
        elif not more:
            self._fail("closed by the server")

    def _http_size(self) -> int | None:
        end = re.search(rb"\n\r?\n", self.input)
        length = re.search(
            rb"(?i)\ncontent-length: *(\d{1,18})", self.input[: end.end() if end else 0]
        )
        if end and not self.has_body:
            return end.end()
        return end.end() + int(length[1]) if end and length else None

    def _on_reply(self) -> None:
        peer, now = self.peer, time.time()
        if self.expected:
            noun = "job" if peer.role == "worker" else "reply"
            peer.answered, peer.outcome = now, f"{self.received} bytes"
            peer.steps.append((now, f"has the {noun}", f"{peer.name} has received the {noun}."))
            return
        status = re.match(rb"HTTP/1\.\d (\d{3})", self.input)
        peer.answered, peer.outcome = now, f"status {status[1].decode()}" if status else "not HTTP"
        sentence = (
            f"{peer.name} has its reply ({peer.outcome}, {self.received:,} bytes), and closes."
        )
        peer.steps.append((now, "has the reply", sentence))
        self._close(now)

    def _fail(self, outcome: str) -> None:
        peer, now = self.peer, time.time()
        peer.outcome = outcome
        peer.steps.append((now, "fails", f"{peer.name} gets no whole reply: {outcome}."))
        self._close(now)

    def _close(self, now: float) -> None:
        self.peer.end = now
        self.socket.close()


class Clients:
    def __init__(self, watched: Tracer, host: str, port: int) -> None:
        self.tracer, self._address = watched, (host, port)
        self.connections: list[Connection] = []
        self.others: list[Peer] = []  # What is in the scene and is no client, such as the disk.
        self.sleeps = b"S"  # The states in which a thread has done what it can.
        self._has_hung = self._spins = False
        self.begin()

    def begin(self) -> None:
        """The scene starts now. What came before was preparation."""
        self.origin = time.time()

    def connect(self, name: str, role: Role = "client") -> Connection:
        self.connections.append(Connection(Peer(name, role, time.time()), *self._address))
        return self.connections[-1]

    def at(self, milliseconds: float) -> None:
        """Waits for that time in the scene, and for the server to have done what it can. So a slow
        machine stretches a scene, but keeps its order.
        """
        due = self.origin + milliseconds / 1000
        self.until(lambda: time.time() >= due, due - time.time())
        self.settle()

    def settle(self, seconds: float | None = None) -> None:
        """Waits for the server to fall asleep. One that did not last time gets only a moment."""

        def is_settled() -> bool:
            # A reply that we have yet to read would make us close, which is more work for it.
            return self.tracer.is_quiet(self.sleeps) and not self._serve_sockets(0)

        limit = seconds or SETTLE_SECONDS
        self._spins = not self.until(is_settled, limit / 50 if self._spins else limit)

    def await_replies(self) -> bool:
        """Returns whether nobody waits any longer."""
        return self.patiently(lambda: not any(one.is_waiting for one in self.connections))

    def patiently(self, is_done: Callable[[], bool]) -> bool:
        """A server that has once hung is not waited for again."""
        self._has_hung = self._has_hung or not self.until(is_done, tracer.PATIENCE_SECONDS)
        return not self._has_hung

    def until(self, is_done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() > deadline or self.tracer.is_full:
                return False
            self._serve_sockets(LOOK_SECONDS)
            self.tracer.look()
        return True

    def _serve_sockets(self, seconds: float) -> bool:
        """Returns whether any was ready. Unlike poll, select can wait for under a millisecond."""
        live = {one.socket: one for one in self.connections if one.peer.end is None}
        sending = [one for one in live if live[one].output]
        listening = [one for one in live if live[one].peer.role != "idle"]
        readable, writable, _ = select.select(listening, sending, [], seconds)
        for one in writable:
            live[one].on_writable()
        for one in readable:
            if live[one].peer.end is None:
                live[one].on_readable()
        return bool(readable or writable)

    def close(self) -> None:
        for connection in self.connections:
            connection.socket.close()
