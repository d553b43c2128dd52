import json
import os
import re
import shutil
from collections import Counter

import pytest

from tools.rig import building, naming
from tools.rig.recording.model import Event
from tools.rig.recording.reader import Reader
from tools.rig.recording.strace import role
from tools.rig.recording.tracer import Tracer
from tools.setup import stages
from tools.setup.errors import LadderError
from tools.watch.trace import model
from tools.watch.trace.events import NARRATOR, events_of
from tools.watch.trace.record import StuckError, trace_of

CLIENT = "5<TCP:[127.0.0.1:80->127.0.0.1:4000]>"
START_UP = f"""\
10 openat(AT_FDCWD</home/me>, "libc.so", O_RDONLY) = 3</lib/libc.so>
10 pwrite64(3<TCP:[127.0.0.1:80]>, "sqe a0 13 0 0 0", 11, -1) = -1 EINVAL (Invalid argument)
11 recvfrom({CLIENT},  <unfinished ...>
"""
REQUEST = f"""\
10 pwrite64(-1, "cqe a0 6 0", 10, -1) = -1 EINVAL (Invalid argument)
11 <... recvfrom resumed>"1<file> = 2) = \\"worker", 99, 0, NULL, NULL) = 7
11 read({CLIENT}, 0x7f00, 99) = -1 EAGAIN (Resource temporarily unavailable)
11 write(6<TCP:[127.0.0.1:80->127.0.0.1:4001]>, "x", 1) = 1
11 +++ exited with 0 +++
"""
SHUTDOWN = f"10 close({CLIENT}) = 0\n"


def events_in(log, before="", after="", peers=None):
    """The step comes at second 2, between `before` and `log`."""
    lines = [
        re.sub(r"^\d+ ", rf"\g<0>{second}.{number:06} ", line)
        for second, text in ((1, before), (3, log), (5, after))
        for number, line in enumerate(text.splitlines(keepends=True))
    ]
    with os.fdopen(os.memfd_create("log"), "w") as file:
        print(*lines, sep="", end="", file=file, flush=True)
        tracer = Tracer(file.fileno())
        tracer.follow_log()
        calls = tracer.calls(lambda fd, text: f"{fd}<{role(text, peers or {})}>")
        recording = Reader(tracer, 2, 6, {"client": "client"}).read("", calls)
    recording.events.append(Event("step", NARRATOR, "", 0, 0, meaning="Go"))
    return events_of(recording, 0, 2_000_000)


def test_a_log_becomes_the_events_of_one_request():
    events = events_in(REQUEST, START_UP, SHUTDOWN, {4001: "worker"})
    assert [(event.kind, event.thread, event.text) for event in events] == [
        ("step", 0, "Go"),
        ("complete", 1, "accept(listener) = client"),
        ("wait", 2, "recvfrom(client) = 7"),
        ("call", 2, "read(client) = EAGAIN"),
        ("call", 2, "write(worker) = 1"),
    ]
    assert events[2].detail == 'recvfrom(client, "1<file> = 2) = \\"worker", 99, 0, NULL, NULL) = 7'


def test_the_calls_and_addresses_of_arm64_are_understood():
    log = """\
10 mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE, -1, 0) = 0xffff9c000000
10 brk(NULL) = 0xaaaad1e21000
10 ppoll([], 0, NULL, NULL, 0) = 1
10 epoll_pwait(4<anon_inode:[eventpoll]>, [], 64, -1, NULL, 8) = 1
"""
    events = events_in(log)[1:]
    assert [(event.kind, event.text) for event in events] == [
        ("call", "mmap()"),
        ("call", "brk()"),
        ("wait", "ppoll() = 1"),
        ("wait", "epoll_pwait() = 1"),
    ]


