"""Measures under CUBIC, the congestion control that most machines have.

BBR paces what it sends even on loopback, which hides what large replies cost. The machine's setting
stays as it is: the harness moves into a network namespace of its own, and sets a route there.
"""

import ctypes
import os
import socket
import subprocess

from tools.rig.ports import LOOPBACK

WANTED = "cubic"
SET_UP = (
    f"ip link set lo up && ip route replace table local local {LOOPBACK} dev lo congctl {WANTED} "
    "&& echo ready && exec cat"
)

libc = ctypes.CDLL(None, use_errno=True)


def congestion_control() -> str:
    """What a connection on loopback really gets, since a route can overrule the default."""
    with (
        socket.create_server((LOOPBACK, 0)) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        name = accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
    return name.rstrip(b"\0").decode()


def prefer_cubic(may_move: bool) -> str | None:
    """Returns a note for the results if it cannot. Call it before any thread or socket is made."""
    if (default := congestion_control()) == WANTED:
        return None
    obstacle = _enter_own_network() if may_move else "the server at --url is outside it"
    if obstacle is None:
        return None
    return (
        f"TCP used {default}, and not {WANTED}, so large replies may compare differently. "
        f"A network namespace with {WANTED} could not be used: {obstacle}."
    )


def _enter_own_network() -> str | None:
    """A helper makes the namespace, so that this process is unchanged if any step is refused."""
    kinds, flags = ["net"], ["--net"]
    if os.geteuid() != 0:  # An ordinary user gets the right to do it from a user namespace.
        kinds, flags = ["user", "net"], ["--map-current-user", "--keep-caps", "--net"]
    pipe = subprocess.PIPE
    command = ["unshare", *flags, "sh", "-c", SET_UP]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as helper:
        assert helper.stdout
        said = helper.stdout.readline().decode(errors="replace").strip()
        if said != "ready":
            return said.rstrip(".") or "unshare failed"
        for kind in kinds:
            with open(f"/proc/{helper.pid}/ns/{kind}", "rb") as namespace:
                if libc.setns(namespace.fileno(), 0) != 0:
                    return f"setns: {os.strerror(ctypes.get_errno())}"
    return None
