"""The herd program, at small sizes."""

import json
import time

import psutil
import pytest
from running import PATIENCE, expect_refusal, run

from tools.rig.processes import Process
from tools.setup.paths import BUILD

HERD = BUILD / "bench" / "herd"


def figures(words):
    status, said = run(HERD, *words.split())
    if status == 69 and "io_uring" in said:
        pytest.skip(said)
    assert status == 0, said
    return json.loads(said)


def connect(wait):
    return figures(f"connect --processes 16 --connections 32 --wait {wait}")


@pytest.mark.parametrize(
    "wait", ["select", "poll", "poll --duplicates 3", "select --duplicates 1024", "epoll"]
)
def test_select_poll_and_plain_epoll_wake_everyone(wait):
    assert connect(wait)["wakeups"] == pytest.approx(16, abs=1)


@pytest.mark.parametrize("wait", ["epoll-exclusive", "reuseport", "accept"])
def test_the_cures_wake_one(wait):
    assert connect(wait)["wakeups"] == pytest.approx(1, abs=0.5)


def test_io_uring_accepts():
    assert connect("io-uring --duplicates 2")["wakeups"] >= 0.5


def test_who_gets_the_connections():
    assert connect("epoll-exclusive")["busiest_process"] == 100
    assert connect("reuseport")["winners"] > 4


@pytest.mark.parametrize("wait", ["select", "poll", "epoll", "busy", "sigio"])
@pytest.mark.parametrize("idle", [0, 1100])
def test_every_wait_finds_the_active_socket_among_idle_ones(wait, idle):
    assert figures(f"idle --wait {wait} --descriptors {idle} --events 20")["wait_cpu_us"] > 0


@pytest.mark.parametrize(
    ("limit", "words", "status", "cause"),
    [
        ("--nproc=40", "connect --processes 32", 69, "needs 32 processes, where 30 is safe"),
        ("--nofile=64", "connect --processes 2 --duplicates 100", 69, "116 descriptors"),
        ("--nofile=64", "idle --descriptors 100", 69, "116 descriptors"),
        # With --check, so that a broken guard still starts nothing.
        ("--core=0", "connect --check --processes 16384 --duplicates 1019", 69, "wait queue"),
        ("--core=0", "connect --check --processes 16385", 2, "--processes"),
        ("--core=0", "connect --wait accept --duplicates 1", 2, "one descriptor"),
    ],
)
def test_what_is_unsafe_or_senseless_is_refused(limit, words, status, cause):
    expect_refusal(status, cause, "prlimit", limit, HERD, *words.split())


def test_check_measures_nothing():
    assert run(HERD, "connect", "--check", "--processes", 2) == (0, "")


def members(herd, children):
    while len(found := herd.members()) <= children:
        assert herd.status(0.005) is None
    return found


def expect_all_to_end(processes):
    deadline = time.monotonic() + PATIENCE
    for process in processes:
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline


@pytest.mark.parametrize(
    ("words", "children"),
    [
        ("connect --processes 4 --connections 1000000", 4),
        ("connect --wait accept --processes 4 --connections 1000000", 4),
        ("idle --wait busy --descriptors 1 --events 1000000", 1),
    ],
)
def test_no_child_outlives_a_killed_parent(words, children):
    with Process([HERD, *words.split()]) as herd:
        parent, *others = members(herd, children)
        parent.kill()
        expect_all_to_end(others)


def test_a_lost_child_ends_the_run():
    with Process([HERD, "connect", "--processes", 4, "--connections", 1_000_000]) as herd:
        _, *children = members(herd, 4)
        children[0].kill()
        assert herd.status(PATIENCE) == 1
        expect_all_to_end(children)
