"""A client that sends exactly the bytes that it is given, and says in words what went wrong."""

import errno
import os
import select
import socket
import ssl
import struct
import termios
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from tools.rig.effort import BusyError, allow
from tools.rig.far_end import far_end, queued
from tools.rig.loop import Loop
from tools.rig.replies import Head, Input, Reading, Result, difference, shown
from tools.rig.server import Server
from tools.setup.errors import FailedError, UnavailableError

SMALL_BUFFER_BYTES = 16 << 10
# The kernel sizes a socket's send buffer by its segments. With these, as on a real network, the
# server's holds about 100 KiB, and not loopback's megabytes.
NARROW_SEGMENT_BYTES = 536
NARROW_BUFFER_BYTES = 4 << 10
# A server may look at its input and leave it unread, so this wait is short and cannot fail.
READ_SECONDS = 0.25
RETRANSMISSION_SECONDS = 120  # The longest that TCP waits before it tries again.
KEPT_STEPS = 100
NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# No server can cause these.
OUR_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.EADDRNOTAVAIL)

Role = Literal["client", "worker", "upstream", "idle", "disk", "others"]


@dataclass
class History:
    """What a client did, for a timeline. Every time comes from `now`, and that of an act is taken
    before the act. The recorder's `now` then keeps the server's answer from seeming to come first.
    """

    name: str
    role: Role = "client"
    now: Callable[[], float] = time.time
    start: float = 0
    end: float | None = None
    sent: float | None = None  # When it last began to send.
    asked: float | None = None  # The same, for the request whose reply it awaited last.
    answered: float | None = None
    outcome: str = "no reply"
    # When, a verb, and a sentence.
    steps: deque[tuple[float, str, str]] = field(default_factory=lambda: deque(maxlen=KEPT_STEPS))

    def __post_init__(self) -> None:
        self.start = self.now()

    def note(self, verb: str, sentence: str) -> float:
        """Call it before the act. Returns the step's time. The first step is at the start."""
        when = self.now() if self.steps else self.start
        self.steps.append((when, verb, f"{self.name} {sentence}."))
        return when

    def begin_waiting(self) -> None:
        self.asked, self.answered, self.outcome = self.sent or self.start, None, "no reply"

    def end_waiting(self, outcome: str) -> None:
        self.answered, self.outcome = self.now(), outcome

    @property
    def last_time(self) -> float:
        return self.steps[-1][0] if self.steps else self.start


