import os
import subprocess

import pytest

from tools.paths import ROOT


@pytest.fixture
def ladder():
    """Runs the real launcher."""

    def run(*arguments, under=(), launcher=ROOT / "ladder", **options):
        command = [*under, launcher, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)

    return run


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Puts a shell script first on PATH."""
    folder = tmp_path / "fake bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script):
        path = folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return write
