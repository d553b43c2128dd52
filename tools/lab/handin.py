"""Reads what was handed in, a folder or an archive, into memory. It never unpacks to the disk."""

import io
import itertools
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePosixPath

from tools.lab import clutter
from tools.setup.errors import LadderError

MAX_FILE_BYTES = 1 << 20
MAX_KEPT_BYTES = 32 << 20
MAX_LIBRARY_BYTES = 200 << 20
MAX_ARCHIVE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 2 << 30
MAX_ENTRIES = 100_000
MAX_NAME_BYTES = 240  # Linux allows 255, and the grader adds endings such as ".o.stamp".
MAX_PATH_BYTES = 1000
# Only the last ending counts, since Canvas renames a second lab.tar.gz to lab.tar-1.gz.
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)


class BadHandInError(LadderError):
    """The message is the reason that the student gets."""


@dataclass(frozen=True)
class Entry:
    name: str
    size: int
    read: Callable[[], bytes]
    fault: str = ""


@dataclass
class HandIn:
    files: dict[str, bytes] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # Why each other file was not read.
    archives: dict[str, bytes] = field(default_factory=dict)
    libraries: dict[str, bytes] = field(default_factory=dict)  # The files in vendor/ and the like.

    @property
    def names(self) -> list[str]:
        return sorted([*self.files, *self.faults])

    def take(self, name: str) -> bytes:
        if name in self.faults:
            raise BadHandInError(f"{name} {self.faults[name]}")
        return self.files[name]

    def inner(self) -> "HandIn":
        """Its one archive, as when a course's site puts each upload into a folder."""
        if len(self.archives) > 1:
            raise BadHandInError(f"it has several archives: {', '.join(sorted(self.archives))}")
        return _archive(*next(iter(self.archives.items())))


def read(path: Path) -> HandIn:
    try:
        if path.is_dir():
            return _collected(_folder_entries(path))
        if not path.is_file() or not path.name.lower().endswith(ARCHIVES):
            raise BadHandInError("it is not a folder, a zip archive or a tar archive")
        if path.stat().st_size > MAX_ARCHIVE_BYTES:
            raise BadHandInError(f"the archive is larger than {MAX_ARCHIVE_BYTES >> 20} MiB")
        return _archive(path.name, path.read_bytes())
    except OSError as error:
        name = Path(error.filename or path).name
        raise BadHandInError(f"{name} cannot be read: {error.strerror}") from None


def _archive(name: str, content: bytes) -> HandIn:
    entries = _zip_entries if content.startswith(b"PK") else _tar_entries
    try:
        return _collected(_within_limits(entries(io.BytesIO(content))))
    except (*DAMAGE, RuntimeError, ValueError) as error:  # RuntimeError: it has a password.
        said = str(error).partition("\n")[0].rstrip(":")
        raise BadHandInError(f"{name} cannot be unpacked: {said}") from None


def _collected(entries: Iterator[Entry]) -> HandIn:
    found, kept_bytes, archive_bytes = HandIn(), 0, 0
    wanted = _without_clutter(entries)
    too_large = _libraries_beyond_the_limit(wanted)
    for path, entry in wanted.items():
        if library := clutter.library_of(path):
            if library in too_large:
                reason = f"does not fit into {MAX_LIBRARY_BYTES >> 20} MiB of libraries"
                found.faults[str(library)] = reason
            elif not entry.fault:
                found.libraries[str(path)] = entry.read()
        elif entry.fault:
            found.faults[str(path)] = entry.fault
        elif path.name.lower().endswith(ARCHIVES):
            if (archive_bytes := archive_bytes + entry.size) > MAX_ARCHIVE_BYTES:
                found.faults[str(path)] = f"is larger than {MAX_ARCHIVE_BYTES >> 20} MiB"
            else:
                found.archives[str(path)] = entry.read()
        elif entry.size > MAX_FILE_BYTES:
            found.faults[str(path)] = f"is larger than {MAX_FILE_BYTES >> 20} MiB"
        elif (kept_bytes := kept_bytes + entry.size) > MAX_KEPT_BYTES:
            raise BadHandInError(f"its files come to more than {MAX_KEPT_BYTES >> 20} MiB")
        else:
            found.files[str(path)] = entry.read()
    return found


