"""Reads the descriptions of the labs, in labs/, and of the bug hunts, in tests/bugs/.

docs/labs/teaching.md gives their format.
"""

import configparser
import difflib
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tools.levels.case import PROXY, SERVER
from tools.rig.naming import RUN_SCRIPT
from tools.setup.errors import LadderError, UsageError
from tools.setup.paths import ROOT
from tools.setup.stages import Stage

LABS = ROOT / "tools" / "lab" / "labs"
BUGS = ROOT / "tests" / "bugs"
EXTRA = ".extra.ini"  # Ends the name of a file that adds a teacher's own tests to a lab.
DIFF_START = "\n--- a/"
SKETCH = "sketch.cpp"  # A stage's sketch has much of its lab's solution, so no folder gets it.
LEVELS = {"levels": SERVER, "proxy-levels": PROXY}  # By suite, the lab whose levels it runs.
# What every stage is linked with.
SERVER_PARTS = tuple(f"common/{name}" for name in ("net", "sync", "http", "broker", "tls", "app"))
# A hunt's second checkpoint, so that the symptom cannot be cured by taking something out.
STILL_WORKS = """
http Mechanism.UsesItsOwnAndNoOther Mechanism.OnlyTheThreadModel* HttpFiles.EverySizeArrivesWhole
http HttpConnections.ASlowReaderGetsEveryByte HttpConnections.StalledClients*
broker BrokerRequests.NoWakeUpIsLost BrokerFrames.EveryLengthBoundaryIsCrossed
"""


@dataclass(frozen=True)
class Tests:
    """One line of a checkpoint's tests."""

    # "http" or "broker" for the conformance suite, one of LEVELS, or a program such as "unit-http".
    suite: str
    patterns: tuple[str, ...]  # GoogleTest's names, in which * stands for anything.
    flags: tuple[str, ...]  # For the server.
    sanitizer: str  # "asan" or "tsan".
    target: str  # The program that has the student's code.

    @property
    def is_unit(self) -> bool:
        return self.suite.startswith("unit-")


@dataclass(frozen=True)
class Task:
    file: str
    symbol: str  # As in the book's excerpts: "submit_send(iovec)" is one overload.
    text: str

    @property
    def name(self) -> str:
        return self.symbol.partition("(")[0]


@dataclass(frozen=True)
class Checkpoint:
    number: int
    title: str
    tests: tuple[Tests, ...]
    read: str
    tasks: tuple[Task, ...] = ()


@dataclass(frozen=True)
class Bug:
    symptom: str
    hints: tuple[str, ...]
    cause: str
    fails_with: str  # A regular expression for the failure, so that no other can pass for it.
    diff: str
    after: str  # A lab to do first, if it is not that of the stage.


@dataclass(frozen=True)
class Lab:
    name: str
    source: Path
    order: int
    title: str
    sanitizer: str  # "asan" or "tsan".
    stage: Stage | None
    mechanism: str  # As the conformance suite names it.
    parts: tuple[str, ...]  # The folders and pages that the student gets.
    files: tuple[str, ...]  # What the student may change, which is all that the grader takes.
    test_files: tuple[str, ...]  # What its unit tests take from other folders than their own.
    checkpoints: tuple[Checkpoint, ...]
    bug: Bug | None

    @property
    def is_own(self) -> bool:
        """Whether the student writes the whole program, and gets none of our code."""
        return not self.parts

    @property
    def levels(self) -> str:
        """The lab whose levels test it, which may be itself. Empty for a C++ lab."""
        return LEVELS.get(self.checkpoints[0].tests[0].suite, "")


@cache
def all_labs() -> list[Lab]:
    """The build labs in the order of a course, then the bug hunts."""
    paths = (*LABS.glob("*.ini"), *BUGS.glob("*.patch"))
    labs = [load(path) for path in paths if not path.name.endswith(EXTRA)]
    for path in LABS.glob(f"*{EXTRA}"):
        if path.name.removesuffix(EXTRA) not in {lab.name for lab in labs}:
            raise LadderError(f"{path.name} adds tests to a lab that does not exist")
    return sorted(labs, key=lambda lab: (lab.bug is not None, lab.order, lab.name))


def labs_after(lab: Lab) -> list[Lab]:
    """Those that a course has later. A hunt comes after the lab of its stage."""
    labs = [each for each in all_labs() if not each.bug]
    if lab.bug and lab.bug.after:
        lab = find(lab.bug.after)
    own = [each.order for each in labs if each.stage == lab.stage] if lab.bug else [lab.order]
    return [each for each in labs if each.order > min(own, default=0)]


def find(typed: str) -> Lab:
    word = re.sub(r"[_ ]", "-", typed.strip().lower())
    labs = {lab.name: lab for lab in all_labs()}
    if word in labs:
        return labs[word]
    close = difflib.get_close_matches(word, labs, n=1)
    advice = f"try {close[0]}" if close else "see ./ladder lab list"
    raise UsageError(f"there is no lab {typed!r}; {advice}")