class Client:
    """Each method waits until it is done, or raises FailedError when `patience` has passed.

    Time in which the server waits for a CPU does not count.
    """

    def __init__(
        self,
        server: Server,
        loop: Loop,
        patience: float,
        history: History,
        small_buffer: bool,
        narrow: bool = False,
    ) -> None:
        """It only begins to connect."""
        self.history, self.input = history, Input()
        self.sent = b""  # The start of it, for the report.
        self._was_reset = False
        self._server, self._loop, self._patience = server, loop, patience
        self.socket = socket.socket(socket.AF_INET6 if ":" in server.host else socket.AF_INET)
        self.socket.setblocking(False)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if small_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL_BUFFER_BYTES)
        if narrow:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, NARROW_SEGMENT_BYTES)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, NARROW_BUFFER_BYTES)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        with self._doing("connecting"), suppress(BlockingIOError):
            self.socket.connect((server.host, server.port))
        self.port: int = self.socket.getsockname()[1]

    @property
    def has_ended(self) -> bool:
        """Whether it has met the connection's end, or a reset."""
        return self.input.has_ended or self._was_reset

    def finish_connecting(self) -> None:
        with self._doing("connecting"):
            self._await(select.POLLOUT)
            if number := self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(number, os.strerror(number))
            if self._server.certificate:
                trust = ssl.create_default_context(cafile=self._server.certificate)
                self.socket.settimeout(self._patience)
                self.socket = trust.wrap_socket(self.socket, server_hostname=self._server.host)
                self.socket.setblocking(False)

    def send(self, data: bytes) -> None:
        unsent = self._begin_sending(data)
        with self._doing("sending"):
            while unsent:
                try:
                    unsent = unsent[self.socket.send(unsent) :]
                except NOT_NOW:
                    self._await(select.POLLOUT)

    def offer(self, data: bytes) -> int:
        """Sends until the server takes no more, or has closed. Returns how many bytes went."""
        unsent = self._begin_sending(data)
        wait = partial(self._loop.until_ready, self.socket, select.POLLOUT)
        with self._doing("sending"), suppress(ConnectionError):
            while unsent and allow(self._server, wait, READ_SECONDS):
                with suppress(*NOT_NOW):
                    unsent = unsent[self.socket.send(unsent) :]
        return len(data) - len(unsent)

    def _begin_sending(self, data: bytes) -> memoryview:
        self.history.sent = self.history.note("sends", f"sends {shown(data)}")
        self.sent += data[: max(0, 1000 - len(self.sent))]
        return memoryview(data)

    def deliver(self, data: bytes) -> None:
        """Sends, and lets the server read, so that its next read gets the next piece."""

        def is_read() -> bool:
            end = far_end(self.socket)
            return end is not None and end.inode != 0 and end.unread_bytes == 0

        self.send(data)
        with self._unless_reset():
            allow(self._server, partial(self._loop.until, is_read), READ_SECONDS)

    def stall(self) -> None:
        """Reads nothing, until the server's socket has stopped filling."""
        self.history.note("pauses", "reads nothing, until the server's socket is full")
        before = None
        with self._unless_reset():
            while (now := far_end(self.socket)) != before:
                before = now
                allow(self._server, partial(self._loop.until, lambda: False), 0.04)

    def is_quiet(self, seconds: float) -> bool:
        """Whether neither a byte nor the connection's end comes in that time."""
        return not (
            self.input.unread or self._loop.until_ready(self.socket, select.POLLIN, seconds)
        )

    def await_bytes(self, count: int) -> None:
        """Receives until it has so many that it has not used, and uses none."""
        self._read(self.input.hold(count))

    def arrived_bytes(self) -> int:
        """How many it has not used, with those that its kernel holds."""
        return len(self.input.unread) + queued(self.socket, termios.FIONREAD)

    def head(self) -> Head:
        self.history.note("reads", "begins to read a reply")
        self.history.begin_waiting()
        head = self._read(self.input.head())
        self.history.end_waiting(f"status {head.status}")
        return head

    def body(self, head: Head) -> bytes:
        self.history.answered, self.history.outcome = None, "no whole reply"
        body = self._read(self.input.body(head))
        self.history.end_waiting(outcome := f"status {head.status}")
        self.history.note(
            "has the reply", f"has its reply ({outcome}, {len(body):,} bytes of body)"
        )
        return body

    def expect(self, status: int, content: bytes | None = None) -> bytes:
        """Reads a whole reply, and returns its body."""
        head = self.head()
        if head.status != status:
            raise FailedError(f"the status should be {status}, and is {head.status}")
        body = self.body(head)
        if content is not None and body != content:
            raise FailedError(difference(body, content))
        return body

    def take(self, size: int) -> bytes:
        return self._read(self.input.take(size))

    def rest(self, awaited: str = "the server to close the connection") -> bytes:
        """All that comes until the server closes. A reset is a failure."""
        self.history.note("waits", f"waits for {awaited}")
        return self._read(self.input.rest(awaited))

    def wait_for_end(self, awaited: str) -> bytes:
        """A reset will do. Returns what came before it, such as an error page."""
        try:
            return self.rest(awaited)
        except FailedError:
            if not self._was_reset:
                raise
            return bytes(self.input.unread)

    def half_close(self) -> None:
        self.history.note("half-closes", "shuts down its sending half")
        with self._doing("ending its half of the connection"):
            self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._leave("closes")

    def reset(self) -> None:
        """As when a client crashes. It also leaves nothing in TIME_WAIT."""
        if self.history.end is None:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._leave("resets")

    def _leave(self, verb: str) -> None:
        if self.history.end is None:
            self.history.end = self.history.note(verb, f"{verb} its connection")
            self.socket.close()

    def _read(self, reading: Reading[Result]) -> Result:
        try:
            while True:
                with self._doing(f"waiting for {next(reading)}"):
                    self._receive()
        except StopIteration as done:
            result: Result = done.value
            return result
        except FailedError:
            if self.input.has_ended and not self.history.answered:
                self.history.outcome = "closed by the server"
            raise

    def _receive(self) -> None:
        while True:
            try:
                return self.input.add(self.socket.recv(1 << 18))
            except NOT_NOW:
                self._await(select.POLLIN)

    def _await(self, events: int) -> None:
        wait = partial(self._loop.until_ready, self.socket, events)
        deadline = time.monotonic() + RETRANSMISSION_SECONDS
        while not allow(self._server, wait, self._patience):
            if not self._is_in_transit(events) and not wait(0):
                raise TimeoutError
            if time.monotonic() > deadline:
                raise BusyError("the kernel did not deliver what was sent on loopback")

    def _is_in_transit(self, events: int) -> bool:
        """A full socket may drop a segment. The longer it stays full, the later TCP tries again."""
        with self._unless_reset():
            if end := far_end(self.socket):
                is_coming = events == select.POLLIN and end.unsent_bytes > 0
                is_awaited = end.inode != 0 and end.unread_bytes == 0
                return is_coming or (is_awaited and queued(self.socket, termios.TIOCOUTQ) > 0)
        return False

    @contextmanager
    def _unless_reset(self) -> Iterator[None]:
        """After a reset it has no far end to ask about. Its next read or send will say so."""
        try:
            yield
        except OSError as error:
            if error.errno != errno.ENOTCONN:
                raise

    @contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            unread = self.input.unread
            got = f"; it has {shown(unread)}" if 0 < len(unread) <= 300 else ""
            message = f"the client gave up after {self._patience:g} s of {what}{got}"
            raise FailedError(message) from error
        except OSError as error:
            self._was_reset |= isinstance(error, ConnectionError)
            kind = UnavailableError if error.errno in OUR_ERRORS else FailedError
            raise kind(f"the client was {what}, and got: {error.strerror}") from error
