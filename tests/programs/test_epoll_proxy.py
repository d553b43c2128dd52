"""The book's proxy of one file. The test plays the clients and the upstream."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from proxy_parties import Parties, expect_reset, expect_round_trip, fill, reset, rest, send_and_end
from running import PATIENCE, expect_refusal, settle

from tools.rig import launch
from tools.rig.script import Script
from tools.setup.paths import BUILD

PROXY = BUILD / "examples" / "example-epoll-proxy"


@pytest.fixture
def parties():
    with ExitStack() as stack:
        yield Parties(None, stack)


def start(parties, upstream):
    address = f"127.0.0.1:{upstream.getsockname()[1]}"
    parties.server = parties.stack.enter_context(launch.serving(PROXY, 0, address))
    parties.script = parties.stack.enter_context(Script(parties.server, patience=PATIENCE))
    return upstream


def test_either_side_may_end_its_output_first_and_nothing_is_left_open(parties):
    upstream = start(parties, parties.upstream())
    settle(parties.script)
    descriptors = len(parties.server.descriptors())
    question, answer = os.urandom(300_000), os.urandom(3_000_000)
    for direction in (1, -1):
        first, second = parties.pair(upstream)[::direction]
        with ThreadPoolExecutor() as threads:
            threads.submit(send_and_end, first, question)
            assert rest(second) == question
            threads.submit(send_and_end, second, answer)
            assert rest(first) == answer
    assert parties.script.patiently(lambda: len(parties.server.descriptors()) == descriptors)


def test_a_slow_side_slows_only_its_own_pair_even_after_its_half_close(parties):
    upstream = start(parties, parties.upstream())
    for direction in (1, -1):
        source, sink = parties.pair(upstream)[::direction]
        send_and_end(sink, b"")
        sent = fill(parties, source)
        assert sent < 50 << 20
        source.close()
        settle(parties.script)
        expect_round_trip(*parties.pair(upstream))
        assert rest(sink) == bytes(sent)


def test_a_reset_is_passed_on(parties):
    upstream = start(parties, parties.upstream())
    for direction in (1, -1):
        first, second = parties.pair(upstream)[::direction]
        expect_round_trip(first, second)
        reset(first)
        expect_reset(second)


def test_a_client_is_reset_if_the_upstream_refuses(parties):
    start(parties, parties.refusing())
    with pytest.raises(ConnectionResetError):
        rest(parties.client())


def test_a_silent_upstream_does_not_stop_the_loop(parties):
    start(parties, parties.silent())
    settle(parties.script)
    descriptors = len(parties.server.descriptors())
    for _ in range(2):
        parties.client()
    assert parties.script.patiently(lambda: len(parties.server.descriptors()) == descriptors + 4)


def test_bad_arguments_are_explained():
    for arguments in ([], [0], [0, "localhost"], [0, "localhost:80x"], [65536, "localhost:80"]):
        expect_refusal(2, "give a port and an upstream", PROXY, *arguments)
