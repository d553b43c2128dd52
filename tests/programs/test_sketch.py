"""A server of one file: a stage's sketch, the first server or the poll server."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from running import PATIENCE, connect, run, settle

from tools.rig import launch, naming
from tools.rig.script import Script
from tools.setup import examples

REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
BODY = b"<!DOCTYPE html>\n<title>I/O Ladder</title>\n<h1>I/O Ladder</h1>\n"
FIRST, QT = "first", "00-qt-baseline"

# A reader's copy, with a page that no socket takes at once and a handler that interrupts calls.
LARGE_PAGE = bytes(range(251)) * 40_000
CHANGES = """
#include <csignal>
const std::string large_page = [] {
  std::string bytes(251 * 40000, 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  return bytes;
}();
const std::string_view page = large_page;
"""


@pytest.fixture(scope="module")
def sketch(request):
    name = request.config.getoption("server")
    return naming.resolve(name if examples.find(name) else f"{name} --sketch")


@pytest.fixture(scope="module")
def source(sketch):
    return sketch.example.source if sketch.example else sketch.stage.folder / "sketch.cpp"


@pytest.fixture(scope="module")
def copied_program(source, tmp_path_factory):
    """Alone in a folder, and built with the line at its top."""
    text, folder = source.read_text(), tmp_path_factory.mktemp("copy")
    if "QTcpServer" in text and run("pkg-config", "--exists", "Qt6Network")[0] != 0:
        pytest.skip("this Qt has no pkg-config files")
    line = re.search(r"^//   (g\+\+ .* -o (\w+).*)$", text, re.MULTILINE)
    changed, count = re.subn(r'constexpr std::string_view page =(?:\n +".*")+;\n', CHANGES, text)
    assert count == 1
    (folder / source.name).write_text(changed)
    subprocess.run(line[1], shell=True, cwd=folder, check=True)
    return folder / line[2]


@pytest.fixture
def start():
    """Each server must still run at the test's end."""
    with ExitStack() as cleanup:
        processes = []

        def start_one(program, descriptors=1024):
            server = cleanup.enter_context(
                launch.serving("prlimit", f"--nofile={descriptors}", program, 0)
            )
            processes.append(server.process)
            return cleanup.enter_context(Script(server, patience=PATIENCE))

        yield start_one
        for process in processes:
            assert process.status() is None and "Sanitizer" not in process.output(), (
                process.output()
            )


@pytest.fixture
def script(start, sketch):
    return start(sketch.path)


@pytest.fixture
def copy(start, copied_program):
    return start(copied_program)


def expect_page(client):
    assert client.rest().partition(b"\r\n\r\n")[2] == BODY
    client.close()


def expect_large_page(client):
    is_whole = client.rest() == LARGE_PAGE
    assert is_whole, "the page came changed or cut"
    client.close()


def expect_only_the_listener(script):
    def sockets():
        return sum(name.startswith("socket:") for name in script.server.descriptors())

    assert script.loop.until(lambda: sockets() == 1, PATIENCE), "a client's socket is still open"


def test_the_reply_is_http(script):
    assert script.server.process.output() == f"listening on 127.0.0.1:{script.server.port}\n"
    client = connect(script, REQUEST.replace(b"/", b"/anything", 1))
    head = client.head()
    assert (head.status, client.body(head)) == (200, BODY)
    assert (head.fields["content-length"], head.fields["connection"]) == (str(len(BODY)), "close")


@pytest.mark.parametrize("whole", [REQUEST, b"GET / HTTP/1.0\n\n"])
def test_a_request_in_pieces_is_answered_only_at_its_end(script, whole):
    client = script.connect()
    for byte in whole:
        settle(script)
        assert client.is_quiet(0)
        client.send(bytes([byte]))
    expect_page(client)


def test_a_client_that_has_finished_sending_is_answered(script):
    client = connect(script, REQUEST)
    client.half_close()
    expect_page(client)


def test_late_input_does_not_reset_the_connection(script):
    # More than the kernel holds, so the server must go on reading after its reply.
    expect_page(connect(script, REQUEST + bytes(16 << 20)))


def test_a_head_without_end_is_refused(script):
    client = connect(script, b"GET /" + b"a" * 20_000)
    assert client.rest().startswith(b"HTTP/1.1 431 ")
    client.close()
    expect_page(connect(script, REQUEST))


def test_clients_that_vanish_leave_nothing_open(script):
    for sent in (b"", REQUEST[:9], REQUEST):
        for leave in ("close", "reset"):
            for waits in (False, True):
                client = connect(script, sent)
                if waits:
                    settle(script)
                getattr(client, leave)()
    expect_page(connect(script, REQUEST))
    expect_only_the_listener(script)


@pytest.mark.not_for(FIRST, reason="this is its wall")
def test_many_clients_at_once_are_answered_in_any_order(script):
    clients = [connect(script, REQUEST[:9]) for _ in range(400)]
    expect_page(connect(script, REQUEST))
    # Stopped, it meets more input at once than a queue or a pool of buffers has room for.
    os.kill(script.server.process.pid, signal.SIGSTOP)
    assert script.loop.until(lambda: set(script.server.thread_states().values()) == {"T"}, PATIENCE)
    for client in clients[1:]:
        client.send(REQUEST[9:] + bytes(32 << 10))
    os.kill(script.server.process.pid, signal.SIGCONT)
    for client in reversed(clients[1:]):
        expect_page(client)


@pytest.mark.not_for(FIRST, reason="it has one client's descriptor at most")
def test_without_descriptors_it_sleeps_and_then_recovers(start, sketch):
    # From the start, because io_uring reads the limit when an accept is submitted.
    script = start(sketch.path, descriptors=24)
    # UBSan needs a pipe when it first meets a type, so one client is served to the very end.
    expect_page(connect(script, REQUEST))
    settle(script)
    clients = [script.connect() for _ in range(24)]
    assert script.loop.until(lambda: "accept" in script.server.process.output(), PATIENCE)
    settle(script)
    for client in clients:
        client.send(REQUEST)
        expect_page(client)


@pytest.mark.skipif(not shutil.which("ab"), reason="ab is missing; install apache2-utils")
def test_ab(script):
    _, report = run("ab", "-n", 300, "-c", 10, script.server.url("/"))
    assert re.search(r"Complete requests: +300\nFailed requests: +0\nTotal", report)


def test_a_port_in_use_is_named(script, sketch):
    done = subprocess.run([sketch.path, str(script.server.port)], capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"") and b"bind: " in done.stderr


@pytest.mark.parametrize("words", [[], [""], ["http"], ["80x"], ["-1"], ["65536"], ["0", "0"]])
def test_a_bad_port_is_refused(sketch, words):
    done = subprocess.run([sketch.path, *words], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (2, b"") and b"port" in done.stderr


def interrupt(script):
    # Twice: a blocked send first returns what it has taken, and only then fails with EINTR.
    for _ in range(2):
        settle(script)
        for thread in script.server.thread_states():
            os.kill(thread, signal.SIGUSR1)  # Linux prefers the thread that has this id.
    settle(script)


def test_in_a_copy_short_writes_and_interrupted_calls_lose_nothing(copy):
    interrupt(copy)
    client = connect(copy, REQUEST[:9])
    interrupt(copy)
    client.send(REQUEST[9:])
    assert not client.is_quiet(PATIENCE)
    client.send(b"late input")
    interrupt(copy)
    expect_large_page(client)


def test_in_a_copy_a_client_that_vanishes_during_the_reply_raises_no_sigpipe(copy):
    for _ in range(3):
        # A reset after the end of input makes the next send fail with EPIPE.
        client = connect(copy, REQUEST)
        client.half_close()
        assert not client.is_quiet(PATIENCE)
        client.close()
    connect(copy, REQUEST).close()
    expect_large_page(connect(copy, REQUEST))
    expect_only_the_listener(copy)


@pytest.mark.not_for(QT, reason="Qt closes a socket at the end of its input")
def test_in_a_copy_the_end_of_input_does_not_cut_the_reply(copy):
    client = connect(copy, REQUEST)
    client.half_close()
    settle(copy)
    expect_large_page(client)


@pytest.mark.not_for(FIRST, reason="this is its wall")
def test_in_a_copy_clients_that_do_not_read_delay_no_other(copy):
    stalled = [connect(copy, REQUEST) for _ in range(5)]
    for client in stalled:
        assert not client.is_quiet(PATIENCE)
    expect_large_page(connect(copy, REQUEST))
    expect_large_page(stalled[0])
