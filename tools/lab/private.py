"""--labs DIR: lays a teacher's files over a copy of this checkout, and runs the command there."""

import hashlib
import os
import sys
from pathlib import Path

from tools.lab import project
from tools.setup.errors import UsageError
from tools.setup.lock import locked
from tools.setup.paths import BUILD, ROOT

FOLDERS = ("common", "docs", "stages", "tests", "tools")
MARKER = ".private"  # In the copy.
MAX_FILES = 1000


def enter(folder: Path) -> None:
    """Returns only in the copy, which is built once and then kept up to date."""
    if not (ROOT / MARKER).exists():
        top = copy_with(folder)
        environment = {**os.environ, "LADDER_BUILD": str(top / "build")}
        os.execvpe("sh", ["sh", str(top / "ladder"), *sys.argv[1:]], environment)


def copy_with(folder: Path) -> Path:
    private = _files(folder)
    if not 0 < len(private) <= MAX_FILES:
        raise UsageError(
            f"{folder} must have from 1 to {MAX_FILES:,} files, laid out as in this repository: "
            "in tools/lab/labs, tests/bugs, tests/unit and so on"
        )
    top = BUILD / "private" / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]
    ours = {Path(path.name): path for path in ROOT.iterdir() if path.is_file()} | _files(ROOT)
    with locked(top.parent / "lock"):
        for name, source in (ours | private).items():
            content, copy = source.read_bytes(), top / name
            content = content.replace(b"\r\n", b"\n") if name in private else content
            # One that is the same keeps its time, and is not compiled again.
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                copy.chmod(source.stat().st_mode | 0o600)
        for name in _files(top).keys() - ours.keys() - private.keys():
            (top / name).unlink()
        (top / project.COMMIT_FILE).write_text(project.commit())
        (top / MARKER).touch()
    return top


def _files(top: Path) -> dict[Path, Path]:
    paths = (path for name in FOLDERS for path in (top / name).rglob("*") if path.is_file())
    return {path.relative_to(top): path for path in paths if "__pycache__" not in path.parts}
