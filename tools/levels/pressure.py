"""Level 9: the machine misbehaves, and so do the clients."""

import errno
import os
import resource
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import psutil

from tools.levels import reading, site
from tools.levels.case import OURS, AfterKillError, Level
from tools.levels.expectations import (
    expect_numbered,
    expect_refusal,
    expect_service,
    expect_status,
    numbered,
    saying,
    says_close,
)
from tools.levels.rest import expect_sleep
from tools.rig.client import Client
from tools.rig.effort import BusyError
from tools.rig.far_end import backlog, far_end
from tools.rig.replies import difference
from tools.rig.script import Script
from tools.setup.errors import FailedError, UnableError

PRESSURE = Level(9, "Under pressure")

MIB = 1 << 20
BURST = 40  # The least backlog that a runtime asks for is Java's 50.
SPARE_DESCRIPTORS = 8
RETRIES_A_SECOND = 300  # Of accept.
DEEP_PIPELINE = 5000  # The shortest replies to so many overfill a narrow connection.
BATCHES, BATCH_CLIENTS, CLIENT_REQUESTS = 10, 500, 3
LEAK_BYTES = 1 << 10  # For each request.


def require_control(script: Script, purpose: str) -> None:
    if not script.server.process:
        raise UnableError(f"it must start the server itself, to {purpose}")


@contextmanager
def stopped(script: Script) -> Iterator[None]:
    """As by Ctrl-Z and fg. Whatever the block does, the server finds all of it waiting at once."""

    def has_stopped() -> bool:
        server.ask_each(psutil.Process.suspend)  # Again, for a child that is new.
        return all(state in "TtXZ" for state in server.thread_states().values())

    require_control(script, "stop it")
    server = script.server
    script.settle(script.patience)
    try:
        if not script.eventually(has_stopped):
            raise BusyError("the server's threads did not stop for SIGSTOP")
        yield
    finally:
        server.ask_each(psutil.Process.resume)


@PRESSURE.case(OURS, reading.EINTR)
def stop_and_continue(script: Script) -> None:
    """`SIGSTOP` and `SIGCONT` may end a waiting call with `EINTR`. No client notices."""
    whole = script.request("hello.txt")
    silent, begun = script.connect(), script.connect()
    begun.deliver(whole[:10])
    stalled = script.get("large.bin", small_buffer=True)
    stalled.stall()
    with stopped(script):
        pass
    script.settle(script.patience)
    with saying("after SIGSTOP and SIGCONT"):
        for client, rest in ((silent, whole), (begun, whole[10:])):
            client.send(rest)
            client.expect(200, site.HELLO)
        stalled.expect(200, site.files()["large.bin"])
    expect_service(script, "after SIGSTOP and SIGCONT")


@PRESSURE.case(OURS, reading.EDGES)
def burst(script: Script) -> None:
    """40 clients connect and send their requests while the server is stopped. All are served."""
    counts = [600] + [2] * (BURST - 1)
    with stopped(script):
        for number, count in enumerate(counts):
            with saying(f"with {number} clients in the listener's queue", reading.BACKLOG):
                client = script.connect()
            client.send(numbered(script, count))
    for client, count in zip(script.clients, counts, strict=True):
        with saying(f"of {BURST} clients that came at once, {client.history.name} was not served"):
            expect_numbered(client, count)


@PRESSURE.case(OURS, reading.ACCEPTING)
def gone_before_accept(script: Script) -> None:
    """A client may reset its connection while that waits in the listener's queue."""
    with stopped(script):
        script.connect().reset()
        script.get("hello.txt").reset()
    expect_service(script, "after two clients left its queue")
    script.settle(script.patience)
    expect_service(script, "after two clients left its queue")


@contextmanager
def few_descriptors(script: Script) -> Iterator[None]:
    limits = {}

    def lower(member: psutil.Process) -> None:
        limits[member.pid] = usual = member.rlimit(resource.RLIMIT_NOFILE)
        member.rlimit(resource.RLIMIT_NOFILE, (member.num_fds() + SPARE_DESCRIPTORS, usual[1]))

    def restore(member: psutil.Process) -> None:
        member.rlimit(resource.RLIMIT_NOFILE, limits.get(member.pid, max(limits.values())))

    script.server.ask_each(lower)
    yield
    script.server.ask_each(restore)


@PRESSURE.case(OURS, reading.EMFILE)
def out_of_descriptors(script: Script) -> None:
    """While `accept` fails with `EMFILE`, the server neither ends nor spins. When clients leave,
    it serves those that have waited, unless it has closed them.
    """
    require_control(script, "lower its limit on descriptors")
    expect_service(script, "with no other client")
    script.settle(script.patience)
    with few_descriptors(script), saying("with no free descriptor"):
        *others, last = (script.connect() for _ in range(3 * SPARE_DESCRIPTORS))
        for client in others:
            client.offer(b"G")  # For a server that defers its accept.
        last.offer(script.request("hello.txt"))
        expect_sleep(script, "while clients wait", RETRIES_A_SECOND, reading.EMFILE)
    for client in others:
        client.reset()
    with saying("when descriptors were free again"):
        last.wait_for_end("a reply, or the end of its connection")
    expect_service(script, "when descriptors were free again")


