"""Directives that show real code and real output."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

from tools.book.expand import TOP, Block, Text
from tools.rig import symbols
from tools.setup import build, stages
from tools.setup.errors import LadderError
from tools.setup.paths import BUILD, ROOT

LANGUAGES = {".cpp": "cpp", ".hpp": "cpp", ".py": "python", ".sh": "sh", ".json": "json"}
DEMOS = "docs/examples/demos"


def excerpt(path: str, symbol: str, *more: str, mark: str = "") -> Block:
    """Symbols from one file, each with the comment above it."""
    source = existing(path)
    if LANGUAGES.get(source.suffix) != "cpp":
        raise LadderError("only C++ has excerpts; show the whole file")
    lines = source.read_text("utf-8").splitlines()
    spans = [
        symbols.extent(found, lines)
        for name in (symbol, *more)
        for found in symbols.find(source, name)
    ]
    pieces = [textwrap.dedent("\n".join(lines[span.start : span.stop])) for span in spans]
    # sources.py moves these from the title into its link.
    ranges = ",".join(f"L{span.start + 1}-L{span.stop}" for span in spans)
    return _fenced("\n\n".join(pieces), "cpp", f"{path}#{ranges}", _link(path), mark)


def whole_file(path: str, *, mark: str = "") -> Block:
    return _fenced(existing(path).read_text("utf-8"), language_of(path), path, _link(path), mark)


def language_of(path: str) -> str:
    return "cmake" if path.endswith("CMakeLists.txt") else LANGUAGES.get(Path(path).suffix, "text")


def whole_sketch(stage: str) -> Block:
    path = f"stages/{stages.resolve(stage).name}/sketch.cpp"
    fold = '<details class="example"><summary>The whole sketch</summary>'
    return Block(
        f"{fold}\n\n{whole_file(path)}\n\n</details>", f"The whole sketch is {_link(path)}."
    )


def demonstration(name: str, *shown: str) -> Block:
    """Its code, the command that runs it, and the output that its test expects."""
    path = f"{DEMOS}/{name}.cpp"
    code = excerpt(path, *shown, "main")
    output = existing(f"{DEMOS}/{name}.txt").read_text("utf-8")
    rest = (
        f"\n\n```sh\ng++ -std=c++20 {path} -o /tmp/demo && /tmp/demo\n```\n\n```text\n{output}```"
    )
    return Block(code + rest, code.plain + rest)


def checked_path(path: str) -> Text:
    if not (ROOT / path).is_dir():
        existing(path)
    return Text(f"`{path}`", _link(path))


def program_help(program: str, *words: str) -> Block:
    """What a program prints for --help."""
    if program in ("ladder", "./ladder"):
        typed, path = "./ladder", ROOT / "ladder"
    else:
        path = BUILD / "bin" / program
        typed = program
        stage = [stage for stage in stages.all_stages() if stage.target == program]
        build.configure(stage)
        if stage and (reason := build.left_out(stage[0].name)):
            raise LadderError(f"{program} cannot be built: {reason}")
        build.build([program])
        if not path.exists():
            raise LadderError(f"{program} is not one of the programs in build/bin")
    result = subprocess.run(
        [typed, *words, "--help"],
        executable=path,
        env={**os.environ, "COLUMNS": "100", "NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        # A default may be the number of CPUs, and the book must be the same on every machine.
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    if result.returncode != 0 or not result.stdout:
        raise LadderError(f"--help failed: {result.stderr.strip()}")
    command = " ".join([typed, *words, "--help"])
    return _fenced(result.stdout, "text", command, f"`{command}`")


def existing(path: str, folder: Path | None = None) -> Path:
    """A file of the repository."""
    top = folder or ROOT
    file = (top / path).resolve()
    if not file.is_relative_to(top) or not file.is_file():
        raise LadderError(f"there is no file {path} in {top.name}/")
    return file


def _link(path: str) -> str:
    return f"[`{path}`]({TOP}{path})"


def _fenced(text: str, language: str, title: str, plain_title: str, mark: str = "") -> Block:
    lines = text.rstrip().splitlines()
    marked: list[int] = []
    for wanted in filter(None, mark.split("|")):
        if not (numbers := [n for n, line in enumerate(lines, 1) if wanted in line]):
            raise LadderError(f"no line has {wanted!r} to mark")
        marked += numbers
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    options = f' hl_lines="{" ".join(map(str, sorted(marked)))}"' if marked else ""
    return Block(
        "\n".join([f'{fence}{language} title="{title}"{options}', *lines, fence]),
        "\n".join([plain_title, "", fence + language, *lines, fence]),
    )