def _without_clutter(entries: Iterator[Entry]) -> dict[PurePosixPath, Entry]:
    listed = list(itertools.islice(entries, MAX_ENTRIES + 1))
    if len(listed) > MAX_ENTRIES:
        raise BadHandInError(f"it has more than {MAX_ENTRIES:,} files")
    every = {_path_of(entry): entry for entry in listed if _fits_linux(entry.name)}
    is_clutter = cache(partial(clutter.is_clutter_folder, exists=every.__contains__))
    return {
        path: entry
        for path, entry in every.items()
        if path.parts
        and not clutter.is_clutter_file(path)
        and not any(map(is_clutter, path.parents[:-1]))
    }


def _path_of(entry: Entry) -> PurePosixPath:
    """Bytes that are not UTF-8 become U+FFFD, so that the name can be shown and packed."""
    path = PurePosixPath(entry.name.encode(errors="surrogateescape").decode(errors="replace"))
    if path.is_absolute() or ".." in path.parts:
        raise BadHandInError(f"the name {path} leads out of the archive")
    return path


def _fits_linux(name: str) -> bool:
    """An archive can hold names that no file can have."""
    raw = name.encode(errors="surrogateescape").decode(errors="replace").encode()
    longest = max(map(len, raw.split(b"/")))
    return b"\0" not in raw and longest <= MAX_NAME_BYTES and len(raw) <= MAX_PATH_BYTES


def _libraries_beyond_the_limit(entries: dict[PurePosixPath, Entry]) -> set[PurePosixPath]:
    """The largest folders of libraries. The work may not need them, so it is graded without."""
    sizes: Counter[PurePosixPath] = Counter()
    for path, entry in entries.items():
        if library := clutter.library_of(path):
            sizes[library] += entry.size
    beyond, total = set(), sizes.total()
    for library, size in sizes.most_common():
        if total > MAX_LIBRARY_BYTES:
            beyond.add(library)
            total -= size
    return beyond


def _within_limits(entries: Iterator[Entry]) -> Iterator[Entry]:
    """To pass over a file in a compressed tar archive takes as long as to read it."""
    total = 0
    for entry in entries:
        if (total := total + entry.size) > MAX_UNPACKED_BYTES:
            raise BadHandInError(f"it would unpack to more than {MAX_UNPACKED_BYTES >> 30} GiB")
        yield entry


def _folder_entries(top: Path) -> Iterator[Entry]:
    def is_entered(path: Path) -> bool:
        inner = PurePosixPath(path.relative_to(top))
        return _fits_linux(str(inner)) and not clutter.is_clutter_folder(
            inner, lambda each: os.path.exists(top / each)
        )

    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if is_entered(Path(folder, name)))
        for path in (Path(folder, name) for name in sorted(names)):
            name = str(path.relative_to(top))
            if not path.is_file():
                yield Entry(name, 0, bytes, "is not a regular file")
            elif not path.resolve().is_relative_to(top.resolve()):
                yield Entry(name, 0, bytes, "is a link that leads out of the folder")
            else:
                yield Entry(name, path.stat().st_size, path.read_bytes)


def _zip_entries(content: io.BytesIO) -> Iterator[Entry]:
    def read(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as file:
            return file.read(member.file_size)

    archive = zipfile.ZipFile(content)
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")  # Some Windows tools write those.
        if not name.endswith("/"):
            fault = "is a link" if stat.S_ISLNK(member.external_attr >> 16) else ""
            yield Entry(name, member.file_size, partial(read, member), fault)


def _tar_entries(content: io.BytesIO) -> Iterator[Entry]:
    def read(member: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(member)
        return file.read() if file else b""

    archive = tarfile.open(fileobj=content)  # noqa: SIM115 - It is in memory, and is read later.
    for member in archive:
        if not member.isdir():
            fault = "" if member.isfile() else "is a link, or not a regular file"
            yield Entry(member.name.replace("\\", "/"), member.size, partial(read, member), fault)
