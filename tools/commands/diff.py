"""./ladder diff: what changes from one stage to another. The book draws the same comparison."""

import argparse
import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from tools.setup import examples, stages
from tools.setup.errors import UsageError
from tools.setup.paths import ROOT
from tools.setup.terminal import Colours, add_colour_flag

CONTEXT_LINES = 3
SOURCES = (".cpp", ".hpp")
SKETCH = "sketch.cpp"
# The idea first. Other files follow by name, then those that are gone, and last run.cpp.
READING_ORDER = ["sketch", "epoll", "aio", "ring", "connection", "server", "task"]
SMALLER_STEPS = {
    ("01-thread-per-connection", "02-thread-pool"): (
        "This is two steps. To see each alone: ./ladder diff 1 poll, and ./ladder diff poll 2"
    ),
    ("02-thread-pool", "03-epoll"): "To see epoll's change without the pool: ./ladder diff poll 3",
}
AFTER_THE_SKETCH = """\
The sketch above has the whole idea. The files below are the full server, which adds files,
timeouts, limits and shutdown. docs/session.md explains their Session, Step and Service.
"""


@dataclass(frozen=True)
class Side:
    """A stage, a folder of the reader's own, or a server of one file."""

    name: str
    folder: Path
    one_file: Path | None = None  # It stands for whichever file it is compared with.

    def __str__(self) -> str:
        return self.name

    def files(self) -> list[Path]:
        if self.one_file:
            return [self.one_file]
        return [path for path in self.folder.iterdir() if path.is_file()]

    def path(self, file: str) -> Path:
        return self.one_file or self.folder / file

    def label(self, file: str) -> Path:
        path = self.path(file)
        return path.relative_to(ROOT) if path.is_relative_to(ROOT) else path


@dataclass(frozen=True)
class Block:
    """Lines of the old file, counted from 0, and those that stand for them in the new one."""

    same: bool
    old: range
    new: range


@dataclass(frozen=True)
class FileDiff:
    name: str
    old: list[str]
    new: list[str]
    hunks: list[list[Block]]

    @property
    def added(self) -> int:
        return sum(len(block.new) for hunk in self.hunks for block in hunk if not block.same)

    @property
    def removed(self) -> int:
        return sum(len(block.old) for hunk in self.hunks for block in hunk if not block.same)

    @property
    def state(self) -> str:
        if not self.hunks:
            return "same"
        return "new" if not self.old else "gone" if not self.new else "changed"

    def heading(self, hunk: list[Block]) -> str:
        """The first line of the function or class that a hunk begins inside, if any."""
        for line in reversed(self.new[: hunk[0].new.start]):
            if line.startswith(("}", "namespace")):
                break
            if re.match(r"[A-Za-z\[]", line):
                return line
        return ""


def side(typed: str) -> Side:
    """A server by its name, or the folder at a path. A lab's folder stands for its one stage."""
    if example := examples.find(typed):
        return Side(f"the {example.name}", example.source.parent, example.source)
    folder = stages.as_path(typed)
    if folder is None:
        stage = stages.resolve(typed)
        return Side(stage.name, stage.folder)
    if not folder.is_dir():
        raise UsageError(f"{typed} is not a folder; name two folders, and then the file")
    if len(inside := list(folder.glob("stages/[0-9][0-9]-*"))) == 1:
        folder = inside[0]
    if not any(path.suffix in SOURCES for path in folder.iterdir()):
        raise UsageError(f"{typed} has no .cpp or .hpp file; name the folder that holds them")
    return Side(folder.name if folder.parent == ROOT / "stages" else str(folder), folder)


def compare(old: Side, new: Side, only: str | None = None) -> list[FileDiff]:
    """Compares the C++ sources, or the files that `only` names, with or without an extension."""
    paths = old.files() + new.files()
    if old.one_file or new.one_file:
        other = new if old.one_file else old
        paths = other.files()
        only = only or _whole_server(other)
    if only is None:
        chosen = [path for path in paths if path.suffix in SOURCES]
    elif given := stages.as_path(only):
        chosen = [path for path in paths if path.resolve() == given]
    else:
        word = only.strip().lower()
        chosen = [path for path in paths if word in (path.name.lower(), path.stem.lower())]
    if not chosen:
        there = ", ".join(sorted({path.name for path in paths}))
        raise UsageError(f"neither {old} nor {new} has {only!r}; choose from {there}")
    files = [_compare_file(old, new, name) for name in {path.name for path in chosen}]
    return sorted(files, key=_reading_order)


