"""Runs the tagged-reply example against a real broker, and the seek benchmark's driver.

Usage: check_programs.py EXAMPLE STAGE DRIVER
"""

import json
import socket
import subprocess
import sys
import unittest

PATIENCE = 60
ERROR = b"\x03\x01\x01no"


class TaggedReply(unittest.TestCase):
    def start(self, *command):
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def setUp(self):
        self.broker = self.start(STAGE, "broker", "--port", "0", "--max-message", "1M")
        self.port = self.broker.stdout.readline().rsplit(":", 1)[1].strip()
        self.worker = socket.create_connection(("127.0.0.1", int(self.port)), PATIENCE)
        self.addCleanup(self.worker.close)
        self.worker.sendall(b"\x00\x04")
        self.jobs = self.worker.makefile("rb")
        self.addCleanup(self.jobs.close)

    def next_job(self):
        """The whole frame, which is also the frame of its echo."""
        first = self.jobs.read(1)
        rest = self.jobs.read({254: 2, 255: 8}.get(first[0], 0))
        return first + rest + self.jobs.read(1 + int.from_bytes(rest or first, "big"))

    def start_client(self, flags):
        return self.start(EXAMPLE, "--port", self.port, *flags.split())

    def lines(self, flags, requests=4, failing=None):
        client = self.start_client(f"--requests {requests} {flags}")
        for tag in range(1, requests + 1):
            job = self.next_job()
            self.worker.sendall(ERROR if tag == failing else job)
        output, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual((client.returncode, errors), (0, ""))
        return output.splitlines()

    def expect_failure(self, client, words, status=1):
        _, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual((client.returncode, errors.count("\n")), (status, 1))
        self.assertIn(words, errors)

    def test_seeking_leaves_the_others_in_the_kernel(self):
        for size in (0, 249, 250, 65531, 65532, 200_000):
            expected = [f"tag {tag}: {size} bytes, echoed; 0 in the pool" for tag in (3, 1, 2, 4)]
            self.assertEqual(self.lines(f"--first 3 --size {size}"), expected)

    def test_the_pool_holds_those_ahead(self):
        steps = [(3, 2), (1, 1), (2, 0), (4, 0)]
        expected = [f"tag {tag}: 1000 bytes, echoed; {held} in the pool" for tag, held in steps]
        self.assertEqual(self.lines("--method pool --first 3 --size 1000"), expected)

    def test_a_full_buffer_loses_no_reply(self):
        steps = [(40, 39), *((tag, 39 - tag) for tag in range(1, 40))]
        for size in (5000, 100_000):
            expected = [f"tag {tag}: {size} bytes, echoed; {n} in the pool" for tag, n in steps]
            self.assertEqual(self.lines(f"--receive-buffer 16K --size {size}", 40), expected)

    def test_a_reply_that_starts_in_the_buffer_but_cannot_end_there(self):
        lines = self.lines("--receive-buffer 100K --size 150000", requests=2)
        self.assertEqual(lines[0], "tag 2: 150000 bytes, echoed; 1 in the pool")

    def test_an_error_is_a_reply(self):
        lines = self.lines("--size 10", failing=2)
        self.assertEqual(lines[2], "tag 2: 3 bytes, an error; 0 in the pool")

    def test_reports_a_goodbye(self):
        self.expect_failure(self.start_client("--size 2M"), "goodbye: too large")

    def test_reports_a_broker_that_dies_with_a_reply_ahead(self):
        client = self.start_client("--size 10")
        self.worker.sendall(self.next_job())
        self.next_job()
        self.broker.kill()
        self.expect_failure(client, "the broker")

    def test_reports_that_no_reply_comes(self):
        self.expect_failure(self.start_client("--timeout 0.05"), "is a worker running?")

    def test_refuses_a_tag_that_it_will_not_send(self):
        self.expect_failure(self.start_client("--first 9"), "--first", status=2)


class Driver(unittest.TestCase):
    def test_every_method_delivers_every_message(self):
        for method in ("seek", "seek-fallback", "pool", "pool-in-place"):
            for size in ("10", "100000"):
                flags = ["--method", method, "--size", size, "--turns", "1"]
                done = subprocess.run([DRIVER, *flags], capture_output=True, timeout=PATIENCE)
                if method == "seek" and done.returncode == 69:
                    self.assertIn(b"lacks SO_PEEK_OFF", done.stderr)
                    continue
                self.assertEqual((done.returncode, done.stderr), (0, b""))
                figures = json.loads(done.stdout)
                saved = 100 * (1 - figures["group_cpu_us"] / figures["pool_cpu_us"])
                self.assertAlmostEqual(figures["saved"], saved, delta=1 + abs(saved) / 100)


if __name__ == "__main__":
    EXAMPLE, STAGE, DRIVER = sys.argv[1:]
    unittest.main(argv=sys.argv[:1])
