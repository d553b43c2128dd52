"""Runs the herd program at small sizes. Usage: check_herd.py HERD"""

import json
import os
import resource
import select
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

PATIENCE = 60


def run(words, limit=None):
    lower = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    command = [HERD, *words.split()]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, preexec_fn=lower
    )


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


class Figures(unittest.TestCase):
    def figures(self, words):
        done = run(words)
        if done.returncode == 69 and "io_uring" in done.stderr and os.environ.get("CI") != "true":
            self.skipTest(done.stderr)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return json.loads(done.stdout)

    def connect(self, wait):
        return self.figures(f"connect --processes 16 --connections 32 --wait {wait}")

    def test_select_and_poll_wake_everyone(self):
        for wait in ("select", "poll", "poll --duplicates 3", "select --duplicates 1024"):
            self.assertAlmostEqual(self.connect(wait)["wakeups"], 16, delta=1, msg=wait)

    def test_plain_epoll_wakes_everyone(self):
        self.assertAlmostEqual(self.connect("epoll")["wakeups"], 16, delta=1)

    def test_the_cures_wake_one(self):
        for wait in ("epoll-exclusive", "reuseport", "accept"):
            self.assertAlmostEqual(self.connect(wait)["wakeups"], 1, delta=0.5, msg=wait)

    def test_io_uring_accepts(self):
        self.assertGreaterEqual(self.connect("io-uring --duplicates 2")["wakeups"], 0.5)

    def test_who_gets_the_connections(self):
        self.assertEqual(self.connect("epoll-exclusive")["busiest_process"], 100)
        self.assertGreater(self.connect("reuseport")["winners"], 4)

    def test_every_wait_finds_the_active_socket_among_idle_ones(self):
        for wait in ("select", "poll", "epoll", "busy", "sigio"):
            for idle in (0, 1100):
                figures = self.figures(f"idle --wait {wait} --descriptors {idle} --events 20")
                self.assertGreater(figures["wait_cpu_us"], 0)


class Guards(unittest.TestCase):
    def expect_refusal(self, done, words, status=69):
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1))
        self.assertIn(words, done.stderr)

    def test_refuses_more_processes_than_the_limit_has_room_for(self):
        done = run("connect --processes 32", (resource.RLIMIT_NPROC, 40))
        self.expect_refusal(done, "needs 32 processes, where 30 is safe")

    def test_refuses_more_descriptors_than_the_limit(self):
        for words in ("connect --processes 2 --duplicates 100", "idle --descriptors 100"):
            self.expect_refusal(run(words, (resource.RLIMIT_NOFILE, 64)), "116 descriptors")

    def test_refuses_a_queue_that_would_freeze_a_cpu(self):
        # With --check, so that a broken guard still starts nothing.
        done = run("connect --check --processes 16384 --duplicates 1019")
        self.expect_refusal(done, "wait queue")

    def test_check_measures_nothing(self):
        done = run("connect --check --processes 2")
        self.assertEqual((done.returncode, done.stdout), (0, ""))

    def test_bad_usage(self):
        self.expect_refusal(run("connect --check --processes 16385"), "--processes", 2)
        self.expect_refusal(run("connect --wait accept --duplicates 1"), "one descriptor", 2)

    def start(self, words, count):
        """The running program, and a pidfd for each of its children."""
        pipe = subprocess.PIPE
        herd = subprocess.Popen([HERD, *words.split()], stdout=pipe, stderr=pipe, text=True)
        self.addCleanup(herd.communicate)
        self.addCleanup(herd.kill)
        while len(children := children_of(herd.pid)) < count:
            self.assertIsNone(herd.poll())
            time.sleep(0.005)
        handles = [os.pidfd_open(child) for child in children]
        for handle in handles:
            self.addCleanup(os.close, handle)
        return herd, handles

    def expect_all_to_end(self, handles):
        survivors = [each for each in handles if not select.select([each], [], [], 10)[0]]
        for survivor in survivors:
            signal.pidfd_send_signal(survivor, signal.SIGKILL)
        self.assertEqual(survivors, [])

    def test_no_child_outlives_a_killed_parent(self):
        for words, count in [
            ("connect --processes 4 --connections 1000000", 4),
            ("connect --wait accept --processes 4 --connections 1000000", 4),
            ("idle --wait busy --descriptors 1 --events 1000000", 1),
        ]:
            herd, children = self.start(words, count)
            herd.kill()
            self.expect_all_to_end(children)

    def test_a_lost_child_ends_the_run(self):
        herd, children = self.start("connect --processes 4 --connections 1000000", 4)
        signal.pidfd_send_signal(children[0], signal.SIGKILL)
        self.assertEqual(herd.wait(PATIENCE), 1)
        self.expect_all_to_end(children)


if __name__ == "__main__":
    HERD = sys.argv[1]
    unittest.main(argv=sys.argv[:1])
