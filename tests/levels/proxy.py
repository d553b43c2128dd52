#!/usr/bin/env python3
"""A solution of the own-proxy lab: asyncio's loop, and connections to the upstreams are kept."""

import asyncio
import itertools
import os
import re
import sys
import time
from contextlib import suppress

UPSTREAMS = [tuple(address.rsplit(":", 1)) for address in sys.argv[2:]]
UPSTREAM_SECONDS = float(os.environ.get("UPSTREAM_SECONDS", 60))
CACHE_BYTES = int(os.environ.get("CACHE_BYTES", 4 << 20))
PIECE_BYTES = 1 << 18
CHUNKED, UNTIL_CLOSE = "chunked", "until close"
HOP_FIELDS = {"connection", "keep-alive", "transfer-encoding"}
FAULTS = (OSError, EOFError, ValueError, asyncio.TimeoutError, asyncio.LimitOverrunError)

turns = itertools.count()
idle = {address: [] for address in UPSTREAMS}
cache = {}  # The one that was used longest ago is first.


class Head:
    def __init__(self, text, first_line):
        self.first, *lines = text.decode("latin-1").split("\r\n")[:-2]
        if not re.fullmatch(first_line, self.first):
            raise ValueError("a bad first line")
        self.words = self.first.split(" ")
        pairs = (line.split(":", 1) for line in lines)
        self.fields = [(name.lower(), value.strip()) for name, value in pairs]

    def values(self, wanted):
        lists = (value.lower().split(",") for name, value in self.fields if name == wanted)
        return [word.strip() for words in lists for word in words]

    def framing(self, otherwise):
        """CHUNKED or a length, if the head says."""
        if self.values("transfer-encoding"):
            return CHUNKED
        lengths = self.values("content-length")
        if len(set(lengths)) > 1 or not all(map(str.isdecimal, lengths)):
            raise ValueError("a bad length")
        return int(lengths[0]) if lengths else otherwise

    def passed_on(self, *own, without=()):
        dropped = {*HOP_FIELDS, *self.values("connection"), *without}
        if "transfer-encoding: chunked" in own:
            dropped.add("content-length")
        lines = [f"{name}: {value}" for name, value in self.fields if name not in dropped]
        return "\r\n".join([self.first, *lines, *own, "", ""]).encode("latin-1")


class Peer:
    """A connection. `seconds` limits each wait for it."""

    def __init__(self, reader, writer, seconds=None):
        self.reader, self.writer, self.seconds = reader, writer, seconds

    def in_time(self, operation):
        return asyncio.wait_for(operation, self.seconds) if self.seconds else operation

    async def send(self, data):
        self.writer.write(data)
        await self.in_time(self.writer.drain())

    async def until(self, end):
        return await self.in_time(self.reader.readuntil(end))

    async def some(self, most):
        return await self.in_time(self.reader.read(min(most, PIECE_BYTES)))

    async def counted(self, left):
        while left:
            if not (piece := await self.some(left)):
                raise EOFError
            left -= len(piece)
            yield piece

    async def chunk_size(self):
        return int((await self.until(b"\r\n")).partition(b";")[0], 16)

    async def body(self, framing):
        if framing == CHUNKED:
            while size := await self.chunk_size():
                async for piece in self.counted(size):
                    yield piece
                await self.until(b"\r\n")
            while await self.until(b"\r\n") != b"\r\n":
                pass  # A trailer.
        elif framing == UNTIL_CLOSE:
            while piece := await self.some(PIECE_BYTES):
                yield piece
        else:
            async for piece in self.counted(framing):
                yield piece

    def is_usable(self):
        return not (self.reader.at_eof() or self.writer.is_closing())

    def abort(self):
        self.writer.transport.abort()


async def relay(source, framing, sink, keeps=False):
    """Returns the body if it is to be kept, and is small enough."""
    in_chunks = framing in (CHUNKED, UNTIL_CLOSE)
    copy = bytearray() if keeps else None
    async for piece in source.body(framing):
        await sink.send(b"%x\r\n%b\r\n" % (len(piece), piece) if in_chunks else piece)
        if copy is not None:
            copy += piece
            copy = copy if len(copy) <= CACHE_BYTES // 4 else None
    if in_chunks:
        await sink.send(b"0\r\n\r\n")
    return copy


