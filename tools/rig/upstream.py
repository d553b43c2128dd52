"""The servers behind a proxy, played in the script's own loop.

An upstream reads requests by itself. The script says what each gets in reply, and when.
"""

import re
import select
import socket
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from tools.rig import ports
from tools.rig.client import History
from tools.rig.loop import Loop
from tools.rig.replies import MAX_HEAD_BYTES, Head, Input, Reading, head_of, shown
from tools.setup.errors import FailedError, UsageError

BACKLOG = 1024
KEPT_BYTES = 1000  # Of a request and of a reply, for the report.
REQUEST_LINE = re.compile(rb"([A-Z]+) (\S+) (HTTP/1\.[01])\r\n")


@dataclass
class Exchange:
    """A request that has reached an upstream."""

    connection: "Connection"
    method: str
    target: str
    version: str
    head: Head
    body: bytes | None = None  # Until all of it has come.
    is_taken: bool = False  # The script knows which client it is from.

    @property
    def is_last(self) -> bool:
        """Whether the proxy has asked for the connection to end after the reply."""
        options = self.head.fields.get("connection", "").lower()
        return "close" in options or self.version == "HTTP/1.0"


class Upstream:
    """It listens from the start, and accepts once a Script has it."""

    def __init__(self, name: str, port: int) -> None:
        self.name, self.port = name, port
        self.history = History(name, "upstream")
        self.connections: list[Connection] = []
        self.exchanges: list[Exchange] = []
        self.answer: Callable[[Exchange], None] | None = None  # Else the script answers.
        self.reads_bodies = True
        self.loop = Loop()
        self._plugs: list[socket.socket] = []  # Connections of our own, which fill its queue.
        self.start()

    @property
    def address(self) -> str:
        return f"{ports.LOOPBACK}:{self.port}"

    def serve_in(self, loop: Loop, now: Callable[[], float]) -> None:
        self.loop, self.history.now = loop, now
        loop.tasks.append(self)

    def stop(self) -> None:
        """As when its process ends. From now on, a connect is refused."""
        self.history.note("stops", "stops, so that a connect is refused")
        self.release()

    def start(self) -> None:
        self.history.note("listens", "listens")
        self.socket = self._listener(BACKLOG)

    def jam(self) -> None:
        """From now on a connect gets no answer: the kernel drops a SYN for a full queue."""
        self.history.note("hangs", "has a full queue, so that a connect gets no answer")
        self.release()
        self.socket = self._listener(1)  # Linux queues one more than that.
        self._plugs = [socket.create_connection((ports.LOOPBACK, self.port)) for _ in range(2)]

    def release(self) -> None:
        self.socket.close()
        while self._plugs:
            self._plugs.pop().close()
        for connection in self.connections:
            connection.drop()

    def wanted_events(self) -> int:
        return 0 if self._plugs or self.socket.fileno() < 0 else select.POLLIN

    def advance(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            self.connections.append(Connection(self, *self.socket.accept()))

    def _listener(self, backlog: int) -> socket.socket:
        try:
            listener = socket.create_server((ports.LOOPBACK, self.port), backlog=backlog)
        except OSError as error:
            raise UsageError(f"{self.name} cannot listen: {error.strerror}") from None
        listener.setblocking(False)
        return listener


class Connection:
    """One that the proxy has made. No method waits: what is asked for happens in the loop."""

    def __init__(self, upstream: Upstream, accepted: socket.socket, peer: tuple[str, int]) -> None:
        self.upstream, self.socket = upstream, accepted
        _, self.proxys_port = peer
        self.number = len(upstream.connections) + 1
        self.sent_bytes = self.received_bytes = 0
        self.received = b""  # The start of its latest request.
        self.replied = b""  # The start of the reply to that.
        self.is_closed = False
        self._input = Input()
        self._reading: Reading[Exchange] | None = self._request()  # None while it owes a reply.
        self._is_in_body = False
        self._output: deque[Iterator[bytes]] = deque()
        self._unsent = memoryview(b"")
        self._then: Callable[[], None] | None = None  # When the output has gone.
        accepted.setblocking(False)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream.loop.tasks.append(self)
        self._note("accepts", "accepts it")

    @property
    def is_sending(self) -> bool:
        return not self.is_closed and bool(self._unsent or self._output or self._then)

    def send(self, data: bytes, more: Iterable[bytes] = ()) -> None:
        """`more` may have no end."""
        self._note("sends", f"sends {shown(data)}")
        self.replied += data[: KEPT_BYTES - len(self.replied)]
        self._output += [iter([data]), iter(more)]

    def await_request(self) -> None:
        """The reply is complete, and the connection stays open."""
        self._then = self._read_another

    def close(self) -> None:
        self._then = self._close

    def reset(self) -> None:
        self._then = self._reset

    def drop(self) -> None:
        """Resets it at once, which also leaves nothing in TIME_WAIT."""
        if not self.is_closed:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._end()

    def wanted_events(self) -> int:
        return select.POLLIN * self._wants_input() | select.POLLOUT * self.is_sending

    def advance(self) -> None:
        try:
            with suppress(BlockingIOError):
                if self._wants_input():
                    self._receive()
            with suppress(BlockingIOError):
                if self.is_sending:
                    self._send()
        except ConnectionError:
            self._note("is cut off", "finds that the proxy has closed or reset it")
            self._end()

    def _wants_input(self) -> bool:
        is_paused = self._is_in_body and not self.upstream.reads_bodies
        return not (self.is_closed or self._input.has_ended or is_paused)

    def _receive(self) -> None:
        more = self.socket.recv(1 << 18)
        self.received_bytes += len(more)
        self._input.add(more)
        self._parse()

    def _parse(self) -> None:
        if not self._reading:
            return  # A proxy that has only shut down its sending half still gets its reply.
        if self._input.has_ended:
            self._note("closes", "finds that the proxy has closed it")
            self._end()
            return
        try:
            next(self._reading)
        except StopIteration as done:
            self._reading = None
            if self.upstream.answer:
                self.upstream.answer(done.value)
        except FailedError as error:
            self._end()
            raise FailedError(f"{self.upstream.name} got a bad request: {error}") from None

    def _request(self) -> Reading[Exchange]:
        unread = self._input.unread
        while True:
            if unread:
                self.received, self.replied = bytes(unread[:KEPT_BYTES]), b""
            if end := re.search(rb"\n\r?\n", unread):
                break
            if len(unread) > MAX_HEAD_BYTES:
                raise FailedError(f"its head does not end: {shown(unread)}")
            yield "a request"
        text = yield from self._input.take(end.end())
        self._note("receives", f"receives {shown(text)}")
        if not (line := REQUEST_LINE.match(text)):
            raise FailedError(f"it must start like 'GET / HTTP/1.1', and is {shown(text)}")
        method, target, version = (word.decode("latin-1") for word in line.groups())
        exchange = Exchange(self, method, target, version, head_of(text))
        self.upstream.exchanges.append(exchange)
        lengths = {"content-length", "transfer-encoding"} & set(exchange.head.fields)
        if len(lengths) > 1:
            raise FailedError("it has both Content-Length and Transfer-Encoding")
        self._is_in_body = True
        exchange.body = (yield from self._input.body(exchange.head)) if lengths else b""
        self._is_in_body = False
        return exchange

    def _read_another(self) -> None:
        self._reading = self._request()
        self._parse()

    def _send(self) -> None:
        if self._has_output():
            count = self.socket.send(self._unsent)
            self._unsent = self._unsent[count:]
            self.sent_bytes += count
        # At once, since a script may end as soon as its client has these bytes.
        if not self._has_output() and (then := self._then):
            self._then = None
            then()

    def _has_output(self) -> bool:
        while self._output and not self._unsent:
            if (piece := next(self._output[0], None)) is None:
                self._output.popleft()
            else:
                self._unsent = memoryview(piece)
        return bool(self._unsent)

    def _close(self) -> None:
        self._note("closes", "closes it")
        self._end()

    def _reset(self) -> None:
        self._note("resets", "resets it")
        self.drop()

    def _end(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            with suppress(ValueError):  # After a failure, the loop has no tasks.
                self.upstream.loop.tasks.remove(self)
            self.socket.close()

    def _note(self, verb: str, sentence: str) -> None:
        self.upstream.history.note(
            f"{verb} #{self.number}", f"(connection {self.number}) {sentence}"
        )


@contextmanager
def listening(count: int, given_ports: Sequence[int] = ()) -> Iterator[list[Upstream]]:
    """Each keeps its port while it is stopped, so that no other program can answer for it."""
    with ExitStack() as cleanup:
        numbers = given_ports or [cleanup.enter_context(ports.reserved()) for _ in range(count)]
        upstreams = []
        for number, port in enumerate(numbers, 1):
            upstreams.append(Upstream(f"upstream {number}", port))
            cleanup.callback(upstreams[-1].release)
        yield upstreams
