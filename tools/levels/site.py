"""The files that a server is asked for."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tools.rig import site

HELLO = b"Hello, and welcome.\n"
HUGE_BYTES = 1 << 30  # More than the cap on memory. The file is sparse, so it takes no space.


@cache
def files() -> dict[str, bytes]:
    return {
        "hello.txt": HELLO,
        "empty.txt": b"",
        "bytes.bin": bytes(range(256)) * 8,
        "notes/today.txt": b"A file in a folder.\n",
        "two words.txt": b"A name with a space.\n",
        # Far more than a socket's buffer, which is 4 MiB at most by default.
        "large.bin": random.Random(0).randbytes(16 << 20),
        **{f"{number}.txt": f"File number {number}.\n".encode() for number in range(50)},
    }


@contextmanager
def prepared(served: Path | None = None) -> Iterator[site.Site]:
    """Writes the files: into a folder of our own, or for a while below the one that is served."""
    with site.temporary(served=served) as place:
        for name, content in files().items():
            site.add(place.folder, name, content)
        os.truncate(site.add(place.folder, "huge.bin", b"").copy, HUGE_BYTES)
        yield place