async def connect():
    first = next(turns)
    for step in range(len(UPSTREAMS)):
        address = UPSTREAMS[(first + step) % len(UPSTREAMS)]
        while idle[address]:
            if (upstream := idle[address].pop()).is_usable():
                return address, upstream
            upstream.abort()
        with suppress(ConnectionError):
            opening = asyncio.open_connection(*address)
            streams = await asyncio.wait_for(opening, UPSTREAM_SECONDS)
            return address, Peer(*streams, UPSTREAM_SECONDS)
    raise ConnectionRefusedError


async def call(client, request, framing):
    """Sends the request, and reads the head of its reply."""
    address, upstream = await connect()
    try:
        own = ["via: 1.1 ladder", *["transfer-encoding: chunked"] * (framing == CHUNKED)]
        await upstream.send(request.passed_on(*own))
        await relay(client, framing, upstream)
        reply = Head(await upstream.until(b"\r\n\r\n"), r"HTTP/1\.[01] \d{3}( .*)?")
        is_bare = request.words[0] == "HEAD" or reply.words[1] in ("204", "304")
        return address, upstream, reply, 0 if is_bare else reply.framing(UNTIL_CLOSE)
    except FAULTS:
        upstream.abort()  # Its reply may still come.
        raise


async def call_with_retry(client, request, framing):
    """The upstream may close a kept connection while the request is on its way."""
    if request.words[0] in ("GET", "HEAD") and framing == 0:
        with suppress(ConnectionError, EOFError):
            return await call(client, request, framing)
    return await call(client, request, framing)


def lifetime(request, reply):
    """For how many seconds of age the reply may be used again."""
    directives = dict(word.partition("=")[::2] for word in reply.values("cache-control"))
    if request.words[0] != "GET" or reply.words[1] != "200":
        return 0
    if request.values("authorization") or reply.values("vary"):
        return 0
    if directives.keys() & {"no-store", "private", "no-cache"}:
        return 0
    seconds = directives.get("s-maxage", directives.get("max-age", "0"))
    return int(seconds) if seconds.isdecimal() else 0


def store(key, reply, body, seconds):
    age = next(filter(str.isdecimal, reply.values("age")), 0)
    cache.pop(key, None)
    cache[key] = reply, body, time.monotonic() - int(age), seconds
    while sum(len(entry[1]) + 1000 for entry in cache.values()) > CACHE_BYTES:
        del cache[next(iter(cache))]


def stored(key, own):
    """A whole reply, if a fresh one is there."""
    if key not in cache:
        return None
    reply, body, born, seconds = cache[key]
    if (age := time.monotonic() - born) >= seconds:
        return None
    cache[key] = cache.pop(key)
    own = [*own, f"age: {int(age)}", f"content-length: {len(body)}"]
    return reply.passed_on(*own, without=("age", "content-length")) + body


async def refuse(client, status):
    await client.send(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
    return False


async def answer(client):
    """Answers one request, and returns whether another may follow."""
    try:
        request = Head(await client.until(b"\r\n\r\n"), r"[A-Z]+ \S+ HTTP/1\.1")
        framing = request.framing(0)
    except ValueError:
        return await refuse(client, 400)
    method, target, _ = request.words
    goes_on = "close" not in request.values("connection")
    own = [] if goes_on else ["connection: close"]
    key = (*request.values("host"), target)
    if method == "GET" and framing == 0 and (whole := stored(key, own)):
        await client.send(whole)
        return goes_on

    try:
        address, upstream, reply, framing = await call_with_retry(client, request, framing)
    except asyncio.TimeoutError:
        return await refuse(client, 504)
    except FAULTS:
        return await refuse(client, 502)
    if method not in ("GET", "HEAD"):
        cache.pop(key, None)
    if framing in (CHUNKED, UNTIL_CLOSE):
        own.append("transfer-encoding: chunked")
    seconds = lifetime(request, reply)
    try:
        await client.send(reply.passed_on(*own))
        body = await relay(upstream, framing, client, keeps=seconds > 0)
    except FAULTS:
        upstream.abort()  # The rest of this reply must reach nobody else.
        return False
    if body is not None:
        store(key, reply, body, seconds)
    if framing == UNTIL_CLOSE or "close" in reply.values("connection"):
        upstream.writer.close()
    else:
        idle[address].append(upstream)
    return goes_on


async def serve(reader, writer):
    client = Peer(reader, writer)
    with suppress(*FAULTS):
        while await answer(client):
            pass
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
