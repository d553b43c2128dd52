"""Makes a student's files from the real ones: empties functions, or plants a bug."""

import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

from tools import packages
from tools.book import excerpts
from tools.errors import LadderError
from tools.lab.catalog import Lab, Task
from tools.paths import ROOT

# The contents of files, by their paths from the top of a project.
Files = dict[str, bytes]

NOT_WRITTEN = "common/lab/not_written.hpp"
# In the grader of an exported lab, the checkout's own files are already the starter's.
IS_EXPORT = (ROOT / NOT_WRITTEN).exists()
WIDTH = 100


def as_checked_out(lab: Lab) -> Files:
    return {name: (ROOT / name).read_bytes() for name in lab.files}


def starter(lab: Lab, solved: int = 0) -> Files:
    """The student's files, as they would be with the first `solved` checkpoints done."""
    files = as_checked_out(lab)
    if IS_EXPORT:
        return files
    if lab.bug:
        return files if solved else _patched(files, lab.bug.diff, lab.name)
    packages.ensure(["doxygen"])
    tasks = [(point.number, task) for point in lab.checkpoints[solved:] for task in point.tasks]
    for name in {task.file for _, task in tasks}:
        files[name] = _emptied(name, [pair for pair in tasks if pair[1].file == name]).encode()
    return files


def body_of(task: Task) -> slice:
    """Where the function's body is in its file's text, without the braces."""
    source = ROOT / task.file
    text = source.read_text("utf-8")
    lines = text.splitlines(keepends=True)
    try:
        (symbol,) = excerpts._find(source, task.symbol)
    except (LadderError, ValueError) as error:
        raise LadderError(f"{task.file} needs exactly one {task.symbol}: {error}") from None
    end = len("".join(lines[: excerpts.extent(symbol, lines).stop]))
    # Backwards, because a constructor's initialisers may have braces too.
    code = re.sub(excerpts.COMMENT_OR_LITERAL, lambda found: " " * len(found[0]), text[:end])
    start = end = code.rindex("}")
    depth = 1
    while depth > 0:
        start -= 1
        depth += {"}": 1, "{": -1}.get(code[start], 0)
    return slice(start + 1, end)


def _emptied(name: str, tasks: list[tuple[int, Task]]) -> str:
    text = (ROOT / name).read_text("utf-8")
    bodies = [(body_of(task), number, task) for number, task in tasks]
    for body, number, task in sorted(bodies, key=lambda found: -found[0].start):
        last_line = text[text.rindex("\n", 0, body.stop) + 1 : body.stop]
        indent = " " * (len(last_line) - len(last_line.lstrip()))
        comment = _wrapped(f"TODO, checkpoint {number}: {task.text}", WIDTH - len(indent) - 5)
        lines = [f"// {line}".rstrip() for line in comment] + [f'not_written("{task.name}");']
        stub = "".join(f"\n{indent}  {line}" for line in lines) + f"\n{indent}"
        text = text[: body.start] + stub + text[body.stop :]
    # Last, so that the warnings that it turns off are only this file's.
    at = list(re.finditer(r"^#include .*\n", text, re.MULTILINE))[-1].end()
    return f'{text[:at]}\n#include "{NOT_WRITTEN.removeprefix("common/")}"\n{text[at:]}'


def _wrapped(text: str, width: int) -> list[str]:
    """Fills each paragraph, and each item of a list."""
    lines: list[str] = []
    for paragraph in text.split("\n\n"):
        for item in re.split(r"\n(?=- )", paragraph):
            hang = "  " if item.startswith("- ") else ""
            lines += textwrap.wrap(item, width, subsequent_indent=hang, break_on_hyphens=False)
        lines.append("")
    return lines[:-1]


def _patched(files: Files, diff: str, name: str) -> Files:
    packages.ensure(["patch"])
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), files)
        command = ["patch", "--strip=1", "--batch", "--forward", "--fuzz=0"]
        result = subprocess.run(command, input=diff, cwd=scratch, capture_output=True, text=True)
        if result.returncode != 0:
            said = " ".join((result.stdout + result.stderr).split())
            raise LadderError(f"tests/bugs/{name}.patch no longer fits the source: {said}")
        return {file: (Path(scratch) / file).read_bytes() for file in files}


def write(folder: Path, files: Files) -> None:
    """Makes new files. It never replaces one."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("xb") as file:
            file.write(content)
