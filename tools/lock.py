"""Keeps two ./ladder commands from setting up or building at the same time."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.errors import say


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on the file. The kernel frees it if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another ./ladder to finish its set-up")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
