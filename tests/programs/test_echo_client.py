"""The book's Python client against a real broker. The test plays the worker."""

import subprocess
import sys

import pytest
from running import PATIENCE, connect, expect_refusal, serving

from tools.rig.processes import Process
from tools.rig.script import WORKER_HELLO
from tools.setup.paths import BUILD, DOCS


@pytest.fixture
def broker():
    with serving(BUILD / "bin" / "ladder-03-epoll", "broker", "--max-message", 100_000) as script:
        yield script


def client_of(broker):
    return [sys.executable, DOCS / "examples" / "echo_client.py", "--port", broker.server.port]


def test_prints_replies_of_every_length_form(broker):
    headers = {
        0: "0000",
        253: "fd00",
        254: "fe00fe00",
        65535: "feffff00",
        65536: "ff000000000001000000",
    }
    worker = connect(broker, WORKER_HELLO)
    command = [*client_of(broker), *("x" * size for size in headers)]
    with Process(command, stdout=subprocess.PIPE) as client:
        for size, digits in headers.items():
            header = bytes.fromhex(digits)
            assert worker.take(len(header) + size) == header + b"x" * size
            worker.send(header + b"y" * size)
            assert client.stdout.readline() == b"y" * size + b"\n"
        assert client.status(PATIENCE) == 0


def test_reports_a_workers_error(broker):
    worker = connect(broker, WORKER_HELLO)
    with Process([*client_of(broker), "é"]) as client:
        assert worker.take(4) == b"\x02\x00\xc3\xa9"
        worker.send(b"\x04\x01\x01no\n")
        assert (client.status(PATIENCE), client.output().count("\n")) == (1, 1)
        assert r"code 1: 'no\n'" in client.output()


def test_reports_a_goodbye(broker):
    expect_refusal(1, "code 4", *client_of(broker), "x" * 100_001)


def test_reports_that_there_is_no_worker(broker):
    expect_refusal(1, "is a worker running?", *client_of(broker), "--timeout", "0.1", "hi")