@PRESSURE.case(OURS, reading.SHORT_WRITES)
def never_reads(script: Script) -> None:
    """Clients pipeline 5,000 requests and read nothing, so that even the send of a short head can
    block or be short. Others are served, and these later get every reply.
    """
    kinds = [("GET", "empty.txt", 200), ("GET", "7.txt", 200), ("HEAD", "hello.txt", 200)]
    waiting = []
    for method, name, status in [*kinds, ("GET", "absent.txt", 404)]:
        client = script.connect(narrow=True)
        one = script.request(name, method=method, close=False)
        client.send(one)
        if says_close(head := expect_status(client, status)) and status == 404:
            continue
        body = b"" if method == "HEAD" else client.body(head)
        # This fills the client's window. Many short replies would make the server's socket grow.
        client.send(script.request("small.bin", close=False))
        client.stall()
        count = client.offer(one * DEEP_PIPELINE) // len(one)
        waiting.append((client, count, method, status, body))
        client.stall()
        with saying(f"beside a client that pipelines {method} /{name}", reading.NONBLOCKING):
            expect_service(script, "and does not read")
    expect_sleep(script, "while clients do not read their replies")
    for client, count, method, status, body in waiting:
        client.expect(200, site.files()["small.bin"])
        for number in range(count):
            with saying(f"for request {number + 3:,} of {client.history.name}"):
                head = expect_status(client, status)
                if method == "GET" and (got := client.body(head)) != body and status == 200:
                    raise FailedError(difference(got, body))


def memory_bytes(script: Script) -> tuple[int, int]:
    """What it has touched, and what it has allocated. Files that it has mapped do not count."""
    each = script.server.ask_each(psutil.Process.memory_info)
    return sum(one.rss - one.shared for one in each), sum(one.data for one in each)


