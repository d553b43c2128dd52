"""The TCP proxy on one stage. The test plays the clients and the upstreams."""

import os
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from proxy_parties import (
    PROXY,
    Parties,
    expect_reset,
    expect_round_trip,
    fill,
    reset,
    rest,
    send_and_end,
)
from running import expect_refusal, run, settle

from tools.setup.paths import BUILD

CERTIFICATES = BUILD / "tests" / "certificates"


@pytest.fixture
def parties(stage):
    with ExitStack() as stack:
        yield Parties(stage, stack)


def test_clients_go_to_the_upstreams_in_turn_and_from_stage_03_on_add_no_thread(parties):
    upstreams = [parties.upstream(), parties.upstream()]
    parties.start(upstreams)
    expect_round_trip(*parties.pair(upstreams[0]))
    threads = parties.server.threads()
    for number in range(1, 11):
        expect_round_trip(*parties.pair(upstreams[number % 2]))
    assert parties.stage.startswith("01") or parties.server.threads() == threads


def test_it_tries_the_next_upstream_and_loses_no_byte(parties):
    good = parties.upstream()
    parties.start([parties.refusing(), parties.silent(), good], "--connect-timeout", "0.2")
    client = parties.client()
    client.sendall(b"early")
    assert parties.accept(good).recv(5, socket.MSG_WAITALL) == b"early"


def test_a_client_is_reset_if_no_upstream_answers(parties):
    parties.start([parties.refusing(), parties.refusing()])
    with pytest.raises(ConnectionResetError):
        rest(parties.client())


def test_a_silent_upstream_delays_only_its_own_client(parties):
    good = parties.upstream()
    parties.start(
        [parties.silent(), good], "--threads", 1, "--connect-timeout", 3600, "--timeout", 3600
    )
    waiting = parties.client()
    waiting.sendall(b"first")
    settle(parties.script)
    expect_round_trip(*parties.pair(good))


def test_a_slow_side_slows_the_other_and_then_gets_every_byte(parties):
    upstream = parties.upstream()
    parties.start([upstream], "--threads", 1)
    expect_round_trip(*parties.pair(upstream))
    memory = psutil.Process(parties.server.process.pid).memory_info
    for direction in (1, -1):
        source, sink = parties.pair(upstream)[::direction]
        before = memory().rss
        sent = fill(parties, source)
        # The kernel's buffers hold a few MiB. A sanitizer keeps what has been freed.
        assert sent < 50 << 20 and (memory().vms > 1 << 40 or memory().rss < before + (2 << 20))
        expect_round_trip(*parties.pair(upstream))
        source.close()
        assert rest(sink) == bytes(sent)


def test_either_side_may_end_its_output_first(parties):
    upstream = parties.upstream()
    parties.start([upstream])
    question, answer = os.urandom(300_000), os.urandom(3_000_000)
    for direction in (1, -1):
        first, second = parties.pair(upstream)[::direction]
        with ThreadPoolExecutor() as threads:
            threads.submit(send_and_end, first, question)
            assert rest(second) == question
            threads.submit(send_and_end, second, answer)
            assert rest(first) == answer


def test_an_upstreams_reset_is_passed_on(parties):
    upstream = parties.upstream()
    parties.start([upstream])
    for is_full in (False, True):  # If the proxy is sending, its send meets the reset first.
        client, far = parties.pair(upstream)
        expect_round_trip(client, far)
        if is_full:
            fill(parties, client)
        reset(far)
        expect_reset(client)


def test_a_clients_reset_is_passed_on(parties):
    upstream = parties.upstream()
    parties.start([upstream])
    client, far = parties.pair(upstream)
    expect_round_trip(client, far)
    reset(client)
    expect_reset(far)


def test_a_reset_that_meets_a_send_is_passed_on_although_input_is_unread(parties):
    upstream = parties.upstream()
    parties.start([upstream])
    client, far = parties.pair(upstream)
    fill(parties, client)
    fill(parties, far)
    reset(far)
    expect_reset(client)


def test_an_upstream_that_never_ends_does_not_keep_a_client_that_has(parties):
    upstream = parties.upstream()
    parties.start([upstream], "--timeout", "0.2")
    settle(parties.script)
    descriptors = len(parties.server.descriptors())
    client, far = parties.pair(upstream)
    client.close()
    assert rest(far) == b""
    assert parties.script.patiently(lambda: len(parties.server.descriptors()) == descriptors)


def test_a_client_waits_to_be_accepted_until_there_is_room_for_its_upstream_too(parties):
    upstream = parties.upstream()
    parties.start([upstream], "--threads", 1, max_connections=4)
    clients = [parties.client() for _ in range(6)]
    for client in clients:
        client.sendall(b"?")
    for _ in clients:
        far = parties.accept(upstream)
        assert far.recv(1) == b"?"
        far.sendall(b"!")
        reset(far)
    assert [client.recv(1) for client in clients] == [b"!"] * 6


def test_at_shutdown_a_reply_still_passes_and_then_both_sides_are_reset(parties):
    upstream = parties.upstream()
    parties.start([upstream], stop=False)
    client, far = parties.pair(upstream)
    settle(parties.script)
    os.kill(parties.server.process.pid, signal.SIGTERM)
    expect_round_trip(client, far)
    expect_reset(client)
    expect_reset(far)


@pytest.mark.skipif(not CERTIFICATES.exists(), reason="built without OpenSSL")
def test_it_ends_tls_and_connects_only_for_a_client_that_it_has_admitted(parties):
    upstream = parties.upstream()
    files = {"--tls-cert": "server.pem", "--tls-key": "server.key"}
    files["--tls-client-ca"] = "authority.pem"
    parties.start([upstream], *(f"{flag}={CERTIFICATES / name}" for flag, name in files.items()))
    stranger = parties.client()
    stranger.sendall(b"plain text")
    assert rest(stranger) == b"This port needs TLS.\r\n"

    member = ssl.create_default_context(cafile=CERTIFICATES / "authority.pem")
    member.load_cert_chain(CERTIFICATES / "client.pem", CERTIFICATES / "client.key")
    client = parties.keep(member.wrap_socket(parties.client(), server_hostname="localhost"))
    far = parties.accept(upstream)
    expect_round_trip(client, far)
    send_and_end(far, b"the end")
    assert rest(client) == b"the end"


def test_bad_flags_are_named(stage):
    expect_refusal(2, "give --upstream", PROXY, stage)
    for text in ("localhost", "localhost:0", "localhost:65536", "localhost:80x", ":80", "::1"):
        expect_refusal(2, f"cannot be '{text}'", PROXY, stage, "--upstream", text)
    for host in ("127.0.0.1", "0.0.0.0"):
        # No client fits, so the proxy cannot start to listen even if it misses the loop.
        flags = ["--upstream", "localhost:8000", "--host", host, "--max-connections", 1]
        expect_refusal(2, "the proxy itself", PROXY, stage, *flags)
    flags = ["--upstream", "127.0.0.1:1", "--max-connections", 1]
    expect_refusal(2, "needs 2 connections", PROXY, stage, *flags)


@pytest.mark.only_for("00-qt-baseline")
def test_stage_00_counts_two_descriptors_for_each_connection(stage):
    # The server sets 15 aside. A client and its upstream need four of the other three.
    flags = ["--upstream", "127.0.0.1:1", "--port", 0]
    status, said = run("prlimit", "--nofile=18", PROXY, stage, *flags)
    assert status == 2 and "lowered to 1," in said, said
