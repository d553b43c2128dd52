"""Runs the book's Python client against a real broker, and plays the worker itself.

Usage: check_echo_client.py CLIENT STAGE
"""

import socket
import subprocess
import sys
import unittest

PATIENCE = 60


class EchoClient(unittest.TestCase):
    def start(self, *command):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def setUp(self):
        self.broker = self.start(STAGE, "broker", "--port", "0", "--max-message", "100000")
        self.port = int(self.broker.stdout.readline().rsplit(b":", 1)[1])

    def start_client(self, *arguments):
        return self.start(sys.executable, CLIENT, "--port", str(self.port), *arguments)

    def start_worker(self):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        self.addCleanup(connection.close)
        connection.sendall(b"\x00\x04")
        jobs = connection.makefile("rb")
        self.addCleanup(jobs.close)
        return jobs, connection.sendall

    def expect_failure(self, client, words):
        output, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual((client.returncode, output), (1, b""))
        self.assertIn(words, errors.decode())
        self.assertEqual(errors.count(b"\n"), 1)

    def test_prints_replies_of_every_length_form(self):
        headers = {
            0: "0000",
            253: "fd00",
            254: "fe00fe00",
            65535: "feffff00",
            65536: "ff000000000001000000",
        }
        jobs, send = self.start_worker()
        client = self.start_client(*("x" * size for size in headers))
        for size, digits in headers.items():
            header = bytes.fromhex(digits)
            self.assertEqual(jobs.read(len(header) + size), header + b"x" * size)
            send(header + b"y" * size)
            self.assertEqual(client.stdout.readline(), b"y" * size + b"\n")
        self.assertEqual(client.wait(PATIENCE), 0)

    def test_reports_a_workers_error(self):
        jobs, send = self.start_worker()
        client = self.start_client("é")
        self.assertEqual(jobs.read(4), b"\x02\x00\xc3\xa9")
        send(b"\x04\x01\x01no\n")
        self.expect_failure(client, r"code 1: 'no\n'")

    def test_reports_a_goodbye(self):
        self.expect_failure(self.start_client("x" * 100001), "code 4")

    def test_reports_that_there_is_no_worker(self):
        self.expect_failure(self.start_client("--timeout", "0.1", "hi"), "is a worker running?")


if __name__ == "__main__":
    CLIENT, STAGE = sys.argv[1:]
    unittest.main(argv=sys.argv[:1])
