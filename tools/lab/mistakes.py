"""Reads a lab's plausible wrong solutions, from tests/mistakes/. teaching.md gives the format."""

import configparser
import re
from dataclasses import dataclass

from tools.lab.catalog import Lab
from tools.lab.starter import Files, as_checked_out
from tools.levels.case import PROXY, SERVER
from tools.rig.building import BUILD_SCRIPT
from tools.rig.naming import RUN_SCRIPT
from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

FOLDER = ROOT / "tests" / "mistakes"
SERVERS = ROOT / "tests" / "levels"
SOLUTIONS = {SERVER: "server.py", PROXY: "proxy.py"}
C_HEADER = "session.h"


@dataclass(frozen=True)
class Mistake:
    title: str
    checkpoint: int  # The one that must fail.
    says: str  # A regular expression for its failure, so that no other can pass for it.
    files: Files
    case: str = ""  # In a lab with levels, the one that must fail.


def solution(lab: Lab) -> Files:
    return own_solution(SOLUTIONS[lab.levels]) if lab.is_own else as_checked_out(lab)


def own_solution(server: str) -> Files:
    """A folder to hand in, from one of the servers in tests/levels/."""
    files = {server: (SERVERS / server).read_bytes()}
    if server.endswith(".py"):
        return files | {RUN_SCRIPT: f'exec python3 "$(dirname "$0")/{server}" "$@"\n'.encode()}
    libraries = " -luring" if b"<liburing.h>" in files[server] else ""
    return files | {
        C_HEADER: (SERVERS / C_HEADER).read_bytes(),
        BUILD_SCRIPT: f"cc -O1 -fstack-protector-strong {server} -o server{libraries}\n".encode(),
        RUN_SCRIPT: b'exec "$(dirname "$0")/server" "$@"\n',
    }


def of(lab: Lab) -> list[Mistake]:
    path, sections = FOLDER / f"{lab.name}.ini", configparser.ConfigParser(interpolation=None)
    try:
        sections.read(path, "utf-8")
        return [_mistake(lab, title, keys) for title, keys in list(sections.items())[1:]]
    except (configparser.Error, KeyError, ValueError) as error:
        raise LadderError(f"{path} does not describe mistakes: {error!r}") from None


def _mistake(lab: Lab, title: str, keys: configparser.SectionProxy) -> Mistake:
    if not lab.is_own:
        return Mistake(title, int(keys["checkpoint"]), keys["says"], _edited(solution(lab), keys))
    case, server = keys["case"], keys["file"].replace(C_HEADER, "server.c")
    files = _edited(own_solution(server), keys)
    return Mistake(title, int(case.partition(".")[0]), keys["says"], files, case)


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
