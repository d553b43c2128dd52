"""A file that must come from the disk, and a way to make the disk slow that needs no privilege."""

import mmap
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.rig import site
from tools.rig.client import History
from tools.rig.server import state_of
from tools.setup.errors import UnavailableError

# Each file, and the client that asks for it.
OWNERS = {"cold.bin": "cold", "hot.bin": "hot", "head.bin": "head"}
FILE_BYTES = 16 << 10
BALLAST_BYTES = 64 << 20


@contextmanager
def cold_site() -> Iterator[site.Site]:
    """A folder with the files. Beside it is the file that keeps the disk busy."""
    if not (parent := site.place_on_a_disk(BALLAST_BYTES)):
        raise UnavailableError(site.NO_DISK)
    with site.temporary(parent) as served:
        body = site.content(FILE_BYTES)
        cold, *_ = [site.add(served.folder, name, body).copy for name in OWNERS]
        ballast = site.add(served.root.parent, "ballast", body * (BALLAST_BYTES // FILE_BYTES))
        if not site.evict([cold, ballast.copy]) or not site.allows_direct_reads(cold):
            raise UnavailableError(site.NO_DISK)
        yield served


class Ballast:
    """One very large read. A small one that comes just after it waits in the disk's queue."""

    def __init__(self, root: Path) -> None:
        self._path = root.parent / "ballast"
        self._memory = mmap.mmap(-1, BALLAST_BYTES, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        self._reader = 0

    def is_being_read(self) -> bool:
        """Whether the thread in read() has got as far as to wait for the disk."""
        return self._reader != 0 and state_of(self._reader) == "D"

    def read(self) -> History:
        self._reader = threading.get_native_id()
        history = History("disk", "disk")
        sentence = f"The scene starts to read {BALLAST_BYTES >> 20} MiB, to keep the disk busy."
        history.steps.append((history.start, "gets busy", sentence))
        with open(os.open(self._path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            file.readinto(self._memory)
        history.end = time.time()
        return history
