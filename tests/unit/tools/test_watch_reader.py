"""From strace's log to a recording, with logs that are written here."""

import os
import time

import pytest

from tools.rig.recording import model
from tools.rig.recording.reader import MAX_CALLS, Reader
from tools.rig.recording.strace import role
from tools.rig.recording.tracer import Tracer
from tools.setup.errors import LadderError
from tools.watch.moments import moments

LISTENER = "3<TCP:[127.0.0.1:80]>"
A, B = (f"{fd}<TCP:[127.0.0.1:80->127.0.0.1:400{fd}]>" for fd in (5, 6))
PEERS = {4005: "a", 4006: "b"}
REFUSED = ", 20, -1) = -1 EINVAL (Invalid argument) <0.000010>"


def read(log, sleeps=None):
    """The scene lasts from second 1 to second 2."""
    with os.fdopen(os.memfd_create("log"), "w") as file:
        print(log, end="", file=file, flush=True)
        tracer = Tracer(file.fileno())
        tracer.follow_log()
        tracer.sleeps = sleeps or {}
        calls = tracer.calls(lambda fd, text: f"{fd}<{role(text, PEERS)}>")
        return Reader(tracer, 1.0, 2.0, {"a": "a", "b": "b"}).read("server", calls)


def test_what_is_ready_is_named_on_x86_and_on_arm64():
    epoll = "4<anon_inode:[eventpoll]>"
    event = "{events=EPOLLIN, data={u32=99, u64=99}}"
    recording = read(f"""\
10 0.100000 epoll_ctl({epoll}, EPOLL_CTL_ADD, {B}, {event}) = 0 <0.000010>
10 1.100000 epoll_pwait({epoll}, [{event}], 64, -1, NULL, 8) = 1 <0.000010>
10 1.200000 ppoll([{{fd={LISTENER}, events=POLLIN}}, {{fd={A}, events=POLLOUT}}, ...], 70, NULL, \
NULL, 0) = 1 ([{{fd=5, revents=POLLOUT}}]) <0.000010>
10 1.300000 pselect6(7, [{A} {B}], NULL, NULL, NULL, NULL) = 2 (in [5 6]) <0.000010>
""")
    assert [(call.result, call.clients, call.watched) for call in recording.events] == [
        ("ready: b (EPOLLIN)", ["b"], 0),
        ("ready: a (POLLOUT)", ["a"], 70),
        ("ready: a (in), b (in)", ["a", "b"], 2),
    ]


def test_only_a_call_in_which_the_thread_was_seen_asleep_is_blocked():
    log = f"""\
10 1.100000 recvfrom({A}, "x", 9, 0, NULL, NULL) = 1 <0.200000>
10 1.400000 recvfrom({A},  <unfinished ...>
11 1.450000 getpid() = 10 <0.000010>
10 1.500000 <... recvfrom resumed>"", 9, 0, NULL, NULL) = 0 <0.100000>
11 1.550000 +++ exited with 0 +++
10 1.600000 accept({LISTENER}, """
    recording = read(log, {10: [(1.41, 1.42, False), (1.7, 1.71, False)]})
    own = [event for event in recording.events if event.who == "thread 1"]
    assert [(e.with_result, e.sleep, e.start, e.end, e.unfinished) for e in own] == [
        ("recvfrom(a) = 1 byte", "", 100_000, 300_000, False),
        ("recvfrom(a) = end of input", "blocked", 400_000, 500_000, False),
        ("accept(listener)", "blocked", 600_000, 1_000_000, True),
    ]
    assert recording.threads[1] == model.Thread("thread 2", 450_000, 550_000)
    assert recording.counts() == "2 threads, 3 system calls, 1 wake-up"


