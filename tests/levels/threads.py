#!/usr/bin/env python3
"""A short server with a thread for each connection. It passes every level but 8."""

import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote


def find(target):
    """The file that it names, or None."""
    with suppress(OSError, ValueError):
        path = Path("." + unquote(target.partition("?")[0])).resolve()
        path = path / "index.html" if path.is_dir() else path
        return path if path.is_file() and path.is_relative_to(Path.cwd()) else None


def answer(client, lines):
    """Answers one request, and returns whether another may follow."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (line := lines.readline(8192 - len(head))):
            return False
        head += line
    first, *rest = head.decode("latin-1").split("\r\n")
    fields = {name: value.strip() for name, _, value in (x.lower().partition(":") for x in rest)}
    words, length = first.split(), fields.get("content-length", "0")
    if len(words) != 3 or not length.isdecimal() or int(length) > 1 << 20:
        client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        return False
    lines.read(int(length))
    if path := find(words[1]):
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
            if words[0] != "HEAD" and size and client.sendfile(file, 0, size) < size:
                return False
    else:
        client.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
    return words[2] == "HTTP/1.1" and fields.get("connection") != "close"


def serve(client):
    client.settimeout(float(os.environ.get("IDLE_SECONDS", 60)))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with client, client.makefile("rb") as lines, suppress(OSError):
        while answer(client, lines):
            pass
        client.shutdown(socket.SHUT_WR)
        while client.recv(1 << 16):  # Unread input would turn the close into a reset.
            pass


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    try:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()
    except OSError:
        time.sleep(0.1)
