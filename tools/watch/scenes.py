"""The scenes: what the clients do, and at which millisecond."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.rig.recording.model import IDLE
from tools.rig.recording.tracer import ANY_SLEEP, PATIENCE_SECONDS
from tools.watch import disk
from tools.watch.clients import Clients, Connection
from tools.watch.trace.record import CLIENT_HELLO, MESSAGE, WORKER_HELLO

WARM_UP = "warm-up"  # The client that comes before the scene.
IDLE_CLIENTS = 100
BURST_CLIENTS = 8
WARM_UP_ROUNDS = 3  # Of the broker. Stage 06 starts a multishot receive after the second.


@dataclass(frozen=True)
class Scene:
    story: str
    play: Callable[[Clients, Path | None], None]  # With the folder, if the scene has files.
    threads: int = 1  # Unless the user gives --threads.
    protocol: str = "http"
    has_files: bool = False


def _request(line: str) -> bytes:
    return f"{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode()


def _get(clients: Clients, name: str, target: str = "/", method: str = "GET") -> Connection:
    connection, line = clients.connect(name), f"{method} {target}"
    connection.has_body = method != "HEAD"
    connection.send(_request(line), "asks", f"connects, and sends {line}", asks=True)
    return connection


def _warm_up(clients: Clients, target: str = "/") -> bool:
    """The first request loads code and fills caches. If it fails, it is all that the page shows."""
    first = _get(clients, WARM_UP, target)
    clients.await_replies()
    clients.settle()
    return first.peer.answered is not None


def _slow_client(clients: Clients, _site: Path | None) -> None:
    if not _warm_up(clients):
        return
    clients.begin()
    request = _request("GET /")
    clients.at(1)
    slow = clients.connect("slow")
    slow.send(request[:16], "starts", "connects, sends the first line of its request, and pauses")
    clients.at(5)
    _get(clients, "quick 1")
    _get(clients, "quick 2")
    clients.at(18)
    slow.send(request[16:], "finishes", "sends the rest of its request", asks=True)


def _crowd(clients: Clients, _site: Path | None) -> None:
    if not _warm_up(clients):
        return
    for _ in range(IDLE_CLIENTS):
        # With TCP_DEFER_ACCEPT, a client that sent nothing would not be accepted for a second.
        clients.connect(IDLE, "idle").send(b"GET ", "starts", "sends four bytes")
    clients.settle(PATIENCE_SECONDS)
    clients.begin()
    for number in (1, 2):
        clients.at(1 + 9 * (number - 1))
        _get(clients, f"active {number}")


def _burst(clients: Clients, _site: Path | None) -> None:
    if not _warm_up(clients):
        return
    clients.begin()
    clients.at(1)
    _get(clients, "alone")
    clients.at(6)
    for number in range(1, BURST_CLIENTS + 1):
        _get(clients, f"burst {number}")


def _cold_file(clients: Clients, site: Path | None) -> None:
    assert site
    ballast = disk.Ballast(site)
    if not _warm_up(clients, "/hot.bin"):
        return
    clients.sleeps = ANY_SLEEP
    with ThreadPoolExecutor(1) as helper:
        clients.begin()
        clients.at(1)
        reading = helper.submit(ballast.read)
        clients.patiently(lambda: ballast.is_being_read() or reading.done())
        clients.at(3)
        _get(clients, "cold", "/cold.bin")
        clients.at(5)
        _get(clients, "hot", "/hot.bin")
        clients.at(8)
        _get(clients, "head", "/head.bin", "HEAD")
        clients.await_replies()
        clients.settle()
        clients.others.append(reading.result())


def _broker(clients: Clients, _site: Path | None) -> None:
    worker = clients.connect("worker", "worker")
    worker.send(WORKER_HELLO, "says hello", "connects, and says that it is a worker")
    clients.settle()
    client = clients.connect("client")
    client.send(CLIENT_HELLO, "says hello", "connects, and says that it is a client")
    for _ in range(WARM_UP_ROUNDS):
        clients.settle()
        if not _round_trip(clients, client, worker):
            return
    clients.settle()
    clients.begin()
    clients.at(1)
    _round_trip(clients, client, worker)


def _round_trip(clients: Clients, client: Connection, worker: Connection) -> bool:
    for connection in (client, worker):
        connection.expect(len(MESSAGE))
    client.send(MESSAGE, "asks", "sends a request", asks=True)
    clients.patiently(lambda: worker.received >= len(MESSAGE) or not client.is_waiting)
    if worker.received < len(MESSAGE):
        return False
    clients.at(4)
    worker.send(MESSAGE, "replies", "sends its reply")
    return clients.await_replies() and client.peer.answered is not None


SCENES = {
    "slow-client": Scene(
        "A slow client sends the first line of its request, and pauses. Meanwhile two quick clients"
        " send whole requests. Must they wait for the slow one?",
        _slow_client,
    ),
    "crowd": Scene(
        f"{IDLE_CLIENTS} clients have connected, sent four bytes and fallen silent. Then two active"
        " clients make a request each. What do the idle ones cost?",
        _crowd,
    ),
    "burst": Scene(
        f"One client connects alone, and then {BURST_CLIENTS} connect at once. Which threads wake,"
        " and which get the connections?",
        _burst,
        threads=4,
    ),
    "cold-file": Scene(
        "The client cold asks for a file that must come from the disk. Then hot asks for one in"
        " memory, and head only for a file's headers. Must they wait for the disk too? The delay is"
        " injected: the scene keeps the real disk busy with a large read, whose time varies.",
        _cold_file,
        has_files=True,
    ),
    "broker": Scene(
        "A client sends a request through the broker to a worker, and the reply comes back. How"
        " does it get from one connection to the other?",
        _broker,
        threads=2,
        protocol="broker",
    ),
}