def load(path: Path) -> Lab:
    description, start, diff = path.read_text("utf-8").partition(DIFF_START)
    sections = configparser.ConfigParser(interpolation=None)
    try:
        sections.read_string(description, str(path))
        return _with_extra_tests(_lab(path, sections, start + diff), sections)
    except (configparser.Error, LookupError, ValueError) as error:
        raise LadderError(f"{path} is not a lab's description: {error!r}") from None


def _lab(path: Path, sections: configparser.ConfigParser, diff: str) -> Lab:
    is_hunt = sections.has_section("hunt")
    about = sections["hunt" if is_hunt else "lab"]
    stage = Stage(about["stage"]) if "stage" in about else None
    mechanism = about["mechanism"] if stage else ""
    parts = tuple(about.get("parts", "").split())
    if stage:
        parts += (*SERVER_PARTS, f"stages/{stage}")
        parts += ("common/uring",) if mechanism == "io-uring" else ()
    files = _all_matching(about["files"]) if parts else (RUN_SCRIPT,)
    return Lab(
        name=path.stem,
        source=path,
        order=stage.number if stage and is_hunt else int(about["order"]),
        title=about["title"],
        sanitizer=about["sanitizer"] if parts else "",
        stage=stage,
        mechanism=mechanism,
        parts=parts,
        files=files,
        test_files=_all_matching(about.get("test_files", "")),
        checkpoints=_hunt(about) if is_hunt else _checkpoints(sections, files),
        bug=_bug(about, diff) if is_hunt else None,
    )


def _with_extra_tests(lab: Lab, sections: configparser.ConfigParser) -> Lab:
    extra = configparser.ConfigParser(interpolation=None)
    if not extra.read(LABS / f"{lab.name}{EXTRA}", "utf-8-sig"):
        return lab
    about = sections["hunt" if lab.bug else "lab"]
    points = {str(point.number): point for point in lab.checkpoints}
    for number, lines in extra["tests"].items():
        points[number] = replace(points[number], tests=points[number].tests + _tests(lines, about))
    return replace(lab, checkpoints=tuple(points.values()))


def _all_matching(patterns: str) -> tuple[str, ...]:
    return tuple(name for pattern in patterns.split() for name in _matching(pattern))


def _matching(pattern: str) -> list[str]:
    paths = (path for path in ROOT.glob(pattern) if path.name != SKETCH)
    names = sorted(str(path.relative_to(ROOT)) for path in paths)
    if not names:
        raise ValueError(f"no file matches {pattern}")
    return names


def _checkpoints(
    sections: configparser.ConfigParser, files: tuple[str, ...]
) -> tuple[Checkpoint, ...]:
    """A section [checkpoint TITLE] is followed by a section [FILE SYMBOL] for each of its tasks."""
    about = sections["lab"]
    groups: list[tuple[str, configparser.SectionProxy, list[Task]]] = []
    for heading in sections.sections()[1:]:
        first, _, rest = heading.partition(" ")
        if first == "checkpoint":
            groups.append((rest, sections[heading], []))
        else:
            (file,) = (name for name in files if name.endswith(f"/{first}"))
            groups[-1][2].append(Task(file, rest, sections[heading]["task"].strip()))
    return tuple(
        Checkpoint(number, title, _tests(keys["tests"], about), _line(keys["read"]), tuple(tasks))
        for number, (title, keys, tasks) in enumerate(groups, 1)
    )


def _hunt(about: configparser.SectionProxy) -> tuple[Checkpoint, ...]:
    return (
        Checkpoint(1, "The symptom is gone", _tests(about["tests"], about), "README.md's hints"),
        Checkpoint(2, "Nothing else broke", _tests(STILL_WORKS, about), "your own changes"),
    )


def _bug(about: configparser.SectionProxy, diff: str) -> Bug:
    hints = tuple(_line(hint) for hint in about["hints"].strip().split("\n\n"))
    cause = _line(about.get("cause", ""))
    return Bug(
        _line(about["symptom"]),
        hints,
        cause,
        about.get("fails_with", ""),
        diff,
        about.get("after", ""),
    )


def _tests(lines: str, about: configparser.SectionProxy) -> tuple[Tests, ...]:
    found = []
    for line in lines.strip().splitlines():
        names, dashes, flags = line.partition(" --")
        sanitizer = "tsan" if names.startswith("tsan ") else about.get("sanitizer", "")
        suite, *patterns = names.removeprefix("tsan ").split()
        target = Stage(about["stage"]).target if suite in ("http", "broker") else suite
        all_flags = _merged(about.get("flags", ""), f"{dashes}{flags}")
        found.append(Tests(suite, tuple(patterns), tuple(all_flags), sanitizer, target))
    return tuple(found)


def _merged(usual: str, own: str) -> list[str]:
    """A server refuses a flag that is given twice, so a test's own replaces the lab's."""
    replaced = set(own.split())
    kept = [each for each in re.split(r"\s(?=--)", usual) if not replaced & set(each.split()[:1])]
    return " ".join([*kept, own]).split()


def _line(text: str) -> str:
    return " ".join(text.split())
