"""Makes a student's files from the real ones: empties functions, or plants a bug."""

import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

from tools.lab.catalog import Lab, Task, labs_after
from tools.levels.case import PROXY
from tools.rig import symbols
from tools.setup import packages
from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

# The contents of files, by their paths from the top of a project.
Files = dict[str, bytes]

GIVEN = ROOT / "tools" / "lab" / "files"
NOT_WRITTEN = "common/lab/not_written.hpp"
# In a folder's own grader, the checkout's own files are already the starter's.
IS_EXPORT = (ROOT / NOT_WRITTEN).exists()
WIDTH = 100
FOR_A_PROXY = {
    "in the folder to serve, with the port as its argument": "with its port and its upstreams",
    "server": "proxy",
    "Server": "Proxy",
}


def as_checked_out(lab: Lab) -> Files:
    return {name: (ROOT / name).read_bytes() for name in lab.files}


def starter(lab: Lab, solved: int = 0) -> Files:
    """The student's files, as they would be with the first `solved` checkpoints done."""
    if lab.is_own:
        return {name: _script(lab, name) for name in ("run.sh", "build.sh")}
    files = as_checked_out(lab)
    if IS_EXPORT:
        return files
    if lab.bug:
        return files if solved else _patched(files, lab.bug.diff, lab.name)
    points = lab.checkpoints[solved:]
    notes = {
        t: f"TODO, checkpoint {point.number}: {t.text}" for point in points for t in point.tasks
    }
    return files | _emptied_files(notes)


def _script(lab: Lab, name: str) -> bytes:
    text = (GIVEN / name).read_text("utf-8")
    if lab.levels == PROXY:
        for old, new in FOR_A_PROXY.items():
            text = text.replace(old, new)
    return text.encode()


def without_later_solutions(lab: Lab, files: Files) -> Files:
    """Every server is linked with common/, parts of which are the tasks of later labs."""
    if IS_EXPORT:
        return files
    notes = {
        task: f"You write this in the lab {later.name}. Nothing here needs it."
        for later in labs_after(lab)
        for point in later.checkpoints
        for task in point.tasks
        if task.file in files and task.file not in lab.files
    }
    return files | _emptied_files(notes)


def body_of(task: Task) -> slice:
    """Where the function's body is in its file's text, without the braces."""
    source = ROOT / task.file
    text = source.read_text("utf-8")
    lines = text.splitlines(keepends=True)
    try:
        (symbol,) = symbols.find(source, task.symbol)
    except (LadderError, ValueError) as error:
        raise LadderError(f"{task.file} needs exactly one {task.symbol}: {error}") from None
    end = len("".join(lines[: symbols.extent(symbol, lines).stop]))
    # Backwards, because a constructor's initialisers may have braces too.
    code = re.sub(symbols.COMMENT_OR_LITERAL, lambda found: " " * len(found[0]), text[:end])
    start = end = code.rindex("}")
    depth = 1
    while depth > 0:
        start -= 1
        depth += {"}": 1, "{": -1}.get(code[start], 0)
    return slice(start + 1, end)


def _emptied_files(notes: dict[Task, str]) -> Files:
    packages.ensure(["doxygen"] if notes else [])
    return {name: _emptied(name, notes).encode() for name in {task.file for task in notes}}


def _emptied(name: str, notes: dict[Task, str]) -> str:
    text = (ROOT / name).read_text("utf-8")
    bodies = [(body_of(task), task) for task in notes if task.file == name]
    for body, task in sorted(bodies, key=lambda found: -found[0].start):
        last_line = text[text.rindex("\n", 0, body.stop) + 1 : body.stop]
        indent = " " * (len(last_line) - len(last_line.lstrip()))
        comment = _wrapped(notes[task], WIDTH - len(indent) - 5)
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
        if name.endswith(".sh") or content.startswith((b"#!", b"\x7fELF")):
            (folder / name).chmod(0o755)