def test_an_operation_lasts_from_the_call_that_submits_it_to_the_one_that_brings_its_result():
    enter = "io_uring_enter(4<anon_inode:[io_uring]>, 2, 1, IORING_ENTER_GETEVENTS, NULL, 8)"
    recording = read(f"""\
10 1.010000 pwrite64({LISTENER}, "sqe 1 13 0 0 0"{REFUSED}
10 1.020000 pwrite64({A}, "sqe 2 27 2 0 0"{REFUSED}
10 1.100000 {enter} = 2 <0.100000>
10 1.210000 pwrite64(-1, "cqe 1 6 0"{REFUSED}
10 1.220000 pwrite64(-1, "cqe 2 35 2"{REFUSED}
10 1.230000 pwrite64({B}, "sqe 3 19 0 0 64"{REFUSED}
10 1.300000 {enter} = 1 <0.100000>
10 1.410000 pwrite64(-1, "cqe 2 -104 0"{REFUSED}
""")
    first, second = recording.calls
    operations = [event for event in recording.events if event.kind == "operation"]
    assert [(one.with_result, one.start, one.end) for one in operations] == [
        ("accept(listener) = b", 100_000, 220_000),
        ("recv(a) = 35 bytes", 100_000, 220_000),
        ("recv(a) = ECONNRESET (connection reset by peer)", 220_000, 410_000),
        ("close(b) = no completion, unless it fails", 300_000, 300_000),
    ]
    assert first.result == "2 submitted, 2 completed"
    assert "It submits close(b). It returns with the result of recv(a)." in second.meaning


def test_a_completion_that_comes_after_the_call_is_not_dated_back_to_it():
    recording = read(f"""\
10 1.020000 pwrite64({A}, "sqe 2 27 0 0 0"{REFUSED}
10 1.100000 io_uring_enter(4<anon_inode:[io_uring]>, 1, 0, 0, NULL, 8) = 1 <0.100000>
10 1.500000 pwrite64(-1, "late 2 35 0"{REFUSED}
""")
    receive, call = recording.events
    assert (receive.end, call.end, call.result) == (500_000, 200_000, "1 submitted, 0 completed")


def test_a_call_ends_after_the_act_that_it_learns_of_whatever_strace_says():
    with os.fdopen(os.memfd_create("log"), "w") as file:
        tracer = Tracer(file.fileno())
        print(f"10 {time.time() - 1:.6f} accept({LISTENER}, ", end="", file=file, flush=True)
        connects = tracer.now()
        print(f"NULL, NULL) = {A} <0.000010>", file=file, flush=True)
        tracer.follow_log()
        assert tracer.calls(lambda fd, _: str(fd))[0].end >= connects


def test_what_a_call_gives_is_told_at_its_start_and_what_it_learns_at_its_end():
    recording = read(f"""\
10 1.100000 recvfrom({A}, "x", 9, 0, NULL, NULL) = 1 <0.100000>
10 1.300000 sendto({A}, "x", 1, 0, NULL, 0) = 1 <0.100000>
10 1.500000 sendto({A}, "x", 1, 0, NULL, 0) = -1 EPIPE (Broken pipe) <0.100000>
""")
    assert [moment.time for moment in moments(recording.events)] == [200_000, 300_000, 600_000]


@pytest.mark.parametrize("sleeps", [[], [(1.11, 1.12, True)]])
def test_an_operation_says_whether_its_thread_was_blocked(sleeps):
    block = "{aio_data=0x10, aio_lio_opcode=IOCB_CMD_PREAD, aio_fildes=8</cold.bin>, aio_nbytes=9}"
    log = f"10 1.100000 io_submit(0x7f, 1, [{block}]) = 1 <0.056000>\n"
    operation = read(log, {10: sleeps}).events[0]
    assert ("the thread is blocked for 56.0 ms" in operation.meaning) == bool(sleeps)


def tcp_info(state, unacked):
    return f'SOL_TCP, TCP_INFO, "{state}' + "\\0" * 23 + f'{unacked}\\0\\0\\0\\20"..., [232]) = 0'


