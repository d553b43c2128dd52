"""Level 6: more than one request on a connection."""

from tools.levels import reading, site
from tools.levels.case import Level
from tools.levels.expectations import expect_numbered, expect_status, numbered, saying, says_close
from tools.rig.script import Script

REUSE = Level(6, "Keep-alive and pipelining")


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


@REUSE.case("RFC 9112, 9.3.2", reading.EDGES)
def long_pipeline(script: Script) -> None:
    """600 requests may come at once, which is more than one read is likely to take."""
    client = script.connect()
    script.settle(script.patience)
    client.send(numbered(script, 600))
    expect_numbered(client, 600)


@REUSE.case("RFC 9112, 9.3.2", reading.STATE)
def behind_a_large_reply(script: Script) -> None:
    """Requests that come while a large reply is under way get their replies after it."""
    client, both = script.connect(small_buffer=True), numbered(script, 2)
    client.send(script.request("large.bin", close=False) + both[:-20])
    client.stall()
    client.send(both[-20:])
    client.stall()
    client.expect(200, site.files()["large.bin"])
    expect_numbered(client, 2)


@REUSE.case("RFC 9112, 6.3", reading.rfc(9112, "6.3"))
def every_reply_ends(script: Script) -> None:
    """The connection goes on after `HEAD`, and after a 404 without `Connection: close`."""
    client = script.connect()
    with saying("after HEAD"):
        client.send(script.request("hello.txt", method="HEAD", close=False) + numbered(script, 1))
        expect_status(client, 200)
        expect_numbered(client, 1)
    with saying("after a request for a missing file"):
        client.send(script.request("absent.txt", close=False))
        client.body(head := expect_status(client, 404))
        if not says_close(head):
            client.send(numbered(script, 1))
            expect_numbered(client, 1)


@REUSE.case("RFC 9112, 6.3", reading.rfc(9112, "6.3"))
def request_body(script: Script) -> None:
    """A request's `Content-Length` counts bytes of a body, which are not the next request."""
    client = script.connect()
    client.send(script.request("hello.txt", "Content-Length: 5", close=False) + b"a b c")
    client.expect(200, site.HELLO)
    client.send(numbered(script, 1))
    expect_numbered(client, 1)


@REUSE.case("RFC 9112, 6.3", reading.SHORT_READS)
def large_body(script: Script) -> None:
    """A body may have 100 KB, come after its head in pieces, and look like requests."""
    client, body = script.connect(), script.request("absent.txt", close=False) * 2000
    client.deliver(script.request("hello.txt", f"Content-Length: {len(body)}", close=False))
    client.deliver(body[:1000])
    client.send(body[1000:] + numbered(script, 1))
    client.expect(200, site.HELLO)
    with saying("after the body"):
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
