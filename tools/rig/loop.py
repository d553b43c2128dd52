"""Every wait of a script's one thread, so that other things can go on meanwhile."""

import select
import socket
import time
from collections.abc import Callable
from typing import Protocol

LOOK_SECONDS = 0.002
WATCHED_LOOK_SECONDS = 0.0001  # So that the recorder sees a thread's short sleeps.


class Task(Protocol):
    """A client that goes on in the background."""

    socket: socket.socket

    def wanted_events(self) -> int: ...

    def advance(self) -> None: ...


class Loop:
    def __init__(self, look: Callable[[], None] | None = None) -> None:
        self.tasks: list[Task] = []
        self._look = look  # The recorder's, which it needs often.

    def until(self, is_done: Callable[[], object], seconds: float) -> bool:
        """Returns whether it came true in time."""
        deadline = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() > deadline:
                return False
            self._wait(select.poll())
        return True

    def until_ready(self, awaited: socket.socket, events: int, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        poll = select.poll()
        poll.register(awaited, events)
        while not poll.poll(0):
            if time.monotonic() > deadline:
                return False
            self._wait(poll)
        return True

    def pause(self, seconds: float) -> None:
        self.until(lambda: False, seconds)

    def serve_tasks(self) -> bool:
        """Returns whether any was ready."""
        poll, by_number = select.poll(), {}
        for task in self.tasks:
            if events := task.wanted_events():
                poll.register(task.socket, events)
                by_number[task.socket.fileno()] = task
        ready = poll.poll(0)
        for number, _ in ready:
            by_number[number].advance()
        return bool(ready)

    def _wait(self, poll: "select.poll") -> None:
        has_served = self.serve_tasks()
        if self._look:
            self._look()
            if not has_served:
                time.sleep(WATCHED_LOOK_SECONDS)  # poll cannot wait for less than a millisecond.
        elif not has_served:
            poll.poll(LOOK_SECONDS * 1000)
