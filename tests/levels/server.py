#!/usr/bin/env python3
"""A solution of the own-server lab: one thread, and asyncio's loop on epoll."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

IDLE_SECONDS = float(os.environ.get("IDLE_SECONDS", 60))


def in_time(operation):
    return asyncio.wait_for(operation, IDLE_SECONDS)


async def send(writer, data):
    writer.write(data)
    await in_time(writer.drain())


def find(target):
    """The file that it names, or None."""
    with suppress(OSError, ValueError):
        path = Path("." + unquote(target.partition("?")[0])).resolve()
        path = path / "index.html" if path.is_dir() else path
        return path if path.is_file() and path.is_relative_to(Path.cwd()) else None


async def answer(reader, writer):
    """Answers one request, and returns whether another may follow."""
    head = await in_time(reader.readuntil(b"\r\n\r\n"))
    first, *lines = head.decode("latin-1").split("\r\n")
    fields = {name: value.strip() for name, _, value in (x.lower().partition(":") for x in lines)}
    words, length = first.split(), fields.get("content-length", "0")
    if len(words) != 3 or not length.isdecimal():
        await send(writer, b"HTTP/1.1 400 Bad Request\r\n\r\n")
        return False
    await in_time(reader.readexactly(int(length)))
    if path := find(words[1]):
        with path.open("rb") as file:
            left = os.fstat(file.fileno()).st_size
            await send(writer, b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % left)
            while words[0] != "HEAD" and left:
                if not (piece := file.read(min(left, 1 << 16))):
                    return False
                await send(writer, piece)
                left -= len(piece)
    else:
        await send(writer, b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
    return words[2] == "HTTP/1.1" and fields.get("connection") != "close"


async def serve(reader, writer):
    writer.transport.set_write_buffer_limits(0)  # So that drain() waits for every byte.
    with suppress(OSError, EOFError, ValueError, asyncio.TimeoutError, asyncio.LimitOverrunError):
        while await answer(reader, writer):
            pass
    writer.transport.abort()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
