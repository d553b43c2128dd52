"""The scene of a proxy: a client stops reading, and the upstream must stop sending."""

import itertools
import socket
from contextlib import suppress

from tools.rig.client import Client
from tools.rig.script import Script, request
from tools.rig.upstream import Connection, Exchange

LARGE = "/large"
PIECE = bytes(16 << 10)
LARGE_BYTES = 64 << 20  # More than the kernel's buffers hold.
MUST_WAIT, NEVER_WAITED = "must wait", "never waited"  # Steps of the upstream.


def play(script: Script) -> None:
    [upstream] = script.upstreams
    upstream.answer = _answer
    slow = script.connect(name="slow", narrow=True)
    slow.send(request(LARGE))
    if not script.patiently(lambda: upstream.exchanges):
        return
    large = upstream.exchanges[0].connection
    slow.stall()
    script.settle(script.patience)

    script.begin()
    script.at(1)
    slow.history.note("not reading", "has asked for a large reply, and reads none of it")
    _note_the_upstream(large)

    script.at(4)
    quick = script.in_background("quick")
    quick.send(request("/"), "asks", "connects, and sends GET /", asks=True)
    quick.collect_reply()
    script.await_replies()

    script.at(8)
    slow.history.note("reads", "begins to read")
    read_bytes = _read_until_it_sends(script, slow, large)
    slow.history.note("stops", f"has read {read_bytes:,} bytes, and stops again")
    script.at(10)
    _note_the_upstream(large)


def _answer(exchange: Exchange) -> None:
    connection = exchange.connection
    pieces = LARGE_BYTES // len(PIECE) if exchange.target == LARGE else 0
    # With a small buffer, little must be read before the upstream can send again.
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, len(PIECE))
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {pieces * len(PIECE)}\r\nConnection: close\r\n\r\n"
    connection.send(head.encode(), itertools.repeat(PIECE, pieces))
    connection.close()


def _note_the_upstream(large: Connection) -> None:
    so_far = f"has sent {large.sent_bytes:,} bytes of the large reply"
    if large.is_sending:
        large.upstream.history.note(MUST_WAIT, f"{so_far}, and its socket has no room for more")
    else:
        large.upstream.history.note(NEVER_WAITED, f"{so_far}; nothing made it wait")


def _read_until_it_sends(script: Script, slow: Client, large: Connection) -> int:
    sent_before, read_bytes = large.sent_bytes, 0

    def has_sent() -> bool:
        nonlocal read_bytes
        with suppress(OSError):
            read_bytes += len(slow.socket.recv(len(PIECE)))
        return large.sent_bytes > sent_before or not large.is_sending

    script.patiently(has_sent)
    return read_bytes
