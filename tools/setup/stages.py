"""The stages, as found in stages/, and the ways in which a user may name one."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from tools.setup.errors import UsageError
from tools.setup.paths import BUILD, ROOT


@dataclass(frozen=True, order=True)
class Stage:
    name: str  # The folder's name, such as "03-epoll".

    @property
    def number(self) -> int:
        return int(self.name[:2])

    @property
    def folder(self) -> Path:
        return ROOT / "stages" / self.name

    @property
    def target(self) -> str:
        """The CMake target, which is also the program's name."""
        return f"ladder-{self.name}"

    @property
    def program(self) -> Path:
        return BUILD / "bin" / self.target

    @property
    def sketch_target(self) -> str:
        return f"sketch-{self.name}"

    @property
    def sketch_program(self) -> Path:
        return BUILD / "sketches" / self.sketch_target

    @property
    def has_sketch(self) -> bool:
        return (self.folder / "sketch.cpp").exists()

    def __str__(self) -> str:
        return self.name


def all_stages() -> list[Stage]:
    """Every stage, from the bottom of the ladder up."""
    lists = (ROOT / "stages").glob("[0-9][0-9]-*/CMakeLists.txt")
    return sorted(Stage(path.parent.name) for path in lists)


def as_path(typed: str) -> Path | None:
    """What `typed` is the path of, or None if it is only a name. A path must exist."""
    text = typed.strip()
    # In the folder that holds a copy of a stage or of its program, the full name means that copy.
    is_here = re.fullmatch(r"(ladder-)?\d\d-.+", text) and os.path.exists(text)
    if "/" not in text and text not in (".", "..") and not is_here:
        return None
    path = Path(os.path.expanduser(text))
    if not path.exists():
        raise UsageError(f"there is no file or folder {text}")
    return path.resolve()


def as_word(typed: str) -> str:
    """A name in lower case, with dashes between its parts."""
    return re.sub(r"[_ ]", "-", typed.strip().lower()).removeprefix("ladder-")


def resolve(typed: str, among: list[Stage] | None = None) -> Stage:
    """The stage meant by `3`, `03`, `epoll` or `03-epoll` in any case, or by its own path."""
    stages = all_stages() if among is None else among
    if path := as_path(typed):
        for stage in stages:
            if path in (stage.folder.resolve(), stage.program.resolve()):
                return stage
        raise UsageError(
            f"{typed.strip()} is not one of the stages in {ROOT / 'stages'}; a server of your own"
            " can be given to check, trace, watch, profile or bench --binary"
        )
    word = as_word(typed)
    for stage in stages:
        if word in (stage.name, stage.name[:2], str(stage.number), stage.name[3:]):
            return stage
    partial = [stage for stage in stages if word and f"-{word}-" in f"-{stage.name}-"]
    if len(partial) == 1:
        return partial[0]
    problem = f"{typed!r} fits several stages" if partial else f"there is no stage {typed!r}"
    raise UsageError(f"{problem}; choose from {', '.join(map(str, partial or stages))}")
