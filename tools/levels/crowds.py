"""Levels 4, 5 and 8: no client keeps another waiting, and none costs much."""

import resource
from collections.abc import Callable

from tools.levels import site
from tools.levels.case import OURS, Case, Level, expect_sleep
from tools.levels.client import CaseError, Client
from tools.levels.server import MOST_CONNECTIONS, Server
from tools.setup.errors import UnavailableError

MANY = Level(4, "Many clients at once")
LARGE = Level(5, "Large replies to slow readers")
IDLE = Level(8, "10,000 idle connections on few threads")

CROWD = 50
IDLE_CONNECTIONS = 10_000
MOST_THREADS = 200  # Runtimes start one or two for each core.


def expect_service(server: Server, beside: str) -> None:
    try:
        server.get("hello.txt").expect(200, site.HELLO)
    except CaseError as error:
        raise CaseError(f"beside {beside}, a new client was not served: {error}") from None


def begin_requests(server: Server) -> list[Client]:
    """Client number n has sent all but the last line end of a request for n.txt."""
    clients = []
    for number in range(CROWD):
        clients.append(server.connect())
        clients[-1].deliver(server.request(f"{number}.txt")[:-2])
    return clients


@MANY.case(OURS)
def beside_a_slow_client(server: Server) -> None:
    """A client that has sent nothing, or half a request, keeps no other waiting."""
    server.connect()
    server.connect().deliver(server.request("hello.txt")[:10])
    expect_service(server, "a silent client and one with half a request")


@MANY.case(OURS)
def each_gets_its_own(server: Server) -> None:
    """50 clients begin their requests, and finish them in the opposite order."""
    for number, client in reversed(list(enumerate(begin_requests(server)))):
        client.send(b"\r\n")
        client.expect(200, site.files()[f"{number}.txt"])


@MANY.case(OURS)
def waits_without_spinning(server: Server) -> None:
    """While no client sends anything, the server uses less than 5% of a core."""
    server.connect().deliver(server.request("hello.txt")[:10])
    expect_sleep(server, "while its one client is silent")


@LARGE.case(OURS)
def slow_reader(server: Server) -> None:
    """A client that pauses gets every byte of a 16 MiB file, in order."""
    client = server.get("large.bin", small_buffer=True)
    client.stall()
    client.expect(200, site.files()["large.bin"])


@LARGE.case(OURS)
def beside_a_stalled_download(server: Server) -> None:
    """A client that has stopped reading keeps no other waiting, and costs no CPU."""
    stalled = server.get("large.bin", small_buffer=True)
    stalled.head()
    stalled.stall()
    expect_service(server, "a client that does not read its reply")
    expect_sleep(server, "while a client does not read its reply")


@LARGE.case(OURS)
def larger_than_memory(server: Server) -> None:
    """It can start to send a 1 GiB file, though it may use only 768 MiB of memory."""
    client = server.get("huge.bin")
    if (status := client.head().status) != 200:
        raise CaseError(f"the status should be 200, and is {status}")
    client.take(1 << 20)


def gather_idle(server: Server, after_each_batch: Callable[[int], None]) -> list[Client]:
    """Each has had a reply, so the server has really accepted it."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < MOST_CONNECTIONS:
        raise UnavailableError(
            f"level 8 needs {MOST_CONNECTIONS:,} descriptors; raise the limit, `ulimit -Hn`"
        )
    clients: list[Client] = []
    while len(clients) < IDLE_CONNECTIONS:
        try:
            batch = [server.connect() for _ in range(CROWD)]
            for client in batch:
                client.send(server.request("hello.txt", close=False))
            for client in batch:
                client.expect(200, site.HELLO)
        except CaseError as error:
            raise CaseError(f"with {len(clients):,} connections open, {error}") from None
        clients += batch
        after_each_batch(len(clients))
    return clients


@IDLE.case(OURS)
def few_threads(server: Server) -> None:
    """With 10,000 connections it has at most 200 threads and processes, and uses no CPU."""

    def count(connections: int) -> None:
        if connections % 500 == 0 and (threads := server.threads()) > MOST_THREADS:
            raise CaseError(f"with {connections:,} connections it has {threads:,} threads")

    gather_idle(server, count)
    expect_sleep(server, "while all its clients are idle")


@IDLE.case(OURS)
def all_stay_open(server: Server) -> None:
    """It keeps all 10,000 open, answers on any of them, and still takes a new client."""
    clients = gather_idle(server, lambda _: None)
    expect_service(server, "10,000 idle connections")
    if closed := sum(not client.is_quiet(0) for client in clients):
        raise CaseError(f"it has closed {closed:,} of the idle connections")
    for client in clients[::499]:
        client.send(server.request("hello.txt", close=False))
        client.expect(200, site.HELLO)


def waits_with(mechanism: str) -> Case:
    """The case that --mechanism adds."""

    def check(server: Server) -> None:
        before = server.threads()
        begin_requests(server)
        held, mapped = server.descriptors(), server.memory_map()
        signs = {
            "threads": server.threads() - before >= CROWD // 2,
            "qt": "libQt6Network" in mapped,
            "io-uring": "anon_inode:[io_uring]" in held,
            "aio": "[aio]" in mapped,
            "epoll": "anon_inode:[eventpoll]" in held,
            "poll": True,
        }
        found = next(name for name, is_seen in signs.items() if is_seen)
        if found != mechanism:
            raise CaseError(f"with {CROWD} clients, it seems to wait with {found}")

    return Case("mechanism", f"It waits with {mechanism}.", "--mechanism", check)
