"""Turns what a user typed into the server that is meant. Nothing is built yet."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tools.rig.peers import PEERS, Peer
from tools.setup import examples, stages
from tools.setup.errors import UsageError
from tools.setup.examples import Example
from tools.setup.stages import Stage

RUN_SCRIPT = "run.sh"
MANIFEST = "lab.json"
HELP = (
    "a stage, such as 3, epoll, '2 --queue mutex' or '3 --sketch'; first or poll, the book's first"
    " server or its poll server; a peer, such as nginx; or the path of a program or of a lab's"
    " folder"
)


@dataclass(frozen=True)
class Subject:
    """A server to test."""

    name: str
    # A "lab" is a folder with a stage in it. A "folder" has a run.sh, as the lab own-server has.
    kind: Literal["stage", "sketch", "example", "peer", "lab", "folder", "program"]
    path: Path | None = None  # The program, or the folder.
    stage: Stage | None = None
    flags: tuple[str, ...] = ()
    peer: Peer | None = None
    example: Example | None = None

    @property
    def has_one_page(self) -> bool:
        """Whether it is known to have no files and no broker."""
        return self.kind in ("sketch", "example")

    @property
    def is_the_users(self) -> bool:
        return self.kind in ("lab", "folder", "program")

    def require_proxy(self) -> None:
        if self.kind not in ("folder", "program"):
            raise UsageError(f"{self} is not a proxy; give your own program, or your lab's folder")

    @property
    def typed(self) -> str:
        """A way to type it."""
        if self.example:
            return self.example.words[0]
        word = self.path if self.is_the_users else self.stage or self.name
        return " ".join(
            [str(word), *["--sketch"] * (self.kind == "sketch"), *map(shlex.quote, self.flags)]
        )

    def __str__(self) -> str:
        return " ".join([self.name, *self.flags])


def add_binary_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--binary",
        metavar="PATH",
        action="append",
        default=[],
        help="your own program, or a lab's folder",
    )


def resolve_all(
    names: Sequence[str], binaries: Sequence[str], flags: Sequence[str] = ()
) -> list[Subject]:
    named = [resolve(typed, flags) for typed in names]
    return named + [resolve(typed, flags, binary=True) for typed in binaries]


def resolve(typed: str, flags: Sequence[str] = (), *, binary: bool = False) -> Subject:
    """With `binary`, the first word is a path even if it has no slash."""
    word, *own_flags = _words(typed)
    flags = (*own_flags, *flags)
    if binary:
        if not word or not Path(os.path.expanduser(word)).exists():
            raise UsageError(f"there is no file or folder {word}; give --binary a program or a lab")
        word = os.path.join(".", os.path.expanduser(word))
    if example := examples.find(word):
        _refuse_flags(f"the {example.name}", flags)
        return Subject(example.name, "example", example.program, example=example)
    for peer in PEERS:
        if word.lower() == peer.name:
            _refuse_flags(peer.name, flags)
            return Subject(peer.name, "peer", peer=peer)
    if (path := stages.as_path(word)) and not _is_a_stages(path):
        return _of_the_user(word, path, flags)
    stage = stages.resolve(word)
    if "--sketch" in map(str.lower, flags):
        _refuse_flags("a sketch", [flag for flag in flags if flag.lower() != "--sketch"])
        return Subject(f"{stage} sketch", "sketch", stage.sketch_program, stage)
    return of_stage(stage, *flags)


def of_stage(stage: Stage, *flags: str) -> Subject:
    return Subject(stage.name, "stage", stage.program, stage, flags)


def _is_a_stages(path: Path) -> bool:
    return any(path in (s.folder.resolve(), s.program.resolve()) for s in stages.all_stages())


def _of_the_user(typed: str, path: Path, flags: tuple[str, ...]) -> Subject:
    if path.name == RUN_SCRIPT and (path.parent / MANIFEST).exists():
        path = path.parent  # So that it is built first.
    if path.is_file():
        if not os.access(path, os.X_OK):
            raise UsageError(
                f"{typed} is not a program; give the path of a built server, or of a script"
                " that starts with #! and has had chmod +x"
            )
        return Subject(path.name, "program", path, flags=flags)
    inside = [found.parent.name for found in path.glob("stages/[0-9][0-9]-*/CMakeLists.txt")]
    if (path / MANIFEST).exists() and len(inside) == 1:
        return Subject(path.name, "lab", path, Stage(inside[0]), flags)
    if (path / RUN_SCRIPT).is_file():
        return Subject(path.name, "folder", path, flags=flags)
    raise UsageError(
        f"{typed} is not a program, and holds no server: it has no {RUN_SCRIPT}, and is not the"
        " folder of a stage's lab"
    )


def _words(typed: str) -> list[str]:
    """Flags begin at the first word that starts with a dash, so a path may have spaces."""
    text = typed.strip()
    flags = re.search(r"\s+-", text)
    if not flags or os.path.exists(os.path.expanduser(text)):
        return [text]
    try:
        return [text[: flags.start()], *shlex.split(text[flags.start() :])]
    except ValueError as error:
        raise UsageError(f"cannot read the flags in {typed!r}: {error}") from None


def _refuse_flags(what: str, flags: Sequence[str]) -> None:
    if flags:
        raise UsageError(f"{what} takes no flags; leave out {shlex.join(flags)}")