def summary(files: list[FileDiff]) -> str:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    kept = sum(len(file.new) for file in files) - added
    return f"Lines: {added} added, {removed} removed, {kept} the same."


def _whole_server(side: Side) -> str:
    """The file to compare with a server of one file: the sketch, or else the only source."""
    names = sorted(path.name for path in side.files() if path.suffix in SOURCES)
    if SKETCH in names:
        return SKETCH
    if len(names) != 1:
        raise UsageError(f"name the file of {side} to compare; choose from {', '.join(names)}")
    return names[0]


def _reading_order(file: FileDiff) -> tuple[bool, bool, int, str, bool, str]:
    stem = Path(file.name).stem
    rank = READING_ORDER.index(stem) if stem in READING_ORDER else len(READING_ORDER)
    is_header = file.name.endswith(".hpp")
    return stem == "run", file.state == "gone", rank, stem, not is_header, file.name


def _compare_file(old: Side, new: Side, name: str) -> FileDiff:
    before, after = _lines(old.path(name)), _lines(new.path(name))
    matcher = difflib.SequenceMatcher(
        None, _without_names(before), _without_names(after), autojunk=False
    )
    hunks = [
        [Block(tag == "equal", range(a, b), range(c, d)) for tag, a, b, c, d in group]
        for group in matcher.get_grouped_opcodes(CONTEXT_LINES)
    ]
    return FileDiff(name, before, after, hunks)


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []


def _without_names(lines: list[str]) -> list[str]:
    """That each stage has its own name and namespace is no news."""
    names = [re.escape(stage.name) for stage in stages.all_stages()]
    pattern = re.compile("|".join([*names, r"stage\d\d"]))
    return [pattern.sub("\0", line) for line in lines]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="A", help="a stage, first, poll, or a folder of your own")
    parser.add_argument("new", metavar="B", help="another")
    parser.add_argument("file", metavar="FILE", nargs="?", help="such as server.cpp, or server")
    parser.add_argument("--summary", action="store_true", help="print the summary alone")
    add_colour_flag(parser)


def run(args: argparse.Namespace) -> int:
    old, new = side(args.old), side(args.new)
    files = compare(old, new, args.file)
    paint = Colours(args.color)
    for file in files:
        if file.hunks and not args.summary and (file.state != "gone" or args.file):
            print(paint("bold", f"--- {old.label(file.name)}\n+++ {new.label(file.name)}"))
            for hunk in file.hunks:
                _print_hunk(file, hunk, paint)
            print()
            if file.name == SKETCH and len(files) > 1:
                print(paint("bold", AFTER_THE_SKETCH))
    print(paint("bold", f"From {old} to {new}"))
    for file in files:
        added, removed = f"+{file.added}", f"-{file.removed}"
        counts = f"{paint('green', added.rjust(5))} {paint('red', removed.rjust(5))}"
        print(f"  {file.name:24}{counts}  {file.state}")
    print(summary(files))
    if advice := SMALLER_STEPS.get((old.name, new.name)):
        print(advice)
    return 0


def _print_hunk(file: FileDiff, hunk: list[Block], paint: Colours) -> None:
    def span(first: range, last: range) -> str:
        count = last.stop - first.start
        return f"{first.start + bool(count)},{count}"

    place = f"@@ -{span(hunk[0].old, hunk[-1].old)} +{span(hunk[0].new, hunk[-1].new)} @@"
    print(f"{paint('cyan', place)} {file.heading(hunk)}".rstrip())
    for block in hunk:
        for index in () if block.same else block.old:
            print(paint("red", f"-{file.old[index]}"))
        for index in block.new:
            print(f" {file.new[index]}" if block.same else paint("green", f"+{file.new[index]}"))
