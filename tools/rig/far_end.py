"""Asks the kernel about the server's end of a connection, as `ss` does. See man 7 sock_diag."""

import fcntl
import socket
import struct
import termios
from contextlib import suppress
from dataclasses import dataclass

from tools.rig.ports import Address

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
ALL_STATES = NO_COOKIE = 0xFFFFFFFF
TCP_ESTABLISHED, TCP_CLOSE_WAIT, TCP_LISTEN = 1, 8, 10
HEADER = struct.Struct("=IHHII")  # nlmsghdr
ANSWER = struct.Struct("=xB54xIIxxxxI")  # Of inet_diag_msg: the state, both queues and the inode.


@dataclass(frozen=True)
class FarEnd:
    inode: int  # 0 until it is accepted.
    unread_bytes: int
    unsent_bytes: int  # With those that are not yet acknowledged.
    is_open: bool  # The server has neither closed it nor shut down its sending half.


def far_end(ours: socket.socket) -> FarEnd | None:
    """None if it has gone, or if the kernel has not made it yet."""
    answer = _ask(ours.family, ours.getpeername()[:2], ours.getsockname()[:2])
    if not answer or answer[0] == TCP_LISTEN:
        return None
    state, unread, unsent, inode = answer
    return FarEnd(inode, unread, unsent, state in (TCP_ESTABLISHED, TCP_CLOSE_WAIT))


def queued(ours: socket.socket, which: int) -> int:
    """The bytes in one of our own socket's queues: FIONREAD or TIOCOUTQ."""
    return int(struct.unpack("i", fcntl.ioctl(ours, which, bytes(4)))[0])


def on_the_way_out(ours: socket.socket) -> int:
    """The bytes that we have sent, and the server has not read. Some may count twice."""
    with suppress(OSError, ValueError):  # The connection has ended.
        unsent, end = queued(ours, termios.TIOCOUTQ), far_end(ours)
        return unsent + (end.unread_bytes if end else 0)
    return 0


def on_the_way_in(ours: socket.socket) -> int:
    """The bytes that the server has sent, and we have not read. Some may count twice."""
    with suppress(OSError, ValueError):
        end = far_end(ours)
        return (end.unsent_bytes if end else 0) + queued(ours, termios.FIONREAD)
    return 0


def backlog(host: str, port: int) -> int | None:
    """How many connections a listener's queue may hold. None if nothing listens."""
    answer = _ask(socket.AF_INET6 if ":" in host else socket.AF_INET, (host, port), (host, 0))
    return answer and answer[2]


def _ask(family: int, far: Address, near: Address) -> tuple[int, int, int, int] | None:
    """Without such a connection, the kernel answers for the listener."""
    request = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, ALL_STATES)
    request += struct.pack("!HH", far[1], near[1])
    for host in (far[0], near[0]):
        request += socket.inet_pton(family, host).ljust(16, b"\0")
    request += struct.pack("=III", 0, NO_COOKIE, NO_COOKIE)
    header = HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(4096)
    if HEADER.unpack_from(answer)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    return ANSWER.unpack_from(answer, HEADER.size)
