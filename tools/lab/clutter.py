"""Tells a student's own files from what tools leave behind, and from other people's libraries.

A name alone seldom says which: `target` is Cargo's output in one folder, and a Java package in
another. So these functions also ask what lies in a folder and beside it.
"""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

Exists = Callable[[PurePosixPath], bool]

LIBRARIES = ("vendor", "node_modules", "site-packages")
VENV_FILE = "pyvenv.cfg"
ALWAYS = ("__macosx", "__pycache__", "cmakefiles")
SETTINGS_FOLDERS = (".cargo", ".mvn")  # Other folders whose names start with a dot are clutter.
# A folder of this name is clutter if one of these files lies beside it.
BESIDE = {
    "build": ("lab.json", "run.sh", "build.sh", "CMakeLists.txt", "build.gradle"),
    "grader": ("lab.json", "check"),
    "target": ("Cargo.toml", "pom.xml"),
    **dict.fromkeys(("bin", "include", "lib64", "scripts", "share"), (VENV_FILE,)),
}
INSIDE = ("CACHEDIR.TAG", "tools/lab/grader.py")  # One of these makes any folder clutter.


def library_of(path: PurePosixPath) -> PurePosixPath | None:
    """The outermost folder of libraries that has this path in it."""
    return next((each for each in reversed(path.parents) if each.name in LIBRARIES), None)


def is_clutter_folder(folder: PurePosixPath, exists: Exists) -> bool:
    name = folder.name.lower()
    if library_of(folder):
        # Without this, `python3 -m venv` would take pip for installed, and make no bin/pip.
        is_pip = folder.parent.name == "site-packages" and re.fullmatch(r"pip(-\d.*)?", name)
        return name == "__pycache__" or bool(is_pip)
    if exists(folder / VENV_FILE):
        return False
    return (
        name in ALWAYS
        or (name.startswith(".") and name not in SETTINGS_FOLDERS)
        or any(exists(folder.parent / each) for each in BESIDE.get(name, ()))
        or any(exists(folder / each) for each in INSIDE)
    )


def is_clutter_file(path: PurePosixPath) -> bool:
    return path.name.startswith("._") or path.name in (".DS_Store", ".git", ".gitignore")
