"""Finds the lines of a C++ symbol, with Doxygen: for the book's excerpts and the labs' starters."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

COMMENT_OR_LITERAL = r"""//.*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'"""


@dataclass(frozen=True, order=True)
class Symbol:
    file: Path
    first: int  # Lines count from 1.
    last: int | None  # Doxygen gives none for a declaration.
    name: str  # In full, such as "stage03::Server::run".
    parameters: str


def extent(symbol: Symbol, lines: list[str]) -> range:
    """Doxygen's lines, with the comment, template line and return type that come before them."""
    code = [re.sub(COMMENT_OR_LITERAL, "", line).strip() for line in lines]
    start = symbol.first - 1
    while start > 0 and lines[start - 1].strip():
        if code[start - 1].endswith((";", "{", "}", ":")) or code[start - 1].startswith("#"):
            break
        start -= 1
    # Doxygen gives no end for a declaration, and takes a brace in an initialiser for the body's.
    depth = 0
    for index in range(start, len(lines)):
        depth += code[index].count("{") - code[index].count("}")
        ends = depth == 0 and code[index].endswith((";", "}"))
        if ends and index + 1 >= (symbol.last or symbol.first):
            return range(start, index + 1)
    raise LadderError(f"cannot find the end of {symbol.name}")


def find(source: Path, typed: str) -> list[Symbol]:
    """Every overload of the name, or those whose parameters hold the text in brackets."""
    name, _, wanted = typed.removesuffix(")").rpartition("(") if "(" in typed else (typed, "", "")
    symbols = symbols_in(source)
    found = [s for s in symbols if f"::{s.name}".endswith(f"::{name}") and wanted in s.parameters]
    # "Server" is the class, and not its constructor.
    found = [s for s in found if not s.name.endswith(f"{name}::{name}")]
    names = sorted({symbol.name for symbol in found})
    if len(names) > 1:
        raise LadderError(f"{typed} could be {' or '.join(names)}")
    if not found:
        there = dict.fromkeys("::".join(symbol.name.split("::")[-2:]) for symbol in symbols)
        raise LadderError(f"the file has no {typed}; it has {', '.join(there)}")
    return found


def symbols_in(file: Path) -> list[Symbol]:
    # One folder at a time: Doxygen would merge the stages' main() and anonymous namespaces.
    sources = tuple((path, path.stat().st_mtime_ns) for path in file.parent.glob("*.[ch]pp"))
    return [symbol for symbol in _symbols(sources) if symbol.file == file]


@lru_cache(maxsize=64)
def _symbols(sources: tuple[tuple[Path, int], ...]) -> list[Symbol]:
    everything = ["ALL", "PRIVATE", "STATIC", "ANON_NSPACES", "LOCAL_CLASSES"]
    with tempfile.TemporaryDirectory() as scratch:
        run_doxygen(
            "INPUT = " + " ".join(f'"{path}"' for path, _ in sources) + "\n"
            f'OUTPUT_DIRECTORY = "{scratch}"\n'
            "GENERATE_XML = YES\nXML_PROGRAMLISTING = NO\nGENERATE_HTML = NO\n"
            "GENERATE_LATEX = NO\nHAVE_DOT = NO\nENABLE_PREPROCESSING = NO\n"
            # Or Doxygen may not see that f(ladder::Fd) in a header is f(Fd) in the source.
            'INPUT_FILTER = "sed /namespace/!s/ladder:://g"\n'
            + "".join(f"EXTRACT_{what} = YES\n" for what in everything)
        )
        found = {symbol for path in Path(scratch).glob("xml/*.xml") for symbol in _read(path)}
    return sorted(found, key=lambda symbol: (symbol.first, symbol.last or 0, symbol.name))


def _read(path: Path) -> Iterator[Symbol]:
    for compound in ElementTree.parse(path).iter("compounddef"):
        scope = "" if compound.get("kind") == "file" else compound.findtext("compoundname", "")
        if compound.get("kind") in ("class", "struct", "union", "concept"):
            yield from _places(compound, scope)
        for member in compound.iter("memberdef"):
            if member.get("kind") != "friend":
                name = member.findtext("qualifiedname") or f"{scope}::{member.findtext('name')}"
                yield from _places(member, name)


def _places(element: ElementTree.Element, name: str) -> Iterator[Symbol]:
    """The definition, and the declaration if it is in another file."""
    location = element.find("location")
    at = {} if location is None else location.attrib
    name = re.sub(r"anonymous_namespace\{.*?\}::", "", name).removeprefix("::")
    parameters = element.findtext("argsstring", "")
    if "bodyfile" in at:
        last = int(at["bodyend"]) if int(at["bodyend"]) > 0 else None
        yield Symbol(ROOT / at["bodyfile"], int(at["bodystart"]), last, name, parameters)
    declared, line = at.get("declfile", at.get("file")), at.get("declline", at.get("line"))
    if declared and line and declared != at.get("bodyfile"):
        yield Symbol(ROOT / declared, int(line), None, name, parameters)


def run_doxygen(settings: str) -> None:
    result = subprocess.run(
        ["doxygen", "-"], input=f"QUIET = YES\n{settings}", cwd=ROOT, capture_output=True, text=True
    )
    if result.returncode != 0:
        raise LadderError(f"Doxygen failed: {result.stderr.strip()}")
