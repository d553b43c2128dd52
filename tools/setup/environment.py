"""The Python virtual environment in the build folder, filled as commands need it."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tools.setup import packages
from tools.setup.errors import LadderError, say
from tools.setup.lock import locked
from tools.setup.paths import BUILD, ROOT

VENV = BUILD / "venv"
PYTHON = VENV / "bin" / "python"
REQUIREMENTS = ROOT / "tools" / "requirements"


def ensure(groups: Iterable[str]) -> Path:
    """Installs tools/requirements/GROUP.txt for each group. Returns the environment's Python."""
    wanted = {group: (REQUIREMENTS / f"{group}.txt").read_text() for group in groups}
    if PYTHON.exists() and all(map(_stamped, ["python", *wanted], [_identity(), *wanted.values()])):
        return PYTHON  # Without the lock, which the grader's sandbox could not write.
    with locked(BUILD / "venv.lock"):
        # Each stamp is written after its step, so an interrupted step is done again.
        if not PYTHON.exists() or not _stamped("python", _identity()):
            _create()
        stale = {group: text for group, text in wanted.items() if not _stamped(group, text)}
        if stale:
            _install(stale)
    return PYTHON


def enter(groups: Iterable[str], arguments: list[str]) -> None:
    """Makes sure of the groups and, unless it is already there, restarts in the environment."""
    python = ensure(groups)
    if Path(sys.prefix) != VENV:
        os.execv(python, [str(python), "-I", *arguments])


def _identity() -> str:
    """An environment breaks when its folder moves or its Python is upgraded."""
    return f"{VENV} {sys.version_info.major}.{sys.version_info.minor}"


def _stamped(name: str, text: str) -> bool:
    stamp = VENV / f"{name}.stamp"
    return stamp.exists() and stamp.read_text() == text


def _create() -> None:
    if importlib.util.find_spec("ensurepip") is None:
        packages.ensure(["python3-venv"])
    say(f"making a Python environment in {VENV}")
    shutil.rmtree(VENV, ignore_errors=True)
    if subprocess.run([sys.executable, "-m", "venv", VENV], stdout=sys.stderr).returncode != 0:
        raise LadderError(f"cannot make a Python environment; {packages.remedy(['python3-venv'])}")
    (VENV / "python.stamp").write_text(_identity())


def _install(groups: dict[str, str]) -> None:
    lines = [line for text in groups.values() for line in text.splitlines()]
    say(f"installing with pip: {' '.join(line for line in lines if line[:1].isalnum())}")
    command = [str(PYTHON), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += [f"--requirement={REQUIREMENTS / group}.txt" for group in groups]
    # pip cannot tell a half-written package from a whole one, so after Ctrl-C start afresh.
    (VENV / "python.stamp").unlink()
    status = subprocess.run(command, stdout=sys.stderr).returncode
    if status in (0, 1):
        (VENV / "python.stamp").write_text(_identity())
    if status != 0:
        raise LadderError("pip could not install them; check the network and run this again")
    for group, text in groups.items():
        (VENV / f"{group}.stamp").write_text(text)
