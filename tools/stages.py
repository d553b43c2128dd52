"""The stages, as found in stages/, and the ways in which a user may name one."""

import re
from dataclasses import dataclass
from pathlib import Path

from tools.errors import UsageError
from tools.paths import BUILD, ROOT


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

    def __str__(self) -> str:
        return self.name


def all_stages() -> list[Stage]:
    """Every stage, from the bottom of the ladder up."""
    lists = (ROOT / "stages").glob("[0-9][0-9]-*/CMakeLists.txt")
    return sorted(Stage(path.parent.name) for path in lists)


def resolve(typed: str, among: list[Stage] | None = None) -> Stage:
    """The stage meant by `3`, `03`, `epoll`, `03-epoll` or a path to it, in any case."""
    stages = all_stages() if among is None else among
    word = re.sub(r"[_ ]", "-", Path(typed.strip()).name.lower()).removeprefix("ladder-")
    for stage in stages:
        if word in (stage.name, stage.name[:2], str(stage.number), stage.name[3:]):
            return stage
    partial = [stage for stage in stages if word and f"-{word}-" in f"-{stage.name}-"]
    if len(partial) == 1:
        return partial[0]
    problem = f"{typed!r} fits several stages" if partial else f"there is no stage {typed!r}"
    raise UsageError(f"{problem}; choose from {', '.join(map(str, partial or stages))}")
