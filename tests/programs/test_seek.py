"""The tagged-reply example against a real broker, and the seek benchmark's driver."""

import json

import pytest
from running import PATIENCE, connect, expect_refusal, run

from tools.rig import launch
from tools.rig.processes import Process
from tools.rig.script import WORKER_HELLO, Script
from tools.setup.paths import BUILD

ERROR = b"\x03\x01\x01no"


class Broker:
    """The test plays its worker."""

    def __init__(self, script):
        self.process, self.worker = script.server.process, connect(script, WORKER_HELLO)
        self.example = [BUILD / "examples" / "example-tagged-reply", "--port", script.server.port]

    def next_job(self):
        """The whole frame, which is also the frame of its echo."""
        first = self.worker.take(1)
        rest = self.worker.take({254: 2, 255: 8}.get(first[0], 0))
        return first + rest + self.worker.take(1 + int.from_bytes(rest or first, "big"))

    def lines(self, flags, requests=4, failing=None):
        with Process([*self.example, "--requests", requests, *flags.split()]) as client:
            for tag in range(1, requests + 1):
                job = self.next_job()
                self.worker.send(ERROR if tag == failing else job)
            assert client.status(PATIENCE) == 0, client.output()
            return client.output().splitlines()


@pytest.fixture
def broker():
    command = [BUILD / "bin" / "ladder-03-epoll", "broker", "--port", 0, "--max-message", "1M"]
    with launch.serving(*command) as server, Script(server, patience=PATIENCE) as script:
        yield Broker(script)


@pytest.mark.parametrize("size", [0, 249, 250, 65531, 65532, 200_000])
def test_seeking_leaves_the_others_in_the_kernel(broker, size):
    expected = [f"tag {tag}: {size} bytes, echoed; 0 in the pool" for tag in (3, 1, 2, 4)]
    assert broker.lines(f"--first 3 --size {size}") == expected


def test_the_pool_holds_those_ahead(broker):
    steps = [(3, 2), (1, 1), (2, 0), (4, 0)]
    expected = [f"tag {tag}: 1000 bytes, echoed; {held} in the pool" for tag, held in steps]
    assert broker.lines("--method pool --first 3 --size 1000") == expected


@pytest.mark.parametrize("size", [5000, 100_000])
def test_a_full_buffer_loses_no_reply(broker, size):
    steps = [(40, 39), *((tag, 39 - tag) for tag in range(1, 40))]
    expected = [f"tag {tag}: {size} bytes, echoed; {n} in the pool" for tag, n in steps]
    assert broker.lines(f"--receive-buffer 16K --size {size}", 40) == expected


def test_a_reply_that_starts_in_the_buffer_but_cannot_end_there(broker):
    lines = broker.lines("--receive-buffer 100K --size 150000", requests=2)
    assert lines[0] == "tag 2: 150000 bytes, echoed; 1 in the pool"


def test_an_error_is_a_reply(broker):
    assert broker.lines("--size 10", failing=2)[2] == "tag 2: 3 bytes, an error; 0 in the pool"


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--size 2M", 1, "goodbye: too large"),
        ("--timeout 0.05", 1, "is a worker running?"),
        ("--first 9", 2, "--first"),
    ],
)
def test_a_failure_is_named(broker, flags, status, cause):
    expect_refusal(status, cause, *broker.example, *flags.split())


def test_reports_a_broker_that_dies_with_a_reply_ahead(broker):
    with Process([*broker.example, "--size", 10]) as client:
        broker.worker.send(broker.next_job())
        broker.next_job()
        broker.process.stop()
        assert client.status(PATIENCE) == 1 and "the broker" in client.output()


@pytest.mark.parametrize("method", ["seek", "seek-fallback", "pool", "pool-in-place"])
@pytest.mark.parametrize("size", [10, 100_000])
def test_every_method_of_the_driver_delivers_every_message(method, size):
    status, said = run(
        BUILD / "bench" / "seek-bench", "--method", method, "--size", size, "--turns", 1
    )
    if method == "seek" and status == 69:
        assert "lacks SO_PEEK_OFF" in said
        return
    assert status == 0, said
    figures = json.loads(said)
    saved = 100 * (1 - figures["group_cpu_us"] / figures["pool_cpu_us"])
    assert figures["saved"] == pytest.approx(saved, abs=1 + abs(saved) / 100)
