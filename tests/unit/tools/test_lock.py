import os
import subprocess
import sys

from tools.setup.lock import locked
from tools.setup.paths import ROOT

WAITER = """
import pathlib, sys
from tools.setup.lock import locked
with locked(pathlib.Path(sys.argv[1])):
    pass
"""


def test_a_launcher_that_waits_says_for_which_command(tmp_path, monkeypatch):
    lock = tmp_path / "build.lock"
    lock.write_text("left by a holder that was killed")
    monkeypatch.setattr(sys, "argv", ["tools/__main__.py", "serve", "3", "my site"])
    with locked(lock):
        waiter = subprocess.Popen(
            [sys.executable, "-c", WAITER, lock], cwd=ROOT, stderr=subprocess.PIPE, text=True
        )
        said = waiter.stderr.readline()
    waiter.communicate(timeout=60)
    assert f"waiting for `./ladder serve 3 'my site'` (process {os.getpid()}) to" in said
    assert waiter.returncode == 0
