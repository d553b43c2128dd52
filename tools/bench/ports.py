"""The ports that servers listen on, and what closed connections leave behind on them."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.bench.processes import VoidError

LOOPBACK = "127.0.0.1"
RELEASE_SECONDS = 10


@contextmanager
def reserved() -> Iterator[int]:
    """A port for every HTTP server of a run, in turn.

    A closed connection stays in TIME_WAIT for a minute, unless a new one has the same two ports.
    With a new port for each server, seconds of ab fill the kernel's table. The kernel then answers
    late packets with resets, and ab loses requests. One port needs an entry for each client port
    at most. Servers can share this binding by setting SO_REUSEADDR; nobody gets it by chance.
    """
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield int(holder.getsockname()[1])


def free(count: int) -> list[int]:
    """For programs that cannot listen on port 0 and say what they got."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [int(each.getsockname()[1]) for each in sockets]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for_release(port: int) -> None:
    """A server's workers, or its ring, can hold the listener for a moment after it has exited."""
    deadline = time.monotonic() + RELEASE_SECONDS
    while accepts(port):
        if time.monotonic() > deadline:
            raise VoidError(f"an earlier server left something listening on port {port}")
        time.sleep(0.01)


@contextmanager
def explaining_overflow() -> Iterator[None]:
    """Adds the likely cause to a failure during which the TIME_WAIT table was full."""
    before = _overflows()
    try:
        yield
    except VoidError as error:
        if _overflows() == before:
            raise
        raise VoidError(
            f"{error}. The kernel's TIME_WAIT table was full, which can make it reset connections; "
            "raise the sysctl net.ipv4.tcp_max_tw_buckets to 65536 or more, and stop other load"
        ) from error


def _overflows() -> str | None:
    names, values = map(str.split, Path("/proc/net/netstat").read_text().splitlines()[:2])
    return dict(zip(names, values, strict=True)).get("TCPTimeWaitOverflow")
