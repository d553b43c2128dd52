"""Levels 4, 5 and 8: no client keeps another waiting, and none costs much."""

import resource

from tools.levels import reading, site
from tools.levels.case import MOST_CONNECTIONS, OURS, Case, Level
from tools.levels.expectations import expect_service, expect_status, saying
from tools.levels.rest import expect_sleep
from tools.rig.client import Client
from tools.rig.script import Script
from tools.setup.errors import FailedError, UnavailableError

MANY = Level(4, "Many clients at once")
LARGE = Level(5, "Large replies to slow readers")
IDLE = Level(8, "10,000 idle connections on few threads", is_crowd=True)

CROWD = 50
PAUSES = (0, 150_000, 400_000)  # After so many bytes of a download.
IDLE_CONNECTIONS = 10_000
MOST_THREADS = 200  # Runtimes start one or two for each core.


def begin_requests(script: Script) -> list[Client]:
    """Client number n has sent all but the last line end of a request for n.txt."""
    clients = []
    for number in range(CROWD):
        clients.append(script.connect())
        clients[-1].deliver(script.request(f"{number}.txt")[:-2])
    return clients


@MANY.case(OURS, reading.BLOCKING)
def beside_a_slow_client(script: Script) -> None:
    """A client that has sent nothing, or half a request, keeps no other waiting."""
    script.connect()
    script.connect().deliver(script.request("hello.txt")[:10])
    expect_service(script, "beside a silent client and one with half a request")


@MANY.case(OURS, reading.STATE)
def each_gets_its_own(script: Script) -> None:
    """50 clients begin their requests, and finish them in the opposite order."""
    for number, client in reversed(list(enumerate(begin_requests(script)))):
        client.send(b"\r\n")
        client.expect(200, site.files()[f"{number}.txt"])


@MANY.case(OURS, reading.POLLING)
def waits_without_spinning(script: Script) -> None:
    """While no client sends anything, the server sleeps: it uses less than 5% of a core, and no
    thread wakes more than 75 times a second.
    """
    script.connect().deliver(script.request("hello.txt")[:10])
    expect_sleep(script, "while its one client is silent")


@LARGE.case(OURS, reading.SHORT_WRITES)
def slow_reader(script: Script) -> None:
    """A client that pauses gets every byte of a 16 MiB file, in order. So does one on a narrow
    connection, where the server's socket holds only about 100 KiB.
    """
    client = script.get("large.bin", small_buffer=True)
    client.stall()
    client.expect(200, site.files()["large.bin"])
    client.close()
    # A server that sends less than a megabyte for each event never fills loopback's socket.
    with saying("on a narrow connection"):
        client = script.get("medium.bin", narrow=True)
        for size in PAUSES:
            client.await_bytes(size)
            client.stall()
        client.expect(200, site.files()["medium.bin"])


@LARGE.case(OURS, reading.NONBLOCKING)
def beside_a_stalled_download(script: Script) -> None:
    """A client that has stopped reading keeps no other waiting, and costs no CPU."""
    for narrow in (False, True):
        stalled = script.get("large.bin", small_buffer=True, narrow=narrow)
        stalled.head()
        stalled.stall()
        expect_service(script, "beside a client that does not read its reply")
    expect_sleep(script, "while a client does not read its reply")


@LARGE.case(OURS, reading.SHARED_BUFFER)
def two_downloads(script: Script) -> None:
    """Two clients pause in turn while they read different files. Each gets only its own bytes."""
    clients = {name: script.get(name, narrow=True) for name in ("medium.bin", "other.bin")}
    for size in PAUSES:
        for name, client in clients.items():
            with saying(f"for {name}, beside another download"):
                client.await_bytes(size)
                client.stall()
        expect_service(script, "beside two downloads")
    for name, client in clients.items():
        with saying(f"for {name}, beside another download"):
            client.expect(200, site.files()[name])


@LARGE.case(OURS, reading.BACKPRESSURE)
def larger_than_memory(script: Script) -> None:
    """It can start to send a 1 GiB file, though it may use only 768 MiB of memory."""
    client = script.get("huge.bin")
    expect_status(client, 200)
    client.take(1 << 20)
    expect_sleep(script, "while a client does not read its reply")


def gather_idle(script: Script) -> None:
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < MOST_CONNECTIONS:
        raise UnavailableError(
            f"level 8 needs {MOST_CONNECTIONS:,} descriptors; raise the limit, `ulimit -Hn`"
        )
    # Small steps, so that it is told this rule before it meets the sandbox's limit on threads.
    for connections in range(100, IDLE_CONNECTIONS + 1, 100):
        script.gather(connections, script.request("hello.txt", close=False), site.HELLO)
        if (threads := script.server.threads()) > MOST_THREADS:
            raise FailedError(f"with {connections:,} connections it has {threads:,} threads")


@IDLE.case(OURS, reading.EPOLL)
def few_threads(script: Script) -> None:
    """With 10,000 connections it has at most 200 threads and processes, and sleeps."""
    gather_idle(script)
    expect_sleep(script, "while all its clients are idle")


@IDLE.case(OURS, reading.EPOLL)
def all_stay_open(script: Script) -> None:
    """On those threads it keeps all 10,000 open, answers on any of them, and takes a new client."""
    gather_idle(script)
    clients = list(script.clients)
    expect_service(script, "beside 10,000 idle connections")
    if closed := sum(not client.is_quiet(0) for client in clients):
        raise FailedError(f"it has closed {closed:,} of the idle connections")
    for client in clients[::499]:
        client.send(script.request("hello.txt", close=False))
        client.expect(200, site.HELLO)


def waits_with(mechanism: str) -> Case:
    """The case that --mechanism adds."""

    def check(script: Script) -> None:
        before = script.server.threads()
        begin_requests(script)
        held, mapped = script.server.descriptors(), " ".join(script.server.mapped_files())
        signs = {
            "threads": script.server.threads() - before >= CROWD // 2,
            "qt": "libQt6Network" in mapped,
            "io-uring": "anon_inode:[io_uring]" in held,
            "aio": "[aio]" in mapped,
            "epoll": "anon_inode:[eventpoll]" in held,
            "poll": True,
        }
        found = next(name for name, is_seen in signs.items() if is_seen)
        if found != mechanism:
            raise FailedError(f"with {CROWD} clients, it seems to wait with {found}")

    return Case("mechanism", f"It waits with {mechanism}.", "--mechanism", reading.BLOCKING, check)
