"""Keeps two ./ladder commands from setting up or building at the same time."""

import fcntl
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.setup.errors import say


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on the file, which names its holder. The kernel frees it if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="utf-8", errors="replace") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            say(f"waiting for {file.read() or 'another ./ladder'} to finish its set-up")
            fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        file.write(f"`{shlex.join(['./ladder', *sys.argv[1:]])}` (process {os.getpid()})")
        file.flush()
        try:
            yield
        finally:
            file.truncate(0)
