"""The files that a server is asked for."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tools.rig import site

HELLO = b"Hello, and welcome.\n"
NUMBERED = 50
# Lost by a server that decodes a path as a form, or before it cuts off the query, or twice.
ODD_NAMES = ("c++.txt", "why?.txt", "%41.txt")
HUGE_BYTES = 1 << 30  # More than the cap on memory. The file is sparse, so it takes no space.


@cache
def files() -> dict[str, bytes]:
    return {
        "hello.txt": HELLO,
        "empty.txt": b"",
        "bytes.bin": bytes(range(256)) * 8,
        "notes/today.txt": b"A file in a folder.\n",
        "two words.txt": b"A name with a space.\n",
        **{name: f"The file {name}\n".encode() for name in ODD_NAMES},
        # Far more than a socket's buffer, which is 4 MiB at most by default.
        "large.bin": random.Random(0).randbytes(16 << 20),
        "small.bin": random.Random(3).randbytes(12_000),
        "medium.bin": random.Random(1).randbytes(1_000_001),
        "other.bin": random.Random(2).randbytes(1_000_001),
        **{numbered(number): f"File number {number}.\n".encode() for number in range(NUMBERED)},
    }


def numbered(number: int) -> str:
    return f"{number % NUMBERED}.txt"


def neighbour(place: site.Site) -> Path:
    """A file outside the folder, whose path starts as the folder's does."""
    return place.secret.with_name(f"{place.root.name}-secret.txt")


@contextmanager
def prepared(served: Path | None = None) -> Iterator[site.Site]:
    """Writes the files: into a folder of our own, or for a while below the one that is served."""
    with site.temporary(served=served) as place:
        for name, content in files().items():
            site.add(place.folder, name, content)
        os.truncate(site.add(place.folder, "huge.bin", b"").copy, HUGE_BYTES)
        neighbour(place).write_bytes(site.SECRET)
        yield place
