"""What a script of clients is given: a level's case, a scene, a hunt's symptom or a test.

Run alone, a script is a check, which raises FailedError. Under the recorder it is a timeline.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from tools.rig.background import Background
from tools.rig.client import Client, History, Role
from tools.rig.effort import allow
from tools.rig.far_end import backlog
from tools.rig.loop import Loop
from tools.rig.server import Server
from tools.rig.site import Site
from tools.rig.upstream import Upstream
from tools.setup.errors import FailedError

PATIENCE_SECONDS = 5  # For any one thing that a client waits for.
# A server that does not fall asleep in this time is spinning, and the script goes on without that.
SETTLE_SECONDS = 0.5
BATCH = 50  # Clients that connect at once.
# The broker's greetings, and a message.
CLIENT_HELLO, WORKER_HELLO, MESSAGE = b"\0\2", b"\0\4", b"\5\0hello"


class Watcher(Protocol):
    """The recorder."""

    def look(self) -> None: ...

    def is_quiet(self, sleeps: str) -> bool: ...

    def now(self) -> float: ...


def request(target: str, *fields: str, method: str = "GET", close: bool = True) -> bytes:
    """With `close` it asks for no keep-alive, which a first server does not have."""
    has_host = any(field.startswith("Host:") for field in fields)
    lines = [f"{method} {target} HTTP/1.1", *["Host: localhost"] * (not has_host), *fields]
    return "\r\n".join([*lines, *["Connection: close"] * close, "", ""]).encode()


class Script:
    """Leaving its `with` block resets every client that is still connected."""

    def __init__(
        self,
        server: Server,
        site: Site | None = None,
        patience: float | None = None,
        watcher: Watcher | None = None,
        upstreams: Sequence[Upstream] = (),
    ) -> None:
        self.server, self._site, self._watcher = server, site, watcher
        self.patience = patience or PATIENCE_SECONDS
        self.clients: list[Client] = []
        self.others: list[History] = []  # What is in a scene and is no client, such as the disk.
        self.sleeps = "S"  # The states in which a thread has done what it can.
        self.now: Callable[[], float] = watcher.now if watcher else time.time
        self.loop = Loop(watcher.look if watcher else None)
        self.upstreams = upstreams  # If the server is a proxy.
        for upstream in upstreams:
            upstream.serve_in(self.loop, self.now)
            self.others.append(upstream.history)
        self._background: list[Background] = []
        self._has_hung = self._spins = False
        self.begin()

    def __enter__(self) -> "Script":
        return self

    def __exit__(self, *_error: object) -> None:
        for client in self.clients:
            client.reset()

    @property
    def site(self) -> Site:
        assert self._site
        return self._site

    # Clients

    def connect(self, small_buffer: bool = False, name: str = "", narrow: bool = False) -> Client:
        history = History(name or f"client {len(self.clients) + 1}", "client", self.now)
        history.note("connects", "connects")
        client = self._new_client(history, small_buffer, narrow)
        client.finish_connecting()
        return client

    def in_background(self, name: str, role: Role = "client") -> Background:
        task = Background(self._new_client(History(name, role, self.now), small_buffer=False))
        self._background.append(task)
        self.loop.tasks.append(task)
        return task

    def _new_client(self, history: History, small_buffer: bool, narrow: bool = False) -> Client:
        self.clients.append(
            Client(self.server, self.loop, self.patience, history, small_buffer, narrow)
        )
        return self.clients[-1]

    def request(self, name: str, *fields: str, method: str = "GET", close: bool = True) -> bytes:
        """For a file of the site."""
        prefix = self._site.prefix if self._site else "/"
        return request(prefix + name, *fields, method=method, close=close)

    def get(self, name: str, small_buffer: bool = False, narrow: bool = False) -> Client:
        """A new client, which has asked for the file."""
        client = self.connect(small_buffer, narrow=narrow)
        client.send(self.request(name))
        return client

    def gather(self, count: int, request: bytes, body: bytes) -> None:
        """Adds clients until there are so many. Each has had a reply, so it was really accepted."""
        # Whether a larger batch overfilled the listener's queue would depend on the machine's load.
        most = min(BATCH, backlog(self.server.host, self.server.port) or 1)
        while (before := len(self.clients)) < count:
            try:
                batch = [self.connect() for _ in range(min(most, count - before))]
                for client in batch:
                    client.send(request)
                for client in batch:
                    client.expect(200, body)
            except FailedError as error:
                raise FailedError(f"with {before:,} connections open, {error}") from None

    # Time

    def begin(self) -> None:
        """A timeline starts here. What came before was preparation."""
        self.origin, self._milliseconds = time.time(), 0.0

    def at(self, milliseconds: float) -> None:
        """Waits for that time since begin(), and for the server to have done what it can. A slow
        machine stretches a scene, but keeps its order and shortens no pause.
        """
        self.loop.pause((milliseconds - self._milliseconds) / 1000)
        self._milliseconds = milliseconds
        self.settle()

    def settle(self, seconds: float | None = None) -> bool:
        """Waits for the server to fall asleep. One that did not last time gets only a moment.

        On loopback a send wakes the server before it returns, so the server has then acted on it.
        """

        def is_settled() -> bool:
            # A reply that we have yet to read would make us close, which is more work for it.
            return self._is_asleep() and not self.loop.serve_tasks()

        limit = seconds or SETTLE_SECONDS
        self._spins = not self.loop.until(is_settled, limit / 50 if self._spins else limit)
        return not self._spins

    def _is_asleep(self) -> bool:
        if self._watcher:
            return self._watcher.is_quiet(self.sleeps)
        return all(state in f"{self.sleeps}XZ" for state in self.server.thread_states().values())

    def await_replies(self) -> bool:
        """Returns whether no client in the background waits any longer."""
        return self.patiently(lambda: not any(one.is_waiting for one in self._background))

    def patiently(self, is_done: Callable[[], object]) -> bool:
        """A server that has once hung is not waited for again."""
        self._has_hung = self._has_hung or not self.loop.until(is_done, self.patience)
        return not self._has_hung

    def eventually(self, is_done: Callable[[], object]) -> bool:
        """Waits as long as a client would, and returns whether it came true."""
        return allow(self.server, partial(self.loop.until, is_done), self.patience)

    def cpu_share(self, seconds: float = 0.5) -> float:
        """How much of a core the server uses in the next seconds."""
        before = self.server.cpu_seconds()
        self.loop.pause(seconds)
        return (self.server.cpu_seconds() - before) / seconds


def fetch(server: Server, target: str) -> bytes:
    """The body of a reply, which must have status 200."""
    try:
        with Script(server, patience=2 * PATIENCE_SECONDS) as script:
            client = script.connect()
            client.send(request(target, f"Host: {server.url('').partition('//')[2]}"))
            body = client.expect(200)
            client.close()
            return body
    except FailedError as error:
        raise FailedError(f"GET {target} failed: {error}") from error
