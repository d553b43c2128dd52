"""Reads the log that `strace -f -yy` writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

UNFINISHED = " <unfinished ...>"
STRING = r'"(?:[^"\\]|\\.)*"'
# A descriptor with strace's note on it, such as 5<TCP:[127.0.0.1:80->127.0.0.1:4000]>.
DESCRIPTOR = r"\d+<((?:->|<[^>]*>|[^<>])*)>"


@dataclass(frozen=True)
class Call:
    thread: int
    name: str
    arguments: str
    result: str
    began: int  # Offsets into the log.
    ended: int


def read_calls(log: str, peers: dict[int, str]) -> Iterator[Call]:
    """The calls, in the order in which they returned, with a word in place of each descriptor.

    `peers` names the far end of a connection by its port.
    """
    unfinished: dict[str, tuple[int, str]] = {}
    for line in re.finditer(r"^(\d+) +(.*)\n", log, re.MULTILINE):
        thread, text = line.groups()
        began = line.start()
        # When another thread interrupts, strace splits a call over two lines.
        if text.endswith(UNFINISHED):
            unfinished[thread] = began, text.removesuffix(UNFINISHED)
            continue
        if (resumed := re.match(r"<\.\.\. \w+ resumed>", text)) and thread in unfinished:
            began, first_part = unfinished.pop(thread)
            text = first_part + text[resumed.end() :]
        text = re.sub(r"(?<=\(AT_FDCWD)<[^>]*>", "", text)
        text = re.sub(
            f"{STRING}|{DESCRIPTOR}",
            lambda found: found[0] if found[1] is None else role(found[1], peers),
            text,
        )
        if call := re.fullmatch(r"(\w+)\((.*)\) += (.*)", text):
            yield Call(int(thread), call[1], call[2], call[3], began, line.end())


def role(description: str, peers: dict[int, str]) -> str:
    """What a descriptor is to the server."""
    if connection := re.match(r"TCP.*->.*:(\d+)\]$", description):
        return peers.get(int(connection[1]), "client")
    if description.startswith(("TCP", "socket")):
        # A socket whose connection has ended has no address left.
        return "listener" if re.search(r":\d+\]$", description) else "client"
    if inode := re.match(r"anon_inode:\[?(\w+)", description):
        return {"eventpoll": "epoll", "io_uring": "ring"}.get(inode[1], inode[1])
    if "eventfd" in description:
        return "eventfd"
    if description.startswith("pipe"):
        return "pipe"
    return "folder" if description.endswith("/site") else "file"
