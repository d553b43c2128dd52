"""Picks out of a submission the source that the student can be said to have written."""

import re
from pathlib import PurePosixPath

from tools.lab.starter import Files

MAX_BYTES = 256 << 10  # Of one submission. Pygments reads some hundred KiB a second.
# Pygments's names for them.
LANGUAGES = {
    **dict.fromkeys((".c", ".h", ".cpp", ".cc", ".cxx", ".hpp", ".hh"), "cpp"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), "typescript"),
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".kt": "kotlin",
    ".cs": "csharp",
    ".rb": "ruby",
    ".zig": "zig",
    ".hs": "haskell",
    ".ml": "ocaml",
    ".sh": "bash",
}
OTHERS_FOLDERS = re.compile(r"\.?venv|vendor|node_modules|site-packages|third[-_]?party|deps")


def language(name: str) -> str:
    return LANGUAGES.get(PurePosixPath(name).suffix.lower(), "")


def texts(files: Files) -> dict[str, str]:
    """The smallest first, so that a library in one large file does not use up the limit."""
    found, room = {}, MAX_BYTES
    for name in sorted(files, key=lambda name: (len(files[name]), name)):
        is_others = any(map(OTHERS_FOLDERS.fullmatch, PurePosixPath(name).parts[:-1]))
        if language(name) and not is_others and room > 0:
            found[name] = files[name][:room].decode("utf-8-sig", errors="replace")
            room -= len(files[name])
    return found
