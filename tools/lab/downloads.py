"""Finds the submissions in a folder, by the names of Canvas, Moodle, Blackboard or GitHub."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from tools.lab import handin

MAX_RECEIPT_BYTES = 4096

# leeann_LATE_1001_555_lab.zip: the user's ID, then the file's (Canvas's lib/content_zipper.rb).
CANVAS = re.compile(
    r"(?!\d+_)(?P<person>[^_\sA-Z]*)_(?:(?:LATE|late)_)?(?P<account>\d+)_"
    r"(?:(?P<order>\d+)_(?P<file>.+)|text\.html|link\.html)"
)
# Ann Lee_71_assignsubmission_file, a folder or the start of a file's name. The number is the
# participant's, in this assignment only (Moodle's mod/assign/classes/downloader.php).
MOODLE = re.compile(r"(?P<person>[^_]+)_(?P<account>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
# Lab 1_alee_attempt_2026-03-01-17-05-00_lab.zip, and a receipt that ends in .txt after the time.
# The word "attempt" is in the course's language.
BLACKBOARD = re.compile(
    r"(?P<head>.+_.+?)_[^\W\d_]+_(?P<order>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>.+))"
)
# Canvas renames a file that a student has uploaded before: lab-1.zip, lab.tar-1.gz, Makefile-1.
UPLOADED_AGAIN = re.compile(r"-\d{1,2}(?=(\.[^.]+)?$)")
ARCHIVE_END = re.compile(r"(?i)\.(zip|tgz|7z|rar|tar(-\d+)?(\.\w+)?)$")


class Site(Enum):
    NONE = "none"
    CANVAS = "Canvas"
    MOODLE = "Moodle"
    BLACKBOARD = "Blackboard"
    GITHUB = "GitHub Classroom"


@dataclass(frozen=True)
class Upload:
    """One submission: a folder, an archive, or files that a site has put side by side."""

    name: str
    path: Path
    site: Site = Site.NONE
    # What the site says of it. The rest of its name is the student's own choice.
    person: str = ""
    account: str = ""
    assignment: str = ""
    order: int | None = None  # Higher for a later submission.
    files: tuple[tuple[str, Path], ...] = ()  # By the student's names for them. Then not `path`.

    @contextmanager
    def opened(self) -> Iterator[Path]:
        if not self.files:
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="ladder-upload-") as folder:
            for name, path in self.files:
                if path.lstat().st_size <= handin.MAX_ARCHIVE_BYTES:
                    shutil.copyfile(path, Path(folder, name), follow_symlinks=False)
            yield Path(folder)

    def changed_at(self) -> float:
        """A folder's own time tells only when it was made, so its files count."""
        inside = (path for path in self.path.rglob("*") if ".git" not in path.parts)
        files = [path for path in inside if path.is_file()] or [self.path]
        return max(path.lstat().st_mtime for path in files)


def uploads(paths: Sequence[Path]) -> list[Upload]:
    """Each archive or folder is one. So are all the loose files of one student's attempt."""
    slug, assignment = _classroom_slug(paths), _blackboard_assignment(paths)
    found, loose, receipts = [], dict[object, list[Upload]](), dict[object, Upload]()
    for path in paths:
        upload, file = _named(path, slug, assignment)
        attempt = (upload.site, upload.person, upload.account)
        if upload.site is Site.BLACKBOARD:
            attempt = (upload.site, str(upload.order), upload.account)
        if upload.site is Site.BLACKBOARD and not file:
            receipts[attempt] = upload
        elif file.strip(".") and path.is_file() and not ARCHIVE_END.search(file):
            loose.setdefault(attempt, []).append(replace(upload, files=((file, path),)))
        else:
            found.append(upload)
    found += map(_together, loose.values())
    # A receipt alone is an attempt without a file, and the teacher should see it.
    attempts = {(upload.site, str(upload.order), upload.account) for upload in found}
    found += (receipt for attempt, receipt in receipts.items() if attempt not in attempts)
    return sorted(found, key=lambda upload: upload.name)


def _named(path: Path, slug: str, assignment: str) -> tuple[Upload, str]:
    """What its name says, and the name that the student gave the file."""
    upload = Upload(path.name, path)
    if found := MOODLE.fullmatch(path.name):
        upload = replace(upload, site=Site.MOODLE, person=found["person"], account=found["account"])
    elif found := BLACKBOARD.fullmatch(path.name):
        receipt = path.with_name(f"{path.name[: found.end('order')]}.txt")
        account = _user_name(found["head"], receipt, assignment)
        upload = replace(
            upload,
            site=Site.BLACKBOARD,
            account=account,
            assignment=found["head"].removesuffix(f"_{account}"),
            order=int(found["order"].replace("-", "")),
        )
    elif found := CANVAS.fullmatch(path.name):
        upload = replace(upload, site=Site.CANVAS, person=found["person"], account=found["account"])
        upload = replace(upload, order=int(found["order"] or 0))
    elif slug and path.is_dir() and path.name.startswith(f"{slug}-"):
        upload = replace(upload, site=Site.GITHUB, account=path.name.removeprefix(f"{slug}-"))
    return upload, (found["file"] or "") if found else ""


def _user_name(head: str, receipt: Path, assignment: str) -> str:
    """It may have a _ in it, as the assignment may. The receipt starts "Name: Ann Lee (alee)"."""
    if receipt.is_file():
        with receipt.open("rb") as file:
            line = file.readline(MAX_RECEIPT_BYTES).decode(errors="replace")
        named = re.search(r"\(([^()]+)\)\s*$", line)
        if named and head.endswith(f"_{named[1]}"):
            return named[1]
    return head.removeprefix(f"{assignment}_") if assignment else head.rpartition("_")[2]


def _blackboard_assignment(paths: Sequence[Path]) -> str:
    """What all the names start with, for a folder from which the receipts have been removed."""
    heads = [found["head"] for path in paths if (found := BLACKBOARD.fullmatch(path.name))]
    return os.path.commonprefix(heads).rpartition("_")[0]


def _classroom_slug(paths: Sequence[Path]) -> str:
    """gh classroom clones each repository to SLUG-submissions/SLUG-USER."""
    folder = paths[0].parent.resolve().name
    slug = folder.removesuffix("-submissions")
    if slug != folder and any(path.name.startswith(f"{slug}-") for path in paths):
        return slug
    clones = [path.name for path in paths if os.path.isdir(path / ".git")]
    return os.path.commonprefix(clones).rpartition("-")[0] if len(clones) > 1 else ""


def _together(parts: list[Upload]) -> Upload:
    parts = sorted(parts, key=lambda part: part.order or 0)
    files = [part.files[0] for part in parts]
    if parts[0].site is Site.CANVAS:
        files = _as_first_named(files)
    # What comes before the student's own name for a file, and before Canvas's number for it.
    start = parts[0].name.removesuffix(f"_{parts[0].files[0][0]}")
    start = start.rpartition("_")[0] if parts[0].site is Site.CANVAS else start
    name = f"{start}_files" if len(parts) > 1 else parts[0].name
    return replace(parts[-1], name=name, files=tuple(files))


def _as_first_named(files: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """server-1.py is server.py, uploaded again, unless another file calls it by that name."""
    small = (path for _, path in files if path.stat().st_size <= handin.MAX_FILE_BYTES)
    texts = [path.read_bytes() for path in small]
    latest = {}
    for name, path in files:
        is_called_so = any(os.fsencode(name) in text for text in texts)
        plain = UPLOADED_AGAIN.sub("", name, count=1)
        latest[name if is_called_so or not plain.strip(".") else plain] = path
    return list(latest.items())
