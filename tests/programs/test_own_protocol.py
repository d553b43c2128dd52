"""The key-value server on one stage, and that stage's --cache-size."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from running import PATIENCE, connect, run, serving, settle

from tools.setup.paths import BUILD

KEY_VALUE = BUILD / "examples" / "key-value"


def has_parts(stage):
    return stage[:2] not in ("01", "02")


def threads_of(stage):
    return 1 if stage[:2] in ("00", "01") else 3


def thread_flags(stage):
    return ["--threads", threads_of(stage)] if threads_of(stage) > 1 else []


def command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def exchange(script, request, reply_bytes=None):
    """Without a size, it reads to the end."""
    client = connect(script, request)
    reply = client.rest() if reply_bytes is None else client.take(reply_bytes)
    client.close()
    return reply


@pytest.mark.skipif(not shutil.which("redis-benchmark"), reason="install redis-tools")
def test_redis_cli(stage):
    with serving(KEY_VALUE, stage, *thread_flags(stage)) as script:
        for words, reply in [
            (["ping"], "PONG"),
            (["SET", "a key", "two\r\nlines"], "OK"),
            (["get", "a key"], '"two\\r\\nlines"'),
            (["del", "a key", "another"], "(integer) 1"),
            (["get", "a key"], "(nil)"),
            (["get"], "(error) ERR wrong number of arguments"),
        ]:
            _, said = run("redis-cli", "--no-raw", "-p", script.server.port, *words)
            assert said.startswith(reply), (words, said)


@pytest.mark.skipif(not shutil.which("redis-benchmark"), reason="install redis-tools")
def test_redis_benchmark_with_and_without_pipelining(stage):
    with serving(KEY_VALUE, stage, *thread_flags(stage)) as script:
        for depth, size in [(1, 3), (32, 3000)]:
            flags = ["-t", "ping,set,get", "-n", 640, "-c", 10, "-P", depth, "-d", size, "-q"]
            status, said = run("redis-benchmark", "-p", script.server.port, *flags)
            assert (status, said.count("requests per second")) == (0, 4), said
            assert "Error from server" not in said
            _, value = run(
                "redis-cli", "--raw", "-p", script.server.port, "get", "key:__rand_int__"
            )
            assert len(value) == size + 1


def test_a_deep_pipeline_is_answered_in_order(stage):
    value = bytes(range(256)) * 200
    reply = b"+OK\r\n" + (b"$51200\r\n" + value + b"\r\n+PONG\r\n") * 200
    request = command(b"SET", b"k", value) + (command(b"GET", b"k") + b"PING\n") * 200
    with serving(KEY_VALUE, stage) as script:
        assert exchange(script, request, len(reply)) == reply


def test_the_longest_pipeline_may_be_sent_before_any_reading(stage):
    value = b"v" * 1024
    pair = command(b"SET", b"k", value) + command(b"GET", b"k")
    pairs = 16 * 1024 * 1024 // len(pair)
    reply = (b"+OK\r\n$1024\r\n" + value + b"\r\n") * pairs
    with serving(KEY_VALUE, stage) as script:
        assert exchange(script, pair * pairs, len(reply)) == reply


def test_bad_input_gets_an_error_and_then_the_end(stage):
    bad = [b"*x\r\n", b"*257\r\n", b"*1\r\n$-1\r\n", b"*1\r\nPING\r\n", b"*1\r\n$65537\r\n"]
    bad += [b"a" * 70_000, command(b"SET", b"k", b"v" * 65_536)]
    with serving(KEY_VALUE, stage) as script:
        for request in bad:
            reply = exchange(script, request)
            assert re.search(rb"^-ERR Protocol error: [^\n]*\r\n$", reply), request[:20]


def test_a_full_store_takes_no_new_key(stage):
    fill = b"".join(b"SET %d v\n" % key for key in range(10_000))
    reply = b"+OK\r\n" * 10_000 + b"-ERR store full\r\n+OK\r\n:1\r\n+OK\r\n"
    with serving(KEY_VALUE, stage) as script:
        more = b"SET new v\nSET 1 w\nDEL 1\nSET new v\n"
        assert exchange(script, fill + more, len(reply)) == reply


def test_half_a_command_times_out(stage):
    with serving(KEY_VALUE, stage, "--timeout", "0.1") as script:
        assert exchange(script, b"*2\r\n") == b""


def test_the_stage_may_be_named_in_several_ways(stage):
    for typed in (stage[1], stage[:2], stage[3:].upper().replace("-", "_")):
        assert run(KEY_VALUE, typed, "--version")[1].split()[0] == f"ladder-{stage}"
    assert stage in run(KEY_VALUE, "--help")[1]
    for words in ([], ["kqueue"], ["--port", "0"], [stage, "--port", "x"]):
        status, said = run(KEY_VALUE, *words)
        assert (status, said.count("\n")) == (2, 1), said


def holds_the_file_while_sending(stage, *flags):
    """A small file from the cache needs no descriptor, even while a client keeps it waiting."""
    with tempfile.TemporaryDirectory() as root:
        (file := Path(root).resolve() / "file").write_bytes(b"x" * 60_000)
        program = BUILD / "bin" / f"ladder-{stage}"
        with serving(program, "http", "--root", root, *flags) as script:
            requests = b"GET /file HTTP/1.1\r\nHost: a\r\n\r\n" * 400
            assert not connect(script, requests, small_buffer=True).is_quiet(PATIENCE)
            settle(script)
            return str(file) in script.server.descriptors()


def test_the_cache_is_on_by_default_in_stage_06_alone(stage):
    assert holds_the_file_while_sending(stage) == (stage[:2] != "06")
    if has_parts(stage):
        assert not holds_the_file_while_sending(stage, *thread_flags(stage), "--cache-size", "64M")