def test_a_constant_or_flag_decides_what_a_call_is_for():
    log = f"""\
10 getsockopt(3<TCP:[127.0.0.1:80]>, SOL_TCP, TCP_INFO, "\\n", [32]) = 0
10 shutdown({CLIENT}, SHUT_WR) = 0
10 ioctl({CLIENT}, TIOCOUTQ, [1]) = 0
10 ioctl({CLIENT}, FIONREAD, [35]) = 0
10 pwrite64(-1, "sqe a0 12 3 0 0", 11, -1) = -1 EINVAL (Invalid argument)
10 pwrite64(-1, "sqe b0 12 0 0 0", 11, -1) = -1 EINVAL (Invalid argument)
"""
    events = events_in(log)[1:]
    assert [(event.text, event.purpose) for event in events] == [
        ("getsockopt(listener, TCP_INFO) = 0", "ask how many connections wait to be accepted"),
        ("shutdown(client, SHUT_WR) = 0", "send the FIN, but go on receiving"),
        ("ioctl(client, SIOCOUTQ) = 0", "ask how much output the peer has not acknowledged"),
        ("ioctl(client, FIONREAD) = 0", "ask how many bytes are waiting"),
        ("timeout_update()", "move the timeout to an earlier deadline"),
        ("timeout_remove()", "withdraw the timeout"),
    ]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 2}', '{"format_version": 1}'])
def test_a_bad_recording_is_refused(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(LadderError, match="--record"):
        model.load(tmp_path / "t.json")


def traceable(stage):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    if reason := building.why_not(stage):
        pytest.skip(f"{stage}: {reason}")


def submissions_and_transfers(trace):
    """What no race between threads, timer or other C library changes."""
    return Counter(
        (event.kind == "submit", event.purpose)
        for event in trace.events
        if (event.kind == "submit" and "timeout" not in event.text)
        or event.purpose.startswith(("send the", "read what", "take a"))
    )


@pytest.mark.parametrize("workload", model.WORKLOADS)
@pytest.mark.parametrize("stage", stages.all_stages(), ids=str)
def test_the_books_recording_is_what_the_stage_does_now(stage, workload):
    traceable(stage)
    recorded = model.load(model.recorded_path(stage.name, workload))
    fresh = trace_of(naming.resolve(stage.name, recorded.flags), workload)
    assert "send the reply" in [event.purpose for event in fresh.events]
    assert submissions_and_transfers(fresh) == submissions_and_transfers(recorded), "--record it"
    assert [e.text for e in recorded.events if e.kind != "step" and not e.purpose] == []


def test_the_rings_queues_are_seen(ladder):
    traceable(stages.resolve("io-uring"))
    result = ladder("trace", "5", "FILE", "--json", "--threads", "2")
    trace = json.loads(result.stdout)
    assert trace["flags"] == ["--threads", "2"]
    events = [(event["kind"], event["text"]) for event in trace["events"]]
    assert events.index(("submit", "read(file)")) < events.index(("complete", "read(file) = 4096"))


def test_a_second_thread_adds_only_the_calls_that_take_turns():
    """Chapter 03 says so."""
    traceable(stages.resolve("epoll"))
    one, two = (
        Counter(event.text for event in trace_of(naming.resolve(f"3 --threads {n}"), "http").events)
        for n in (1, 2)
    )
    assert [text for text in two - one if "epoll_ctl" in text] == [
        "epoll_ctl(listener, EPOLL_CTL_DEL) = 0",
        "epoll_ctl(listener, EPOLL_CTL_ADD) = 0",
    ]


def test_a_program_of_your_own_is_traced(ladder, own_server):
    result = ladder("trace", "--binary", own_server("client.recv(999); reply(client)"), "HTTP")
    assert result.returncode == 0
    assert re.search(r"sendto\(client\) = \d+ +send the reply", result.stdout)


def test_a_server_that_hangs_gives_a_trace_that_ends_where_it_does(own_server, monkeypatch):
    monkeypatch.setattr("tools.rig.script.PATIENCE_SECONDS", 1)
    server = naming.resolve(str(own_server("client.recv(999); client.recv(999)")))
    with pytest.raises(StuckError, match="gave up after 1 s") as caught:
        trace_of(server, "http")
    last = caught.value.trace.events[-1]
    assert (last.text, last.purpose) == ("recvfrom(client)", "has not returned")


@pytest.mark.parametrize("command", ["trace", "watch"])
def test_blocked_ptrace_gives_a_remedy(ladder, fake_program, command):
    fake_program("strace", "echo 'strace: ptrace(PTRACE_TRACEME): not permitted' >&2; exit 1")
    result = ladder(command, "epoll")
    assert result.returncode == 69
    assert "SYS_PTRACE" in result.stderr
