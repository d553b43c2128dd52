"""The ports that servers listen on, and what closed connections leave behind on them."""

import random
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tools.rig.processes import Process
from tools.setup.errors import FailedError

LOOPBACK = "127.0.0.1"
RELEASE_SECONDS = 10
PORTS = range(10_000, 32_768)  # Below those that the kernel gives to clients.

Address = tuple[str, int]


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


def unused() -> int:
    """For a program that must be told a port. With its two bytes swapped, as by a missing htons(),
    it is another port that any user may have.
    """
    while True:
        port = random.choice(PORTS)
        high, low = divmod(port, 256)
        if low >= 4 and low != high:
            with suppress(OSError), socket.socket() as trial:
                trial.bind(("", port))
                return port


def listeners(process: Process) -> list[Address]:
    """Asks the kernel, so that the program need print nothing. They are in the order of opening."""
    found = []
    for member in process.members():
        with suppress(psutil.Error):
            found += listening(member.net_connections("tcp"))
    return list(dict.fromkeys(found))


def listening(sockets: list[Any]) -> list[Address]:
    """Those of psutil's sockets that listen."""
    in_order = sorted(sockets, key=lambda each: each.fd)
    return [tuple(each.laddr) for each in in_order if each.status == psutil.CONN_LISTEN]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for_release(port: int) -> None:
    """A server's workers, or its ring, can hold the listener for a moment after it has exited."""
    deadline = time.monotonic() + RELEASE_SECONDS
    while accepts(port):
        if time.monotonic() > deadline:
            raise FailedError(f"an earlier server left something listening on port {port}")
        time.sleep(0.01)


@contextmanager
def explaining_overflow() -> Iterator[None]:
    """Adds the likely cause to a failure during which the TIME_WAIT table was full."""
    before = _overflows()
    try:
        yield
    except FailedError as error:
        if _overflows() == before:
            raise
        raise FailedError(
            f"{error}. The kernel's TIME_WAIT table was full, which can make it reset connections; "
            "raise the sysctl net.ipv4.tcp_max_tw_buckets to 65536 or more, and stop other load"
        ) from error


def _overflows() -> str | None:
    names, values = map(str.split, Path("/proc/net/netstat").read_text().splitlines()[:2])
    return dict(zip(names, values, strict=True)).get("TCPTimeWaitOverflow")
