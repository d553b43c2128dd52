"""The requests that the clients send, and the replies that the upstreams send."""

import os
import random
from email.utils import formatdate
from functools import cache
from http.client import responses
from itertools import cycle
from typing import Literal

from tools.rig.upstream import Exchange

# How the end of a body is marked. Each reads as a part of a sentence.
Framing = Literal["with Content-Length", "in chunks", "that ends with its connection"]
LENGTH: Framing = "with Content-Length"
CHUNKS: Framing = "in chunks"
CLOSE: Framing = "that ends with its connection"

MIB = 1 << 20
CHUNK_SIZES = (1, 26, 4000, 70_000, 20 * MIB)
LAST_CHUNK = b"0\r\n\r\n"


def new_target() -> str:
    """One that no cache has seen."""
    return f"/{os.urandom(4).hex()}"


def new_body(size: int = 0) -> bytes:
    """One that no proxy can guess, and that no other reply has."""
    return os.urandom(size) if size else f"Reply {os.urandom(6).hex()}.\n".encode()


@cache
def large_body() -> bytes:
    """More than the sockets on its way can hold. No buffer's size is a multiple of its period."""
    return (random.Random(0).randbytes(1_000_003) * 34)[: 32 * MIB]


def chunk(data: bytes) -> bytes:
    return b"%X\r\n%b\r\n" % (len(data), data)


def framed(body: bytes, framing: Framing) -> bytes:
    if framing != CHUNKS:
        return body
    chunks, start, sizes = [], 0, cycle(CHUNK_SIZES)
    while piece := body[start : start + next(sizes)]:
        chunks.append(chunk(piece))
        start += len(piece)
    return b"".join([*chunks, LAST_CHUNK])


def framing_field(size: int, framing: Framing) -> str:
    fields = {LENGTH: f"Content-Length: {size}", CHUNKS: "Transfer-Encoding: chunked"}
    return fields.get(framing, "Connection: close")


def reply_head(
    exchange: Exchange, *fields: str, status: int = 200, caching: str = "no-store"
) -> bytes:
    """`caching` is the value of Cache-Control, if it is to have one."""
    lines = [f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}"]
    lines.append(f"Date: {formatdate(usegmt=True)}")
    if caching:
        lines.append(f"Cache-Control: {caching}")
    if exchange.is_last and "Connection: close" not in fields:
        lines.append("Connection: close")
    return "\r\n".join([*lines, *fields, "", ""]).encode()


def reply(
    exchange: Exchange,
    body: bytes,
    *fields: str,
    status: int = 200,
    framing: Framing = LENGTH,
    caching: str = "no-store",
) -> None:
    """For HEAD and for status 304, the body is described and not sent."""
    if status != 204:
        fields = (*fields, framing_field(len(body), framing))
    head = reply_head(exchange, *fields, status=status, caching=caching)
    has_body = exchange.method != "HEAD" and status not in (204, 304)
    exchange.connection.send(head + framed(body, framing) if has_body else head)
    finish(exchange, closes="Connection: close" in fields)


def finish(exchange: Exchange, closes: bool = False) -> None:
    """All of the reply has been given to its connection."""
    if closes or exchange.is_last:
        exchange.connection.close()
    else:
        exchange.connection.await_request()