AGAIN = "= -1 EAGAIN (Resource temporarily unavailable)"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (f"getsockopt({LISTENER}, " + tcp_info("\\n", "\\3"), "= 3 connections waiting"),
        (f"getsockopt({LISTENER}, " + tcp_info("\\n", '\\"'), "{tcpi_unacked=34, ...}, [232]"),
        (f"getsockopt({A}, " + tcp_info("\\1", "\\2"), "the state of the connection"),
        (f"getsockopt({A}, SOL_SOCKET, SO_ERROR, [ECONNRESET], [4]) = 0", "value is ECONNRESET"),
        (f"ioctl({A}, FIONREAD, [35]) = 0", "= 35 bytes waiting"),
        (f"fcntl({A}, F_GETFL) = 0x802 (flags O_RDWR|O_NONBLOCK)", "fcntl(a) = O_RDWR|O_NONBLOCK"),
        (f"sendfile({A}, 8</page>, NULL, 9) {AGAIN}", "no room"),
        (f"futex(0x7f, FUTEX_WAIT_PRIVATE, 2, NULL) {AGAIN}", "no need to sleep"),
        (f'recvfrom({A}, "x", 9, MSG_PEEK, NULL, NULL) = 1', "leave it unread"),
        (f"poll([{{fd={A}, events=POLLIN}}], 1, 0) = 0 (Timeout)", "without waiting"),
        ("epoll_wait(4<anon_inode:[eventpoll]>, [], 64, 0) = 0", "without waiting"),
        ("io_uring_enter(4<anon_inode:[io_uring]>, 2, 0, 0, NULL, 8) = 2", "without waiting"),
        ("io_uring_enter(4<anon_inode:[io_uring]>, 0, 1, 1, NULL, 8) = 0", "to wait for compl"),
        ("clone(child_stack=NULL, flags=SIGCHLD) = 11", "start a process"),
        ("mmap(NULL, 9, PROT_READ, MAP_SHARED, 8</page>, 0) = 0x7f0000000000", "map a file"),
        (f'shutdown({A}, SHUT_RDWR) = 0\n10 1.2 read({A}, "", 9) = 0', "The server itself"),
    ],
)
def test_a_call_is_explained_by_its_arguments_and_its_answer(call, words):
    event = read(f"10 1.1 {call} <0.000010>\n").events[-1]
    assert words in f"{event.with_result} {event.meaning} {event.detail}"


def test_an_aio_poll_gives_its_bits_and_not_a_number():
    block = f"{{aio_data=0x10, aio_lio_opcode=IOCB_CMD_POLL, aio_fildes={A}, aio_buf=POLLIN}}"
    recording = read(f"""\
10 1.100000 io_submit(0x7f, 1, [{block}]) = 1 <0.000010>
10 1.200000 io_pgetevents(0x7f, 1, 9, [{{data=0x10, obj=0x20, res=195, res2=0}}], NULL) = 1 <0.1>
""")
    assert recording.events[0].with_result == "poll(a) = ready (POLLIN)"


def test_text_that_looks_like_a_descriptor_or_a_result_is_not_one():
    log = f'10 1.1 write(1<pipe:[7]>, "{A} 5<a> {{data=1, obj=1, res=1) = 2", 9) = 9 <0.000010>\n'
    (call,) = read(log).events
    assert (call.with_result, call.clients) == ("write(pipe) = 9 bytes", [])


def test_a_long_recording_keeps_its_start_and_its_end():
    log = "".join(f"10 1.{n:06} getpid() = 10 <0.000000>\n" for n in range(2 * MAX_CALLS))
    recording, half = read(log), MAX_CALLS // 2
    assert [event.start for event in recording.events] == [*range(half), *range(3 * half, 4 * half)]
    assert recording.gap == [half, 3 * half] and f"{MAX_CALLS:,} calls" in recording.problems[0]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 2}', '{"format_version": 1}'])
def test_a_bad_recording_is_refused(tmp_path, text):
    (tmp_path / "scene.json").write_text(text)
    with pytest.raises(LadderError, match="--record"):
        model.load(tmp_path / "scene.json")
