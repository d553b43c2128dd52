"""Finds a lab's files in what was handed in, however deep they lie and however they are spelt."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import TypeVar

from tools.lab.handin import BadHandInError, HandIn
from tools.lab.starter import Files

SOURCES = (".cpp", ".cc", ".cxx")
HEADERS = (".hpp", ".h", ".hh", ".inl", ".ipp")
MAX_EXTRA_FILES = 200
MAX_OWN_FILES = 2000  # In a lab where the student writes the whole program.
ELF = b"\x7fELF"

Value = TypeVar("Value")


def find(handed: HandIn, wanted: str, others: Collection[str] = ()) -> str | None:
    """The name that `wanted` has there. `others` are the project's other files."""
    same = [name for name in handed.names if _shared_end(name, wanted)]
    same = [n for n in same if all(_shared_end(n, x) <= _shared_end(n, wanted) for x in others)]
    if not same:
        return None
    depth = max(_shared_end(name, wanted) for name in same)
    first, *rest = sorted(
        (name for name in same if _shared_end(name, wanted) == depth),
        key=lambda name: (name.count("/"), name != wanted),
    )
    # A copy that lies deeper in the same project is a backup.
    top = PurePosixPath(first).parents[depth - 1]
    for other in rest:
        is_backup = top in PurePosixPath(other).parents[depth - 1].parents
        if first != wanted and not is_backup and handed.take(other) != handed.take(first):
            raise BadHandInError(f"it is not clear which to grade: {first} or {other}")
    return first


def extra_sources(handed: HandIn, found: dict[str, str], given: Collection[str]) -> Files:
    """The student's own C++ files, each placed as it lies from the nearest of those `found`."""
    places: dict[PurePosixPath, PurePosixPath] = {}
    for wanted, name in found.items():
        theirs, ours = PurePosixPath(name).parents, PurePosixPath(wanted).parents
        places |= {theirs[up]: ours[up] for up in range(_shared_end(name, wanted))}

    def placed(names: Collection[str]) -> dict[str, str]:
        """The name that each has in the project, and the one that it has in the hand-in."""
        sources = {}
        for name in names:
            path = PurePosixPath(name)
            near = next((folder for folder in path.parents if folder in places), None)
            if near is not None and name.endswith((*SOURCES, *HEADERS)):
                sources[str(places[near] / path.relative_to(near))] = name
        return {new: old for new, old in sources.items() if new not in given}

    own = placed([name for name in handed.names if name not in found.values()])
    if len(own) > MAX_EXTRA_FILES:
        raise BadHandInError(f"it has more than {MAX_EXTRA_FILES} files of its own")
    libraries = placed(handed.libraries)
    if len(own) + len(libraries) > MAX_EXTRA_FILES:  # Too many to compile.
        libraries = {new: old for new, old in libraries.items() if new.endswith(HEADERS)}
    extras = {new: handed.libraries[old] for new, old in libraries.items()}
    return writable(extras | {new: handed.take(old) for new, old in own.items()}, given)


def whole_folder(handed: HandIn, folder: str) -> tuple[Files, dict[str, str]]:
    """The files that are taken from it, and why each other one is not."""
    start = folder and f"{folder}/"
    own = {name: text for name, text in handed.files.items() if not text.startswith(ELF)}
    refused = dict.fromkeys(handed.files.keys() - own.keys(), "is a compiled program")
    refused |= dict.fromkeys(handed.archives, "is an archive") | handed.faults
    if sum(name.startswith(start) for name in own) > MAX_OWN_FILES:
        raise BadHandInError(f"it has more than {MAX_OWN_FILES:,} files of its own")
    return _below(start, own | handed.libraries), _below(start, refused)


def _below(start: str, by_name: dict[str, Value]) -> dict[str, Value]:
    return {name[len(start) :]: each for name, each in by_name.items() if name.startswith(start)}


def writable(files: Files, given: Collection[str] = ()) -> Files:
    """In an archive, one name can be both a file's and a folder's."""
    ours = {str(folder) for name in given for folder in PurePosixPath(name).parents}
    taken = {*files, *given}
    return {
        name: content
        for name, content in files.items()
        if name not in ours and taken.isdisjoint(map(str, PurePosixPath(name).parents))
    }


def _shared_end(one: str, other: str) -> int:
    """How many names the two paths end with in common, in any letter case."""
    pairs = zip(one.lower().split("/")[::-1], other.lower().split("/")[::-1], strict=False)
    return [*(a == b for a, b in pairs), False].index(False)