@PRESSURE.case(OURS, reading.BACKPRESSURE)
def flood(script: Script) -> None:
    """A client that sends requests without end, and reads nothing, costs less than 128 MiB."""
    expect_service(script, "with no other client")
    before = memory_bytes(script)[0]
    one = script.request("large.bin", close=False)
    block, client = one * (MIB // len(one)), script.connect(small_buffer=True)
    for _ in range(256):
        is_taken = client.offer(block) == len(block)
        if not is_taken:
            expect_sleep(script, "while a client does not read its replies")
        if memory_bytes(script)[0] - before > 128 * MIB:
            raise FailedError("it holds over 128 MiB for a client that has read nothing")
        if not is_taken:
            break
    expect_service(script, "beside a client that floods it")


@PRESSURE.case("RFC 9110, 5.4", reading.LIMITS)
def endless_head(script: Script) -> None:
    """A head of 300 KB does no harm. One of 4 MiB is refused, with an error's status or by closing,
    whether it has one line or many.
    """
    whole = script.request("hello.txt")
    neighbour = script.connect()
    neighbour.deliver(whole[:-2])
    large = script.connect()
    large.offer(script.request("hello.txt", f"Field: {'x' * 300_000}"))
    with saying("after a head of 300 KB"):
        large.wait_for_end("a reply, or the end of its connection")
    line = b"Field: " + b"x" * 1000 + b"\r\n"
    for start, piece in ((b"GET /", b"x"), (whole[:-2] + b"Field: ", b"x"), (whole[:-2], line)):
        client = script.connect()
        client.offer(start + piece * (4 * MIB // len(piece) + 1))
        with saying("after 4 MiB of one head"):
            expect_refusal(client)
        client.reset()
    with saying("after other clients' long heads"):
        neighbour.send(b"\r\n")
        neighbour.expect(200, site.HELLO)


@PRESSURE.case("RFC 9112, 6.3", reading.rfc(9110, "8.6"))
def bad_lengths(script: Script) -> None:
    """A `Content-Length` that is negative or no number is refused. A huge one does no harm, and
    does not wrap round to a small one.
    """
    for length in ("-1", "-70", "five"):
        client = script.connect()
        client.send(script.request("hello.txt", f"Content-Length: {length}", close=False))
        with saying(f"for a Content-Length of {length}"):
            expect_refusal(client)
    for huge in (1 << 31, 1 << 32, 1 << 40, (1 << 63) - 1, 1 << 64):
        client = script.connect()
        head = script.request("hello.txt", f"Content-Length: {huge}", close=False)
        client.deliver(head + script.request("7.txt"))
        script.settle(script.patience)
        if is_connected(client):
            client.half_close()
        with saying(f"for a Content-Length of {huge}"):
            if site.files()["7.txt"] in client.wait_for_end("the server to close"):
                raise FailedError("it took the body's first bytes for the next request")
    expect_service(script, "after requests with bad lengths")


def is_connected(client: Client) -> bool:
    """It is not, after a reset."""
    try:
        return bool(client.socket.getpeername())
    except OSError:
        return False


@PRESSURE.case(OURS, reading.LEAKS)
def no_leak(script: Script) -> None:
    """Its memory stops growing: it keeps less than 1 KiB of a request, and 3 KiB of a client."""
    requests = BATCH_CLIENTS * CLIENT_REQUESTS
    serve_a_batch(script)
    last, growths = memory_bytes(script), []
    for _ in range(BATCHES):
        serve_a_batch(script)
        now = memory_bytes(script)
        touched, allocated = ((new - old) / requests for new, old in zip(now, last, strict=True))
        if max(touched, allocated) < LEAK_BYTES:
            return
        last = now
        growths.append(allocated)
    # A garbage collector's heap grows too, but it is allocated in a few large steps.
    if min(growths) >= LEAK_BYTES:
        raise FailedError(
            f"its memory grew throughout {BATCHES * requests:,} requests, by about"
            f" {median(growths) / 1024:,.0f} KiB for each"
        )


def serve_a_batch(script: Script) -> None:
    count = CLIENT_REQUESTS - 1
    requests = numbered(script, count) + script.request("absent.txt")
    for _ in range(BATCH_CLIENTS // 5):
        clients = [script.connect() for _ in range(5)]
        for client in clients:
            client.send(requests)
        for client in clients:
            expect_numbered(client, count)
            client.expect(404)
            client.reset()
    script.settle(script.patience)


@contextmanager
def download(script: Script, name: str) -> Iterator[Client]:
    """A stalled one, of a new copy of large.bin."""
    (script.site.folder / name).write_bytes(site.files()["large.bin"])
    try:
        client = script.connect(small_buffer=True)
        client.send(script.request(name, close=False))
        client.await_bytes(1)
        client.stall()
        yield client
    finally:
        (script.site.folder / name).unlink()


@PRESSURE.case(OURS, reading.FILES)
def file_shrinks(script: Script) -> None:
    """If a file is cut short during a download, the server closes that connection, and goes on."""
    with download(script, "shrinks.bin") as client, saying("after the file was cut short"):
        os.truncate(script.site.folder / "shrinks.bin", 0)
        try:
            client.expect(200)  # It may have read the whole file already.
        except FailedError:
            if not client.has_ended:
                raise
    expect_service(script, "after a file was cut short")


@PRESSURE.case(OURS, reading.FILES)
def file_is_replaced(script: Script) -> None:
    """If another file takes its name during a download, the client still gets all of the first."""
    with download(script, "replaced.bin") as client, saying("after the file was replaced"):
        (new := script.site.folder / "new.bin").write_bytes(site.files()["other.bin"])
        new.replace(script.site.folder / "replaced.bin")
        client.expect(200, site.files()["large.bin"])


@PRESSURE.case(OURS, reading.NAGLE)
def nothing_held_back(script: Script) -> None:
    """No part of a short reply waits in the server's socket for the client's delayed ACK."""
    client = script.connect()
    held = quick = 0
    # A reply that is only late shows neither, since the machine may be busy.
    for _ in range(200):
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
        start = time.monotonic()
        client.send(script.request("hello.txt", close=False))
        client.await_bytes(1)
        script.loop.pause(0.005)
        end = far_end(client.socket)
        script.loop.pause(0.005)
        held += end is not None and end.unsent_bytes > client.arrived_bytes()
        client.expect(200, site.HELLO)
        quick += time.monotonic() - start < 0.035  # An ACK is delayed for 40 ms.
        if quick == 10:
            return
        if held == 10:
            raise FailedError("the end of each reply waits about 40 ms, for the ACK of its start")
    raise BusyError("the machine is too busy to show whether a reply is held back")


@PRESSURE.case(OURS, reading.TIME_WAIT)
def restart(script: Script) -> None:
    """When it has been killed, a new server can have its port at once."""
    require_control(script, "kill it")
    server, client = script.server, script.get("hello.txt")
    client.expect(200, site.HELLO)
    client.rest()
    client.close()
    server.ask_each(psutil.Process.kill)
    script.eventually(lambda: backlog(server.host, server.port) is None)
    with socket.socket(client.socket.family) as successor:
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            successor.setsockopt(socket.SOL_SOCKET, option, 1)
        try:
            successor.bind((server.host, server.port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise AfterKillError("a new server's bind() fails with EADDRINUSE") from None
