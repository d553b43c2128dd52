"""The key-value server with real clients. These do not depend on the stage, so one will do."""

import shutil
import subprocess

import pytest
from running import PATIENCE, connect, run, serving, settle

from tools.setup.paths import BUILD

MIB = 1024 * 1024
needs_redis_cli = pytest.mark.skipif(
    not shutil.which("redis-benchmark"), reason="install redis-tools"
)


@pytest.fixture
def script():
    with serving(BUILD / "examples" / "key-value", "epoll", "--log") as started:
        yield started


def reply_to(script, typed):
    client = connect(script, typed)
    client.half_close()
    return client.rest()


def test_redis_py_gets_the_replies_of_a_long_pipeline(script):
    redis = pytest.importorskip("redis")
    older_protocol = {"protocol": 2} if redis.VERSION[0] >= 5 else {}
    values = [b"%04d" % key * 256 for key in range(5000)]
    address = ("127.0.0.1", script.server.port)
    with redis.Redis(*address, socket_timeout=PATIENCE, **older_protocol) as client:
        pipeline = client.pipeline(transaction=False)
        for key, value in enumerate(values):
            pipeline.set(key, value).get(key)
        assert pipeline.execute()[1::2] == values
        with pytest.raises(redis.ResponseError, match=r"^unknown command 'HELLO'"):
            client.execute_command("HELLO", 3)


@needs_redis_cli
def test_redis_cli_can_pipe(script):
    status, said = run("redis-cli", "-p", script.server.port, "--pipe", stdin=b"set a 1\nget a\n")
    assert status == 0 and "errors: 0, replies: 2" in said, said


@needs_redis_cli
def test_quotes_mean_what_they_do_in_redis_cli(script):
    redis_cli = ["redis-cli", "--raw", "-p", str(script.server.port)]

    def their_answer(line):
        return subprocess.check_output(redis_cli, input=line, timeout=PATIENCE)

    for word in [b'"a b"', b"''", b'a"b c"', rb'"\x41\xff\xg\n\q\"\\"', rb"'\'\n\"'", rb"a\n"]:
        line = b"echo %s\n" % word
        text = their_answer(line).removesuffix(b"\n")
        assert reply_to(script, line) == b"$%d\r\n%s\r\n" % (len(text), text), word
    for word in [b'"a', b"it's", b'"a"b', rb'"a\"']:
        line = b"echo %s\n" % word
        assert b"Invalid argument" in their_answer(line)
        assert reply_to(script, line).startswith(b"-ERR Protocol error"), word


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1\r\n", b"PUT / HTTP/1.1\r\nhost: a\r\n"])
def test_the_body_of_an_http_request_is_not_obeyed(script, start):
    connect(script, start + b"Content-Length: 8\r\n\r\nset k v\n").rest()
    assert reply_to(script, b"get k\n") == b"$-1\r\n"


def test_nothing_is_obeyed_after_quit(script):
    assert connect(script, b"quit\nping\n").rest() == b"+OK\r\n"


def test_a_name_cannot_add_a_line_to_the_reply_or_the_log(script):
    assert reply_to(script, b'"a\\r\\nb"\n') == b"-ERR unknown command 'A??B'\r\n"
    settle(script)
    assert "\ncommand A??B\n" in script.server.process.output()


def test_a_client_that_never_reads_cannot_send_without_end(script):
    commands = b"echo %s\n" % (b"x" * 1018) * 1024
    client = script.connect(small_buffer=True)
    sent, has_settled = 0, False
    while sent < 96 * MIB:  # far more than the server and the kernel hold together
        try:
            sent += client.socket.send(commands[sent % len(commands) :])
            has_settled = False
        except BlockingIOError:
            if has_settled:
                break
            settle(script)
            has_settled = True
    client.close()
    assert sent < 96 * MIB
