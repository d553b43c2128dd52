"""The clients and the upstreams that the tests of both proxies play."""

import socket
import struct
from contextlib import ExitStack, suppress

import pytest
from running import PATIENCE, serving, settle

from tools.setup.paths import BUILD

PROXY = BUILD / "examples" / "proxy"


class Parties:
    """Owns one test's sockets and its proxy."""

    def __init__(self, stage, stack):
        self.stage, self.stack = stage, stack

    def keep(self, connection):
        connection.settimeout(PATIENCE)
        return self.stack.enter_context(connection)

    def upstream(self):
        return self.keep(socket.create_server(("127.0.0.1", 0)))

    def refusing(self):
        bound = self.keep(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return bound

    def silent(self):
        """One connection fills a backlog of 0, and the kernel then drops each SYN."""
        full = self.keep(socket.create_server(("127.0.0.1", 0), backlog=0))
        self.keep(socket.create_connection(full.getsockname()))
        return full

    def start(self, upstreams, *flags, **options):
        names = ",".join(f"127.0.0.1:{one.getsockname()[1]}" for one in upstreams)
        command = serving(PROXY, self.stage, "--upstream", names, *flags, **options)
        self.script = self.stack.enter_context(command)
        self.server = self.script.server
        self.stack = self.stack.enter_context(ExitStack())  # Clients go before the proxy does.

    def client(self):
        return self.keep(socket.create_connection(("127.0.0.1", self.server.port)))

    def accept(self, upstream):
        return self.keep(upstream.accept()[0])

    def pair(self, upstream):
        return self.client(), self.accept(upstream)


def rest(connection):
    return b"".join(iter(lambda: connection.recv(1 << 18), b""))


def send_and_end(connection, data):
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def expect_reset(connection):
    with pytest.raises(ConnectionResetError):
        rest(connection)


def expect_round_trip(client, far):
    for source, sink in ((client, far), (far, client)):
        source.sendall(b"x")
        assert sink.recv(1) == b"x"


def fill(parties, connection):
    """Sends until the proxy, having done all it can, takes no more. Returns how much went."""
    connection.setblocking(False)
    total, before = 0, None
    while total != before and total < 100 << 20:
        before = total
        settle(parties.script)
        with suppress(BlockingIOError):
            while total < 100 << 20:
                total += connection.send(bytes(1 << 18))
    connection.settimeout(PATIENCE)
    return total
