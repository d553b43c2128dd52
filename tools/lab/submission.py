"""Turns what a student handed in into the files to grade. Nothing in it is trusted."""

import codecs
import json
import posixpath
import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tools.lab import catalog, clutter, handin, locate, project
from tools.lab.catalog import Lab
from tools.lab.handin import BadHandInError, HandIn
from tools.lab.project import FORMAT, MANIFEST, digest
from tools.lab.starter import Files, starter
from tools.rig.building import BUILD_SCRIPT
from tools.rig.naming import RUN_SCRIPT
from tools.setup.errors import UsageError

REMEDY = "give a folder that ./ladder lab start made, or name the lab with --lab"
PACK_ENDING = "-hand-in.zip"
# Files that a shell reads, for which a CR or a byte-order mark is part of a word.
SHELL_FILE = re.compile(r".*\.(sh|env|mk)|\.env\..*|makefile", re.IGNORECASE)
FORMAT_1_COMMIT = "1020728"  # The last to write that format. It checks every such folder.


@dataclass(frozen=True)
class Manifest:
    lab: str
    commit: str  # That made the folder, or empty.
    digests: dict[str, str]  # Of each file as it was handed out.
    text: bytes


@dataclass(frozen=True)
class Submission:
    lab: Lab
    files: Files  # The lab's, and any that the student has added.
    manifest: Manifest | None = None
    problem: str = ""  # Why it cannot be built at all.
    untouched: bool = False
    ignored: tuple[str, ...] = ()  # Changed, but not the student's to change.
    left_out: tuple[str, ...] = ()  # Not handed in, so taken as they were handed out.
    refused: tuple[str, ...] = ()  # Handed in and not taken, each with its reason.


def why_not_checkable(work: Submission) -> str:
    """Empty if the folder was made from the code that this grader would build its files with.

    Only the starter and the headers count, since the student's files are compiled against no more.
    """
    lab, manifest = work.lab, work.manifest
    if lab.is_own or not manifest or manifest.lab != lab.name:
        return ""
    today = {name: digest(content) for name, content in project.given_code(lab).items()}
    names = {*lab.files, *(name for name in manifest.digests if name.endswith(".hpp"))}
    if all(today.get(name) == manifest.digests.get(name) for name in names):
        return ""
    version = f"commit {manifest.commit}" if manifest.commit else "the version that made it"
    return f"the lab's C++ code has changed since this folder was made, so it needs {version}"


def read(path: Path, lab_name: str | None = None) -> Submission:
    """With `lab_name`, the folder has no say in which lab it is, and needs no manifest."""
    if not path.exists():
        raise UsageError(f"{path} is not a folder; give one that ./ladder lab start made")
    lab = catalog.find(lab_name) if lab_name else None
    try:
        handed = _opened(path, lab.files if lab else ())
    except BadHandInError as error:
        if not lab:
            raise UsageError(f"{path}: {error}; {REMEDY}") from None
        return Submission(lab, {}, problem=str(error))
    try:
        manifest = _manifest(handed, path)
        lab = lab or catalog.find(manifest.lab)
    except UsageError:
        if not lab:
            raise
        manifest = None
    try:
        return _taken(handed, Submission(lab, {}, manifest))
    except BadHandInError as error:
        return Submission(lab, {}, manifest, problem=str(error))


def pack(work: Submission) -> Path:
    """Writes just what the grader takes, into the current folder."""
    if work.problem:
        raise UsageError(f"nothing was packed, because {work.problem}")
    archive = Path(f"{work.lab.name}{PACK_ENDING}")
    files = work.files | ({MANIFEST: work.manifest.text} if work.manifest else {})
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in sorted(files.items()):
            packed.writestr(name, content)
    return archive


def _opened(path: Path, wanted: tuple[str, ...]) -> HandIn:
    """An archive inside counts only if the work does not lie beside it."""
    handed = handin.read(path)
    sought = {posixpath.basename(name).lower() for name in (MANIFEST, *wanted)}
    if any(posixpath.basename(name).lower() in sought for name in handed.names):
        return handed
    for name in handed.faults:
        if name.lower().endswith(handin.ARCHIVES):
            handed.take(name)
    return handed.inner() if handed.archives else handed


