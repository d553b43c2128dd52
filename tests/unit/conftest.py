import os
import shutil
import subprocess
import sys

import pytest

from tools.setup.paths import ROOT

OWN_SERVER = """#!{python} -IS
import os, socket, sys
def reply(client, body=b"hi"):
    client.sendall(b"HTTP/1.0 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(body), body))
    client.close()
{start}
while True:
    client = listener.accept()[0]
    {serve}
"""


@pytest.fixture
def ladder():
    """Runs the real launcher."""

    def run(*arguments, under=(), launcher=ROOT / "ladder", **options):
        command = [*under, launcher, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)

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


@pytest.fixture
def own_server(tmp_path):
    """Writes a student's server. By default it takes a port, and prints nothing."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")

    def write(serve, start='listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))'):
        path = tmp_path / "my work" / "my server"
        path.parent.mkdir(exist_ok=True)
        path.write_text(OWN_SERVER.format(python=sys.executable, start=start, serve=serve))
        path.chmod(0o755)
        return path

    return write
