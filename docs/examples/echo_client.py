#!/usr/bin/env python3
"""Sends each TEXT to the broker as a request, and prints each reply on a line."""

import argparse
import os
import socket
import struct
import sys
from typing import BinaryIO

MESSAGE, ERROR, CLIENT_HELLO, GOODBYE = 0, 1, 2, 10


def frame(kind: int, payload: bytes = b"") -> bytes:
    if len(payload) < 254:
        return struct.pack("!BB", len(payload), kind) + payload
    if len(payload) < 65536:
        return struct.pack("!BHB", 254, len(payload), kind) + payload
    return struct.pack("!BQB", 255, len(payload), kind) + payload


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ConnectionError("the broker closed the connection")
    return data


def read_frame(stream: BinaryIO) -> tuple[int, bytes]:
    length = read_exactly(stream, 1)[0]
    if length >= 254:
        length = int.from_bytes(read_exactly(stream, 2 if length == 254 else 8), "big")
    kind = read_exactly(stream, 1)[0]
    return kind, read_exactly(stream, length)


def read_reply(stream: BinaryIO) -> bytes:
    kind, payload = read_frame(stream)
    if kind == MESSAGE:
        return payload
    if kind in (ERROR, GOODBYE) and payload:
        # The text may come from a worker, so repr() keeps it from steering the terminal.
        raise RuntimeError(f"code {payload[0]}: {payload[1:].decode(errors='replace')!r}")
    raise RuntimeError(f"unexpected frame of kind {kind}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=5555)
    parser.add_argument("--timeout", type=float, default=30, help="seconds")
    parser.add_argument("text", nargs="+", metavar="TEXT")
    args = parser.parse_args()
    try:
        with socket.create_connection((args.host, args.port), args.timeout) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream = connection.makefile("rb")
            connection.sendall(frame(CLIENT_HELLO))
            for text in args.text:
                connection.sendall(frame(MESSAGE, os.fsencode(text)))
                sys.stdout.buffer.write(read_reply(stream) + b"\n")
                sys.stdout.buffer.flush()
    except TimeoutError:
        sys.exit(f"no reply from {args.host}:{args.port} in {args.timeout} s; is a worker running?")
    except (OSError, RuntimeError) as error:
        sys.exit(f"{args.host}:{args.port}: {error}")


if __name__ == "__main__":
    main()
