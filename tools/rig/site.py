"""The folder that a server serves, and the page cache's hold on its files."""

import ctypes
import mmap
import os
import random
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tools.setup.paths import BUILD

SIZES = {
    "1K": 1 << 10,
    "4K": 4 << 10,
    "25K": 25 << 10,
    "100K": 100 << 10,
    "1M": 1 << 20,
    "28914": 28_914,
}
PAGE_BYTES = 101
INDEX = b"<!doctype html><title>Home</title><p>It works.\n"
SECRET = b"This file is outside the served folder.\n"
NO_DISK = (
    "no temporary folder has room and lets a file leave the page cache (tmpfs does not);"
    " set TMPDIR to a folder on a disk"
)
MARGIN_BYTES = 256 << 20
MOST_LINKS = 1000

libc = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Site:
    root: Path  # The folder that is served.
    folder: Path  # Ours, for files. It is the root, or just below it.
    secret: Path  # A file outside the root.

    @property
    def prefix(self) -> str:
        """What the path of each of our files starts with."""
        return "/" if self.folder == self.root else f"/{self.folder.name}/"


@dataclass(frozen=True)
class Resource:
    """Something to ask for, and the right answer."""

    target: str
    copy: Path

    @property
    def size(self) -> int:
        return self.copy.stat().st_size


def content(size: int) -> bytes:
    """The same in every run, and with no pattern in which a misplaced piece could hide."""
    return random.Random(size).randbytes(size)


def add(root: Path, name: str, body: bytes, target: str | None = None) -> Resource:
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(body)
    return Resource(target or f"/{name}", root / name)


@contextmanager
def temporary(parent: Path | None = None, served: Path | None = None) -> Iterator[Site]:
    """With an index.html. `served` is a user's folder, which gets one of ours for a while."""
    with ExitStack() as cleanup:

        def new_folder(inside: Path | None) -> Path:
            made = tempfile.TemporaryDirectory(prefix="ladder-site-", dir=inside)
            path = Path(cleanup.enter_context(made)).resolve()
            path.chmod(0o755)  # A server may run as another user.
            return path

        outside = new_folder(parent)
        folder = new_folder(served) if served else outside / "site"
        add(folder, "index.html", INDEX)
        secret = add(outside, "secret.txt", SECRET).copy
        yield Site(served.resolve() if served else folder, folder, secret)


def link_current_folder(root: Path) -> None:
    """A program runs in the folder that it serves, but may read a page from where the user is."""
    for entry in islice(Path.cwd().iterdir(), MOST_LINKS):
        if not os.path.lexists(root / entry.name):
            (root / entry.name).symlink_to(entry)


def place_on_a_disk(size: int) -> Path | None:
    """A folder for temporary files that has room, and whose files can leave the page cache."""
    for parent in (Path(tempfile.gettempdir()), Path("/var/tmp"), BUILD):
        if os.access(parent, os.W_OK) and shutil.disk_usage(parent).free > size + MARGIN_BYTES:
            with temporary(parent) as trial:
                if evict([trial.secret]):
                    return parent
    return None


def evict(files: Iterable[Path]) -> bool:
    """Drops files from the page cache, which needs no privilege. False if any page stays."""
    for path in files:
        with path.open("rb") as file:
            os.fdatasync(file)  # Dirty pages cannot be dropped.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if cached_pages(path):
            return False
    return True


def cached_pages(path: Path) -> int:
    # The mapping is private only because ctypes gives no address for one that is read-only.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapping:
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
        pages = ctypes.create_string_buffer(-(-len(mapping) // mmap.PAGESIZE))
        if libc.mincore(address, ctypes.c_size_t(len(mapping)), pages) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(path))
        return sum(page & 1 for page in pages.raw)


def allows_direct_reads(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except OSError:
        return False
    return True
