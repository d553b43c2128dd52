"""Usage: check_stage.py BUILD_FOLDER STAGE

Runs the book's key-value server and probe.cpp on one stage, and tries that stage's --cache-size.
"""

import shutil
import socket
import sys
import tempfile
import unittest
from pathlib import Path

from running import PATIENCE, main, read_to_end, run, serving

BUILD, STAGE = Path(sys.argv[1]), sys.argv[2]
KEY_VALUE = BUILD / "examples" / "key-value"
PROBE = BUILD / "tests" / "seam-probe"
HAS_PARTS = STAGE[:2] not in ("01", "02")
THREADS = 1 if STAGE[:2] in ("00", "01") else 3
THREAD_FLAGS = ["--threads", THREADS] if THREADS > 1 else []


def command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def exchange(server, request, reply_bytes):
    with server.connect() as client, client.makefile("rb") as replies:
        client.sendall(request)
        return replies.read(reply_bytes)


def line_from(server):
    with server.connect() as client:
        return read_to_end(client).decode().strip()


@unittest.skipUnless(shutil.which("redis-benchmark"), "install redis-tools")
class RedisTools(unittest.TestCase):
    def test_redis_cli(self):
        with serving(KEY_VALUE, STAGE, *THREAD_FLAGS) as server:
            for words, reply in [
                (["ping"], "PONG"),
                (["SET", "a key", "two\r\nlines"], "OK"),
                (["get", "a key"], '"two\\r\\nlines"'),
                (["del", "a key", "another"], "(integer) 1"),
                (["get", "a key"], "(nil)"),
                (["get"], "(error) ERR wrong number of arguments"),
            ]:
                _, said = run("redis-cli", "--no-raw", "-p", server.port, *words)
                self.assertTrue(said.startswith(reply), (words, said))

    def test_redis_benchmark_with_and_without_pipelining(self):
        with serving(KEY_VALUE, STAGE, *THREAD_FLAGS) as server:
            for depth, size in [(1, 3), (32, 3000)]:
                flags = ["-t", "ping,set,get", "-n", 640, "-c", 10, "-P", depth, "-d", size, "-q"]
                status, said = run("redis-benchmark", "-p", server.port, *flags)
                self.assertEqual((status, said.count("requests per second")), (0, 4), said)
                self.assertNotIn("Error from server", said)
                _, value = run("redis-cli", "--raw", "-p", server.port, "get", "key:__rand_int__")
                self.assertEqual(len(value), size + 1)


class KeyValue(unittest.TestCase):
    def test_a_deep_pipeline_is_answered_in_order(self):
        value = bytes(range(256)) * 200
        reply = b"+OK\r\n" + (b"$51200\r\n" + value + b"\r\n+PONG\r\n") * 200
        request = command(b"SET", b"k", value) + (command(b"GET", b"k") + b"PING\n") * 200
        with serving(KEY_VALUE, STAGE) as server:
            self.assertEqual(exchange(server, request, len(reply)), reply)

    def test_bad_input_gets_an_error_and_then_the_end(self):
        bad = [b"*x\r\n", b"*257\r\n", b"*1\r\n$-1\r\n", b"*1\r\nPING\r\n", b"*1\r\n$65537\r\n"]
        bad += [b"a" * 70_000, command(b"SET", b"k", b"v" * 65_536)]
        with serving(KEY_VALUE, STAGE) as server:
            for request in bad:
                reply = exchange(server, request, -1)
                self.assertRegex(reply, rb"^-ERR Protocol error: [^\n]*\r\n$", request[:20])

    def test_a_full_store_takes_no_new_key(self):
        fill = b"".join(b"SET %d v\n" % key for key in range(10_000))
        reply = b"+OK\r\n" * 10_000 + b"-ERR store full\r\n+OK\r\n:1\r\n+OK\r\n"
        with serving(KEY_VALUE, STAGE) as server:
            more = b"SET new v\nSET 1 w\nDEL 1\nSET new v\n"
            self.assertEqual(exchange(server, fill + more, len(reply)), reply)

    def test_half_a_command_times_out(self):
        with serving(KEY_VALUE, STAGE, "--timeout", "0.1") as server:
            self.assertEqual(exchange(server, b"*2\r\n", -1), b"")

    def test_the_stage_may_be_named_in_several_ways(self):
        for typed in (STAGE[1], STAGE[:2], STAGE[3:].upper().replace("-", "_")):
            self.assertEqual(run(KEY_VALUE, typed, "--version")[1].split()[0], f"ladder-{STAGE}")
        self.assertIn(STAGE, run(KEY_VALUE, "--help")[1])
        for words in ([], ["kqueue"], ["--port", "0"], [STAGE, "--port", "x"]):
            status, said = run(KEY_VALUE, *words)
            self.assertEqual((status, said.count("\n")), (2, 1), said)


class Seam(unittest.TestCase):
    def test_a_session_that_wants_nothing_is_left_alone_until_its_deadline(self):
        with serving(PROBE, STAGE, "pause") as server:
            self.assertEqual(exchange(server, b"x" * 40_000, 2), b"0\n")

    def test_another_thread_can_wake_a_session(self):
        with serving(PROBE, STAGE, "woken") as server:
            self.assertEqual(line_from(server), "woken")

    def test_a_session_that_waits_for_input_can_say_goodbye(self):
        with serving(PROBE, STAGE, "goodbye") as server, server.connect() as client:
            server.wait_until_asleep()
            server.terminate()
            self.assertEqual(read_to_end(client), b"goodbye\n")
            client.close()
            server.wait(PATIENCE)

    def test_a_protocol_has_flags_and_usage_errors_of_its_own(self):
        with serving(PROBE, STAGE, "say", "--WORD", "two words") as server:
            self.assertEqual(line_from(server), "two words")
        self.assertEqual(
            run(PROBE, STAGE, "say", "--word", ""), (2, "seam-probe: --word cannot be empty\n")
        )

    def test_each_part_belongs_to_one_thread(self):
        cache = ["--cache-size", "3K"] if HAS_PARTS else []
        with serving(PROBE, STAGE, "parts", *THREAD_FLAGS, *cache) as server:
            lines = {line_from(server) for _ in range(30)}
        if not HAS_PARTS:
            self.assertEqual(lines, {"whole"})
            self.assertEqual(run(PROBE, STAGE, "parts", "--cache-size", "1M")[0], 2)
            return
        parts, shares, threads = map(set, zip(*map(str.split, lines), strict=True))
        self.assertEqual((len(parts), len(threads)), (len(lines), len(lines)))
        self.assertEqual(shares, {str(3072 // THREADS)})


def holds_the_file_while_sending(*flags):
    """A file from the cache needs no descriptor, even while a client keeps it waiting."""
    with tempfile.TemporaryDirectory() as root:
        (file := Path(root).resolve() / "file").write_bytes(b"x" * 1_000_000)
        program = BUILD / "bin" / f"ladder-{STAGE}"
        with serving(program, "http", "--root", root, *flags) as server, server.connect() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.sendall(b"GET /file HTTP/1.1\r\nHost: a\r\n\r\n" * 100)
            client.recv(1)
            server.wait_until_asleep()
            return file in [fd.resolve() for fd in Path(f"/proc/{server.pid}/fd").iterdir()]


class Cache(unittest.TestCase):
    def test_it_is_on_by_default_in_stage_06_alone(self):
        self.assertEqual(holds_the_file_while_sending(), not STAGE.startswith("06"))
        if HAS_PARTS:
            self.assertFalse(holds_the_file_while_sending(*THREAD_FLAGS, "--cache-size", "64M"))


main(KEY_VALUE, STAGE)