def _manifest(handed: HandIn, path: Path) -> Manifest:
    try:
        if not (name := locate.find(handed, MANIFEST)):
            raise BadHandInError(f"{MANIFEST} is missing")
        manifest = json.loads(text := _as_on_linux(handed.take(name)))
        if manifest["format"] not in (1, FORMAT):
            raise UsageError(
                f"{path / name} has format {manifest['format']!r} and this grader reads 1 to "
                f"{FORMAT}; use the version of I/O Ladder that made the folder"
            )
        commit = FORMAT_1_COMMIT if manifest["format"] == 1 else manifest["commit"]
        if not re.fullmatch("[0-9a-f]{0,64}", commit):  # It is shown in a command.
            raise ValueError(commit)
        digests = {str(name): str(value) for name, value in manifest["sha256"].items()}
        return Manifest(str(manifest["lab"]), commit[:12], digests, text)
    except BadHandInError as error:
        raise UsageError(f"in {path}, {error}; {REMEDY}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path / MANIFEST} is damaged; {REMEDY}") from None


def _taken(handed: HandIn, work: Submission) -> Submission:
    return _whole_program(handed, work) if work.lab.is_own else _lab_files(handed, work)


def _whole_program(handed: HandIn, work: Submission) -> Submission:
    if not (script := locate.find(handed, RUN_SCRIPT)):
        raise BadHandInError(f"{RUN_SCRIPT} is missing")
    handed.take(script)
    files, refused = locate.whole_folder(handed, posixpath.dirname(script))
    for name in (MANIFEST, "README.md", "check"):
        files.pop(name, None)
    for name in list(files):
        if name.lower() in (RUN_SCRIPT, BUILD_SCRIPT):
            files.setdefault(name.lower(), files[name])
    if RUN_SCRIPT not in files:
        raise BadHandInError(f"{RUN_SCRIPT} is not a script")
    files |= {name: _as_on_linux(text) for name, text in files.items() if _is_script(name, text)}
    reasons = (f"{name} {why}" for name, why in refused.items() if not name.endswith(PACK_ENDING))
    return replace(
        work,
        files=locate.writable(files),
        untouched=_is_as_given(files, work.manifest.digests if work.manifest else {}),
        refused=tuple(sorted(reasons)),
    )


def _is_script(name: str, content: bytes) -> bool:
    """Other files keep their bytes: one may hold the head of a reply, with its CR LF."""
    path = PurePosixPath(name)
    names_a_program = content.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
    return not clutter.library_of(path) and bool(names_a_program or SHELL_FILE.fullmatch(path.name))


def _as_on_linux(text: bytes) -> bytes:
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _lab_files(handed: HandIn, work: Submission) -> Submission:
    lab, digests = work.lab, work.manifest.digests if work.manifest else {}
    given = {*project.sources([*lab.parts, *project.test_parts(lab)]), project.MEASURE}
    found = {name: at for name in lab.files if (at := locate.find(handed, name, given))}
    # Loose files may be only those that the student changed. A whole folder must be whole.
    missing = tuple(name for name in lab.files if name not in found)
    if missing and (work.manifest or not found):
        raise BadHandInError(f"{missing[0]} is missing")
    files = starter(lab) if missing else {}
    files |= {name: _as_on_linux(handed.take(found[name])) for name in found}
    changed = (
        name
        for name in digests.keys() - files.keys()
        if name in handed.files and digest(handed.files[name]) != digests[name]
    )
    return replace(
        work,
        files=locate.extra_sources(handed, found, given) | files,
        untouched=_is_as_given(files, digests),
        ignored=tuple(sorted(changed)),
        left_out=missing,
    )


def _is_as_given(files: Files, digests: dict[str, str]) -> bool:
    return all(digests.get(name) == digest(content) for name, content in files.items())
