"""Reads what was handed in, a folder or an archive, into memory. It never unpacks to the disk."""

import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from tools.setup.errors import LadderError

MAX_FILE_BYTES = 1 << 20
MAX_KEPT_BYTES = 32 << 20
MAX_ARCHIVE_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_ENTRIES = 50_000
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# What tools leave in a folder. Names that start with a dot are left out too.
CLUTTER = {"__macosx", "__pycache__", "build", "cmakefiles", "grader", "node_modules", "target"}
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
        raise BadHandInError(f"{error.filename} cannot be read: {error.strerror}") from None


def _archive(name: str, content: bytes) -> HandIn:
    entries = _zip_entries if name.lower().endswith(".zip") else _tar_entries
    try:
        return _collected(_within_limits(entries(io.BytesIO(content))))
    except (*DAMAGE, RuntimeError, ValueError) as error:  # RuntimeError: it has a password.
        said = str(error).partition("\n")[0].rstrip(":")
        raise BadHandInError(f"{name} cannot be unpacked: {said}") from None


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def _collected(entries: Iterator[Entry]) -> HandIn:
    found, kept_bytes, archive_bytes = HandIn(), 0, 0
    for count, entry in enumerate(entries):
        if count == MAX_ENTRIES:
            raise BadHandInError(f"it has more than {MAX_ENTRIES:,} files")
        path = PurePosixPath(entry.name.replace("\\", "/"))  # Some Windows tools write those.
        if path.is_absolute() or ".." in path.parts:
            raise BadHandInError(f"the name {entry.name} leads out of the archive")
        if not path.parts or any(map(_is_clutter, path.parts)):
            continue
        if entry.fault:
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
            content = entry.read()
            is_text = b"\0" not in content
            found.files[str(path)] = content.replace(b"\r\n", b"\n") if is_text else content
    return found


def _within_limits(entries: Iterator[Entry]) -> Iterator[Entry]:
    """To pass over a file in a compressed tar archive takes as long as to read it."""
    total = 0
    for entry in entries:
        if (total := total + entry.size) > MAX_UNPACKED_BYTES:
            raise BadHandInError(f"it would unpack to more than {MAX_UNPACKED_BYTES >> 30} GiB")
        yield entry


def _folder_entries(top: Path) -> Iterator[Entry]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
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

    with zipfile.ZipFile(content) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                fault = "is a link" if stat.S_ISLNK(member.external_attr >> 16) else ""
                yield Entry(member.filename, member.file_size, partial(read, member), fault)


def _tar_entries(content: io.BytesIO) -> Iterator[Entry]:
    def read(member: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(member)
        return file.read() if file else b""

    with tarfile.open(fileobj=content) as archive:
        for member in archive:
            if not member.isdir():
                fault = "" if member.isfile() else "is a link, or not a regular file"
                yield Entry(member.name, member.size, partial(read, member), fault)
