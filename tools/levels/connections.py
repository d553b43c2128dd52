"""Levels 6 and 7: how long a connection lasts, and how it ends."""

from collections.abc import Callable

from tools.levels import reading, site
from tools.levels.case import OURS, Level
from tools.levels.crowds import expect_service
from tools.levels.rest import expect_sleep
from tools.rig.client import Client
from tools.rig.script import Script
from tools.setup.errors import FailedError

REUSE = Level(6, "Keep-alive and pipelining")
ENDINGS = Level(7, "Silent and vanishing clients")


def numbered(script: Script, count: int) -> bytes:
    return b"".join(script.request(f"{number}.txt", close=False) for number in range(count))


def expect_numbered(client: Client, count: int) -> None:
    for number in range(count):
        try:
            client.expect(200, site.files()[f"{number}.txt"])
        except FailedError as error:
            raise FailedError(f"for request {number + 1} of {count}, {error}") from None


@REUSE.case("RFC 9112, 9.3", reading.rfc(9112, "9.3"))
def keep_alive(script: Script) -> None:
    """Without `Connection: close`, the client may send another request on the same connection."""
    client = script.connect()
    for name in ("hello.txt", "empty.txt", "bytes.bin"):
        client.send(script.request(name, close=False))
        client.expect(200, site.files()[name])


@REUSE.case("RFC 9112, 9.3.2", reading.SHORT_READS)
def pipelined(script: Script) -> None:
    """20 requests that are sent at once get their replies in order."""
    client = script.connect()
    client.send(numbered(script, 20))
    expect_numbered(client, 20)


@REUSE.case("RFC 9112, 9.3.2", reading.SHORT_READS)
def a_request_and_a_half(script: Script) -> None:
    """One read may bring the end of a request and the start of the next."""
    client, both = script.connect(), numbered(script, 2)
    client.deliver(both[:-20])
    client.send(both[-20:])
    expect_numbered(client, 2)


@REUSE.case("RFC 9112, 6.3", reading.rfc(9112, "6.3"))
def request_body(script: Script) -> None:
    """A request's `Content-Length` counts bytes of a body, which are not the next request."""
    client = script.connect()
    client.send(script.request("hello.txt", "Content-Length: 5", close=False) + b"a b c")
    client.expect(200, site.HELLO)
    client.send(numbered(script, 1))
    expect_numbered(client, 1)


@REUSE.case("RFC 9110, 5.1 and 7.6.1", reading.rfc(9110, "5.1"))
def any_letter_case(script: Script) -> None:
    """`connection: CLOSE` means the same as `Connection: close`."""
    client = script.connect()
    client.send(script.request("hello.txt", "connection: CLOSE", close=False))
    client.expect(200, site.HELLO)
    client.rest()


@REUSE.case("RFC 9112, 9.3", reading.rfc(9112, "9.3"))
def old_client(script: Script) -> None:
    """After a plain HTTP/1.0 request, the server closes."""
    client = script.connect()
    client.send(f"GET {script.site.prefix}hello.txt HTTP/1.0\r\n\r\n".encode())
    client.expect(200, site.HELLO)
    client.rest()


def leave_at_every_point(script: Script, leave: Callable[[Client], None]) -> None:
    whole = script.request("large.bin", close=False)
    for cut in (0, 10, len(whole)):
        client = script.connect()
        client.send(whole[:cut])
        leave(client)
    client = script.get("large.bin", small_buffer=True)
    client.head()
    leave(client)


@ENDINGS.case(OURS, reading.RECEIVING)
def clients_that_leave(script: Script) -> None:
    """A client may close or reset its connection at any point. The server goes on, and sleeps."""
    for leave in (Client.close, Client.reset):
        leave_at_every_point(script, leave)
        expect_service(script, "clients that have left")
    expect_sleep(script, "after its clients have left")
    expect_service(script, "clients that have left")


@ENDINGS.case(OURS, reading.DESCRIPTORS)
def nothing_left_open(script: Script) -> None:
    """Clients that have left cost no descriptor."""
    expect_service(script, "no other client")
    before = len(script.server.descriptors())
    for leave in [Client.close, Client.reset] * 10:
        leave_at_every_point(script, leave)
    expect_service(script, "clients that have left")
    # A few may be a cache's, or a runtime's.
    if not script.loop.until(
        lambda: len(script.server.descriptors()) < before + 8, script.patience
    ):
        now = len(script.server.descriptors())
        raise FailedError(
            f"it had {before} descriptors, and after 80 clients have left it has {now}"
        )


@ENDINGS.case("RFC 9112, 9.6", reading.CLOSING)
def half_close(script: Script) -> None:
    """A client that has shut down its sending half still gets its whole reply."""
    client = script.get("large.bin")
    client.half_close()
    client.expect(200, site.files()["large.bin"])


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=1)
def silent_client(script: Script) -> None:
    """It closes a connection that is silent for `IDLE_SECONDS`: before, in or after a request."""
    before, during, after = (script.connect() for _ in range(3))
    during.send(script.request("hello.txt")[:10])
    after.send(script.request("hello.txt", close=False))
    after.expect(200, site.HELLO)
    for client, when in ((before, "before"), (during, "in the middle of"), (after, "after")):
        client.wait_for_end(f"the server to close a connection that is silent {when} a request")


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=2)
def busy_client(script: Script) -> None:
    """A client that keeps making requests may stay for longer than `IDLE_SECONDS`."""
    client = script.connect()
    for _ in range(12):
        client.send(script.request("hello.txt", close=False))
        client.expect(200, site.HELLO)
        if not client.is_quiet(0.25):
            raise FailedError("it closed a connection that had just made a request")
