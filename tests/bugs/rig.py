"""Starts a server for a hunt's symptom.py, which plays the client that has the trouble.

    python3 symptom.py                            # the server in build/bin/
    python3 symptom.py strace -f build/bin/NAME   # or any command that runs it

It exits with 1 if it saw the symptom, and with 0 if it did not. The clients are those of
tools/rig/client.py, in the folder's grader.
"""

import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "grader" if (HERE / "grader").is_dir() else HERE.parents[1]))

from tools.setup import environment  # noqa: E402

if Path(sys.prefix) != environment.VENV:
    os.execv(python := environment.ensure(["rig"]), [python, "-B", *sys.argv])

from tools.rig import launch, site  # noqa: E402
from tools.rig.script import CLIENT_HELLO, WORKER_HELLO, Script, request  # noqa: E402, F401
from tools.setup.errors import FailedError, LadderError  # noqa: E402

LARGE = bytes(range(251)) * 80_000  # The file /large.
SANITIZERS = {"ASAN_OPTIONS": "detect_stack_use_after_return=1", "TSAN_OPTIONS": "halt_on_error=1"}


def get(target):
    """A request that keeps the connection open."""
    return request(target, close=False)


def message(body):
    """The broker's frame for a body of up to 65,535 bytes."""
    length = bytes([len(body)]) if len(body) < 254 else b"\xfe" + len(body).to_bytes(2, "big")
    return length + b"\0" + body


def connect(script, first_bytes, small_buffer=False):
    client = script.connect(small_buffer)
    client.send(first_bytes)
    return client


def receive(client, size=1):
    """So many bytes, or fewer if the connection ends or nothing comes for a while."""
    with suppress(FailedError):
        return client.take(size)
    return bytes(client.input.unread)


def has_ended(script):
    return script.server.process.status(seconds=2) is not None


def conclude(is_seen, what):
    print(f"Symptom: {what}" if is_seen else "The symptom did not appear.")
    sys.exit(1 if is_seen else 0)


@contextmanager
def serving(protocol, *flags):
    built = (HERE / "build" / "bin").glob("ladder-[0-9]*")
    if not (command := sys.argv[1:] or sorted(built)[:1]):
        print("Build the server first: cmake -B build && cmake --build build", file=sys.stderr)
        sys.exit(2)
    command += [protocol, "--port", "0", "--max-connections", "256", *flags]
    options = launch.Options(stderr=sys.stderr.fileno(), environment=SANITIZERS | dict(os.environ))
    try:
        with site.temporary() as served:
            site.add(served.root, "large", LARGE)
            command += ["--root", served.root] if protocol == "http" else []
            with launch.serving(*command, options=options) as server, Script(server) as script:
                yield script
    except LadderError as error:
        print(f"The client could not finish: {error}", file=sys.stderr)
        sys.exit(2)
