"""Lets a client go on by itself, for a script that must not wait for it."""

import select

from tools.rig.client import Client
from tools.rig.replies import Reading
from tools.setup.errors import FailedError


class Background:
    """It raises no error. What became of the client is in its history."""

    def __init__(self, client: Client) -> None:
        self.socket, self.history, self._input = client.socket, client.history, client.input
        self._unsent = b""
        self._reading: Reading[None] | None = None

    @property
    def is_waiting(self) -> bool:
        return self.history.end is None and bool(self.history.asked) and not self.history.answered

    def send(self, data: bytes, verb: str, sentence: str, *, asks: bool = False) -> None:
        """With `asks`, the request is now complete, and the wait for the reply begins."""
        if self.history.end is not None:
            return
        self.history.sent = self.history.note(verb, sentence)
        if asks:
            self.history.begin_waiting()
        self._unsent += data
        self.advance()

    def collect_reply(self, has_body: bool = True) -> None:
        """It will read one HTTP reply, and then close. The reply to HEAD has no body."""
        self._reading = self._reply(has_body)

    def collect_message(self, size: int) -> None:
        """It will read one message of the broker."""
        self.history.answered = None
        self._reading = self._message(size)

    def wanted_events(self) -> int:
        if self.history.end is not None:
            return 0
        return (select.POLLOUT if self._unsent else 0) | (select.POLLIN if self._reading else 0)

    def advance(self) -> None:
        try:
            if self._unsent:
                self._unsent = self._unsent[self.socket.send(self._unsent) :]
            elif self._reading:
                self._input.add(self.socket.recv(1 << 16))
                self.history.outcome = "no whole reply"
                next(self._reading, None)
        except BlockingIOError:
            pass  # If the listener's queue is full, the kernel will try to connect again.
        except OSError as error:
            self._fail(str(error.strerror).lower(), str(error.strerror).lower())
        except FailedError as error:
            self._fail("closed by the server" if self._input.has_ended else "not HTTP", str(error))

    def _reply(self, has_body: bool) -> Reading[None]:
        head = yield from self._input.head()
        body = (yield from self._input.body(head)) if has_body else b""
        self.history.end_waiting(outcome := f"status {head.status}")
        sentence = f"has its reply ({outcome}, {len(body):,} bytes of body), and closes"
        self.history.note("has the reply", sentence)
        self._close()

    def _message(self, size: int) -> Reading[None]:
        yield from self._input.take(size)
        noun = "job" if self.history.role == "worker" else "reply"
        self.history.end_waiting(f"{size} bytes")
        self.history.note(f"has the {noun}", f"has received the {noun}")
        self._reading = None

    def _fail(self, outcome: str, reason: str) -> None:
        self.history.outcome = outcome
        self.history.note("fails", f"gets no whole reply: {reason}")
        self._close()

    def _close(self) -> None:
        self.history.end = self.history.now()
        self.socket.close()
