"""Reads the log that `strace -f -ttt -T -yy` writes."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

UNFINISHED = " <unfinished ...>"
STRING = r'"(?:[^"\\]|\\.)*"'
# A descriptor with strace's note on it, such as 5<TCP:[127.0.0.1:80->127.0.0.1:4000]>.
DESCRIPTOR = r"(\d+)<((?:->|<[^>]*>|[^<>])*)>"
KEYWORDS = r"EPOLL_CTL_\w+|FUTEX_(?:WAIT|WAKE)|SHUT_\w+|\b(?:SO|TCP|F)_[A-Z_]+|FIONREAD|[ST]IOCOUTQ"
# strace's names for constants that the source calls something else.
SPELLINGS = {
    "TIOCOUTQ": "SIOCOUTQ",
    "SO_RCVTIMEO_OLD": "SO_RCVTIMEO",
    "SO_SNDTIMEO_OLD": "SO_SNDTIMEO",
}

# Gives the text to put in place of a descriptor, from its number and strace's note.
Namer = Callable[[int, str], str]


@dataclass(frozen=True)
class Call:
    thread: int
    name: str
    arguments: str
    result: str  # Empty if it had not returned when the log ended.
    ended: int  # An offset into the log.
    start: float  # Seconds since 1970.
    end: float

    @property
    def without_strings(self) -> str:
        """The arguments, without text that could be mistaken for other arguments."""
        return re.sub(STRING, '""', self.arguments)

    @property
    def keyword(self) -> str:
        """The one constant among the arguments that says what the call does, if there is one."""
        found = re.search(KEYWORDS, self.without_strings)
        return SPELLINGS.get(found[0], found[0]) if found else ""


def read_calls(log: str, name: Namer) -> Iterator[Call]:
    """The calls in the order in which they returned, and then those that have not."""
    unfinished: dict[int, tuple[float, str]] = {}
    for line in re.finditer(r"^(\d+) +([\d.]+) (.*)(\n)?", log, re.MULTILINE):
        thread, start = int(line[1]), float(line[2])
        text, seconds = line[3], 0.0
        if duration := re.search(r" <(\d+\.\d+)>$", text[-20:]):
            text, seconds = text.removesuffix(duration[0]), float(duration[1])
        text = _named(text, name)
        end = start + seconds
        # When another thread interrupts, strace splits a call over two lines.
        if (resumed := re.match(r"<\.\.\. \w+ resumed>", text)) and thread in unfinished:
            end = start
            start, first_part = unfinished.pop(thread)
            text = first_part + text[resumed.end() :]
        if text.startswith("+++"):
            unfinished.pop(thread, None)
        elif text.endswith(UNFINISHED) or not line[4]:
            unfinished[thread] = start, text.removesuffix(UNFINISHED)
        elif call := re.fullmatch(r"(\w+)\((.*)\) += (.*)", text):
            yield Call(thread, call[1], call[2], call[3], line.end(), start, end)
    for thread, (start, text) in unfinished.items():
        if call := re.fullmatch(r"(\w+)\((.*?),? *", text):
            yield Call(thread, call[1], call[2], "", len(log), start, math.inf)


def endings(log: str) -> dict[int, float]:
    """When each thread that has ended did so."""
    lines = re.findall(r"^(\d+) +([\d.]+) \+\+\+ ", log, re.MULTILINE)
    return {int(thread): float(time) for thread, time in lines}


def _named(text: str, name: Namer) -> str:
    return re.sub(
        f"{STRING}|{DESCRIPTOR}",
        lambda found: found[0] if found[1] is None else name(int(found[1]), found[2]),
        re.sub(r"(?<=AT_FDCWD)<[^>]*>", "", text),
    )


def ports_of(description: str) -> tuple[int, ...]:
    """A connection's own port and its peer's. Empty for any other descriptor."""
    connection = re.match(r"TCP.*:(\d+)->.*:(\d+)\]$", description)
    return tuple(map(int, connection.groups())) if connection else ()


def role(description: str, peers: dict[int, str]) -> str:
    """What a descriptor is to the server. `peers` names the far end of a connection by its port."""
    if ports := ports_of(description):
        _, peers_port = ports
        return peers.get(peers_port, "client")
    if description.startswith(("TCP", "socket")):
        # A socket whose connection has ended has no address left.
        return "listener" if re.search(r":\d+\]$", description) else "client"
    if inode := re.match(r"anon_inode:\[?(\w+)", description):
        return {"eventpoll": "epoll", "io_uring": "ring"}.get(inode[1], inode[1])
    if "eventfd" in description:
        return "eventfd"
    if description.startswith(("pipe", "UNIX")):
        return "pipe"
    return "folder" if description.endswith("/site") else "file"
