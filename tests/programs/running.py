"""What the tests of built programs add to the rig."""

import os
import signal
import subprocess
from contextlib import contextmanager

from tools.rig import launch
from tools.rig.script import Script

PATIENCE = 60 * int(os.environ.get("LADDER_SLOWDOWN") or 1)
launch.START_SECONDS = PATIENCE


def run(*command, stdin=b""):
    """Runs a program to its end. Returns its status, and all that it wrote."""
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE,
    )
    return done.returncode, done.stdout.decode(errors="replace")


def expect_refusal(status, cause, *command):
    got, said = run(*command)
    assert (got, said.count("\n")) == (status, 1) and cause in said, said


def connect(script, first_bytes=b"", small_buffer=False):
    client = script.connect(small_buffer)
    client.send(first_bytes)
    return client


def settle(script):
    assert script.settle(PATIENCE), "the server does not go to sleep"


@contextmanager
def serving(*command, max_connections=128, stop=True):
    """Yields a Script for a server that listens. Afterwards SIGTERM must end it with status 0.

    Without `stop`, the test sends that signal itself.
    """
    with launch.serving(*command, "--port", 0, "--max-connections", max_connections) as server:
        with Script(server, patience=PATIENCE) as script:
            yield script
        if stop:
            settle(script)  # ThreadSanitizer can lose a signal to a busy thread.
            os.kill(server.process.pid, signal.SIGTERM)
        assert server.process.status(PATIENCE) == 0, server.process.output()
