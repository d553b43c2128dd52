"""Reads HTTP replies out of what a client has received, and says in words what is wrong with one.

Each reader is a generator. When it needs more input it yields what it is waiting for, so one
reader serves a client that waits and a client that goes on in the background.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

from tools.setup.errors import FailedError

MAX_HEAD_BYTES = 64 << 10
MAX_BODY_BYTES = 64 << 20

Result = TypeVar("Result")
Reading = Generator[str, None, Result]


@dataclass(frozen=True)
class Head:
    status: int
    fields: dict[str, str]  # By name, in lower case. A repeated field's values are joined.
    lines: tuple[tuple[str, str], ...] = ()  # The same names and values, not joined.


def head_of(text: bytes, status: int = 0) -> Head:
    """A request's has no status."""
    if re.search(rb"(?<!\r)\n", text):
        raise FailedError(f"each line of a head must end in \\r\\n, and got {shown(text)}")
    found = re.findall(r"\n([^:\r]+):([^\r]*)", text.decode("latin-1"))
    lines = tuple((name.lower(), value.strip()) for name, value in found)
    fields: dict[str, str] = {}
    for name, value in lines:
        fields[name] = f"{fields[name]}, {value}" if name in fields else value
    return Head(status, fields, lines)


class Input:
    def __init__(self) -> None:
        self.unread = bytearray()
        self.has_ended = False

    def add(self, more: bytes) -> None:
        if len(self.unread) > MAX_BODY_BYTES:
            raise FailedError(f"the reply is longer than {MAX_BODY_BYTES >> 20} MiB")
        self.unread += more
        self.has_ended = not more

    def head(self) -> Reading[Head]:
        while not (end := re.search(rb"\n\r?\n", self.unread)):
            if len(self.unread) > MAX_HEAD_BYTES:
                raise FailedError(f"the reply's head does not end: {shown(self.unread)}")
            awaited = "the empty line that ends the reply's head" if self.unread else "a reply"
            yield from self._more(awaited)
        head = yield from self.take(end.end())
        if not (found := re.match(rb"HTTP/1\.[01] (\d{3})(?: [^\n]*)?\r?\n", head)):
            raise FailedError(f"a reply must start like 'HTTP/1.1 200 OK', and got {shown(head)}")
        return head_of(head, int(found[1]))

    def body(self, head: Head) -> Reading[bytes]:
        """It may end in any of the three ways of RFC 9112, section 6.3."""
        if head.fields.get("transfer-encoding", "").lower() == "chunked":
            return self._chunks()
        if (length := head.fields.get("content-length")) is None:
            return self.rest("the server to close, since the reply has no Content-Length")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            raise FailedError(f"Content-Length is {length!r}, which is not a number")
        return self.take(int(length))

    def hold(self, size: int) -> Reading[None]:
        while len(self.unread) < size:
            yield from self._more("more of the reply" if self.unread else "a reply")

    def take(self, size: int) -> Reading[bytes]:
        while (missing := size - len(self.unread)) > 0:
            yield from self._more(f"the last {missing:,} of {size:,} bytes of the body")
        taken = bytes(self.unread[:size])
        del self.unread[:size]
        return taken

    def rest(self, awaited: str) -> Reading[bytes]:
        while not self.has_ended:
            yield awaited
        return (yield from self.take(len(self.unread)))

    def _chunks(self) -> Reading[bytes]:
        body = bytearray()
        while len(body) <= MAX_BODY_BYTES:
            line = yield from self._line()
            if not (size := re.fullmatch(rb"([0-9a-fA-F]{1,15})([ \t]*;.*)?\r\n", line)):
                raise FailedError(
                    f"a chunk must start with its size and \\r\\n, and got {shown(line)}"
                )
            count = int(size[1], 16)
            body += yield from self.take(count)
            end = yield from self._line()
            while count == 0 and b":" in end:  # A trailer field.
                end = yield from self._line()
            if end != b"\r\n":
                raise FailedError(f"a chunk must end with \\r\\n, and got {shown(end)}")
            if count == 0:
                return bytes(body)
        raise FailedError(f"the reply is longer than {MAX_BODY_BYTES >> 20} MiB")

    def _line(self) -> Reading[bytes]:
        while b"\n" not in self.unread:
            yield from self._more("the rest of a chunk")
        return (yield from self.take(self.unread.index(b"\n") + 1))

    def _more(self, awaited: str) -> Reading[None]:
        if self.has_ended:
            raise FailedError(
                f"the server closed the connection while the client waited for {awaited}"
            )
        yield awaited


def shown(data: bytes | bytearray) -> str:
    more = f" and {len(data) - 100:,} more bytes" if len(data) > 100 else ""
    return repr(bytes(data[:100]))[1:] + more


def difference(got: bytes, expected: bytes, source: str = "the file") -> str:
    pairs = enumerate(zip(got, expected, strict=False))
    at = next((index for index, (a, b) in pairs if a != b), min(len(got), len(expected)))
    return (
        f"the body has {len(got):,} bytes and {source} has {len(expected):,}; from byte {at:,}, "
        f"the body has {shown(got[at : at + 20])} and {source} has {shown(expected[at : at + 20])}"
    )
