"""Asks the kernel about the server's end of a connection, as `ss` does. See man 7 sock_diag."""

import socket
import struct
from dataclasses import dataclass

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
ALL_STATES = NO_COOKIE = 0xFFFFFFFF
TCP_LISTEN = 10
HEADER = struct.Struct("=IHHII")  # nlmsghdr
ANSWER = struct.Struct("=xB54xIIxxxxI")  # Of inet_diag_msg: the state, both queues and the inode.


@dataclass(frozen=True)
class FarEnd:
    inode: int  # 0 until it is accepted.
    unread_bytes: int
    unsent_bytes: int


def far_end(ours: socket.socket) -> FarEnd | None:
    """None if it has gone, or if the kernel has not made it yet."""
    near, far = ours.getsockname(), ours.getpeername()
    request = struct.pack("=BBxxI", ours.family, socket.IPPROTO_TCP, ALL_STATES)
    request += struct.pack("!HH", far[1], near[1])
    for host in (far[0], near[0]):
        request += socket.inet_pton(ours.family, host).ljust(16, b"\0")
    request += struct.pack("=III", 0, NO_COOKIE, NO_COOKIE)
    header = HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(4096)
    if HEADER.unpack_from(answer)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    state, unread, unsent, inode = ANSWER.unpack_from(answer, HEADER.size)
    return None if state == TCP_LISTEN else FarEnd(inode, unread, unsent)
