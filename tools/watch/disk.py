"""A file that must come from the disk, and a way to make the disk slow that needs no privilege."""

import mmap
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.bench import site
from tools.rig.recording import tracer
from tools.setup.errors import UnavailableError
from tools.setup.paths import BUILD
from tools.watch.clients import Peer

# Each file, and the client that asks for it.
OWNERS = {"cold.bin": "cold", "hot.bin": "hot", "head.bin": "head"}
FILE_BYTES = 16 << 10
BALLAST_BYTES = 64 << 20


@contextmanager
def cold_site() -> Iterator[Path]:
    """A folder with the files. Beside it is the file that keeps the disk busy."""
    for parent in (Path(tempfile.gettempdir()), Path("/var/tmp"), BUILD):
        if not os.access(parent, os.W_OK) or shutil.disk_usage(parent).free < 2 * BALLAST_BYTES:
            continue
        with tempfile.TemporaryDirectory(prefix="ladder-watch-", dir=parent) as folder:
            root, body = Path(folder, "site"), site.content(FILE_BYTES)
            cold, *_ = [site.add(root, name, body).copy for name in OWNERS]
            if site.evict([cold]) and site.allows_direct_reads(cold):
                ballast = site.add(root.parent, "ballast", body * (BALLAST_BYTES // FILE_BYTES))
                site.evict([ballast.copy])
                yield root
                return
    raise UnavailableError(
        "no temporary folder has room and lets a file leave the page cache (tmpfs does not);"
        " set TMPDIR to a folder on a disk"
    )


class Ballast:
    """One very large read. A small one that comes just after it waits in the disk's queue."""

    def __init__(self, root: Path) -> None:
        self._path = root.parent / "ballast"
        self._memory = mmap.mmap(-1, BALLAST_BYTES, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        self._reader = 0

    def is_being_read(self) -> bool:
        """Whether the thread in read() has got as far as to wait for the disk."""
        return self._reader != 0 and tracer.state_of(self._reader) == ord("D")

    def read(self) -> Peer:
        self._reader = threading.get_native_id()
        peer = Peer("disk", "disk", time.time())
        sentence = f"The scene starts to read {BALLAST_BYTES >> 20} MiB, to keep the disk busy."
        peer.steps.append((peer.start, "gets busy", sentence))
        with open(os.open(self._path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            file.readinto(self._memory)
        peer.end = time.time()
        return peer
