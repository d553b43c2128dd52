"""Reads a lab's plausible wrong solutions, from tests/mistakes/. teaching.md gives the format."""

import configparser
import re
from dataclasses import dataclass

from tools.lab.catalog import Lab
from tools.lab.starter import Files, as_checked_out
from tools.rig.naming import RUN_SCRIPT
from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

FOLDER = ROOT / "tests" / "mistakes"
OWN_SOLUTION = ROOT / "tests" / "levels" / "server.py"


@dataclass(frozen=True)
class Mistake:
    title: str
    checkpoint: int  # The one that must fail.
    says: str  # A regular expression for its failure, so that no other can pass for it.
    files: Files


def solution(lab: Lab) -> Files:
    if not lab.is_own:
        return as_checked_out(lab)
    script = b'exec python3 "$(dirname "$0")/server.py" "$@"\n'
    return {RUN_SCRIPT: script, "server.py": OWN_SOLUTION.read_bytes()}


def of(lab: Lab) -> list[Mistake]:
    path, sections = FOLDER / f"{lab.name}.ini", configparser.ConfigParser(interpolation=None)
    try:
        sections.read(path, "utf-8")
        return [
            Mistake(title, int(keys["checkpoint"]), keys["says"], _edited(solution(lab), keys))
            for title, keys in list(sections.items())[1:]
        ]
    except (configparser.Error, KeyError, ValueError) as error:
        raise LadderError(f"{path} does not describe mistakes: {error!r}") from None


def _edited(files: Files, keys: configparser.SectionProxy) -> Files:
    """Each edit is a paragraph, RIGHT => WRONG. How RIGHT is spaced and wrapped does not matter."""
    (name,) = (name for name in files if f"/{name}".endswith(f"/{keys['file']}"))
    text = files[name].decode()
    for edit in keys["edits"].strip().split("\n\n"):
        right, _, wrong = edit.partition("=>")
        found = list(re.finditer(r"\s+".join(map(re.escape, right.split())), text))
        if len(found) != 1:
            raise ValueError(f"{name} has {right.strip()} {len(found)} times")
        text = text[: found[0].start()] + " ".join(wrong.split()) + text[found[0].end() :]
    return files | {name: text.encode()}
