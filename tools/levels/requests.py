"""Levels 1 to 3: one client at a time, with one request each."""

import os
import socket
from urllib.parse import quote

from tools.levels import reading, site
from tools.levels.case import OURS, Level
from tools.levels.expectations import expect_service, expect_status, saying
from tools.rig.client import Client
from tools.rig.replies import shown
from tools.rig.script import Script, request
from tools.rig.site import INDEX, SECRET
from tools.setup.errors import FailedError, UnableError

REPLY = Level(1, "Listen and reply")
FILES = Level(2, "Files and 404")
PIECES = Level(3, "Requests in pieces")


def get_any_page(script: Script) -> Client:
    """With --attach, `/` is the user's own folder, which may have no index.html."""
    return script.get("" if script.site.prefix == "/" else "hello.txt")


def expect_reply(script: Script, name: str, status: int, content: bytes | None = None) -> None:
    """A server for one client at a time may wait for this one to close, before it takes another."""
    with saying(f"for /{name}"):
        client = script.get(name)
        client.expect(status, content)
        client.close()


@REPLY.case(OURS, reading.LISTENING)
def port(script: Script) -> None:
    """It listens on the port in its argument."""
    given, port = script.server.given_port, script.server.port
    if not script.server.process:
        raise UnableError("it must start the server itself, to choose the port")
    if given and port == socket.htons(given) != given:
        raise FailedError(
            f"it was given the port {given}, and listens on {port}: htons() is missing"
        )
    if port != (given or port):
        raise FailedError(f"it was given the port {given}, and listens on {port}")


@REPLY.case("RFC 9112, 2.1 and 4", reading.HTTP)
def head(script: Script) -> None:
    """`GET /` gets status 200: a status line, any fields, and an empty line, each with CR LF."""
    expect_status(get_any_page(script), 200)


@REPLY.case("RFC 9112, 6.3 and 9.6", reading.HTTP)
def body_then_close(script: Script) -> None:
    """The body is as long as the head says. After `Connection: close`, the server then closes."""
    client = get_any_page(script)
    client.body(client.head())
    if more := client.rest():
        raise FailedError(f"after the end of the body came {shown(more)}")


@REPLY.case(OURS, reading.ACCEPTING)
def one_after_another(script: Script) -> None:
    """It answers 20 clients, each of which comes when the last has gone."""
    for _ in range(20):
        client = get_any_page(script)
        client.expect(200)
        client.close()


@FILES.case("RFC 9110, 9.3.1", reading.FILES)
def file(script: Script) -> None:
    """`GET /hello.txt` gets that file, and `/notes/today.txt` gets one in a folder. `GET /` gets
    `index.html`.
    """
    for name in ("hello.txt", "notes/today.txt"):
        expect_reply(script, name, 200, site.files()[name])
    if script.site.prefix == "/":
        expect_reply(script, "", 200, INDEX)


@FILES.case("RFC 9110, 8.1", reading.RECEIVING)
def any_bytes(script: Script) -> None:
    """A file may hold any bytes, including zero bytes, or none."""
    for name in ("bytes.bin", "empty.txt"):
        expect_reply(script, name, 200, site.files()[name])


@FILES.case("RFC 9110, 15.5.5", reading.FILES)
def missing(script: Script) -> None:
    """A file that does not exist gets 404, and the server goes on."""
    expect_reply(script, "absent.txt", 404)
    expect_service(script, "after a request for a missing file")


@FILES.case("RFC 3986, 2.1 and 3.3", reading.rfc(3986, "2.1"))
def escapes_and_query(script: Script) -> None:
    """A path ends at any `?`. In it, `%` and two hexadecimal digits stand for one byte, as `%20`
    does for a space. A `+` stands for itself.
    """
    expect_reply(script, "two%20words.txt", 200, site.files()["two words.txt"])
    expect_reply(script, "hello.txt?version=2", 200, site.HELLO)
    for name in site.ODD_NAMES:
        expect_reply(script, quote(name, safe="+"), 200, site.files()[name])


@FILES.case("RFC 9110, 9.3.2", reading.rfc(9110, "9.3.2"))
def head_method(script: Script) -> None:
    """`HEAD` gets the status and the `Content-Length` that `GET` would get, and no body."""
    for name, status in (("hello.txt", 200), ("bytes.bin", 200), ("absent.txt", 404)):
        client = script.get(name)
        client.body(head := client.head())  # To leave sooner could raise SIGPIPE in the server.
        length = head.fields.get("content-length")
        client.close()
        client = script.connect()
        client.send(script.request(name, method="HEAD"))
        said = expect_status(client, status).fields.get("content-length")
        if status == 200 and length and said != length:
            raise FailedError(
                f"Content-Length is {length} for GET, and {said or 'absent'} for HEAD"
            )
        if body := client.rest():
            raise FailedError(f"the reply to HEAD has a body: {shown(body)}")
        client.close()


@FILES.case(OURS, reading.FILES)
def folder(script: Script) -> None:
    """A path that names a folder gets a whole reply, such as 404, and the server goes on."""
    for name in ("notes", "notes/"):
        with saying(f"for the folder /{name}"):
            client = script.get(name)
            client.body(client.head())
            client.close()
    expect_service(script, "after a request for a folder")


@FILES.case("RFC 3986, 2.1 and 7.3", reading.rfc(3986, "7.3"))
def odd_paths(script: Script) -> None:
    """A path with a broken escape, with `%00`, or with a file as its folder gets a status of 400
    or more.
    """
    for name in ("%", "absent%2", "%zz", "%s%s%s%n%n", "%ff%fe", "hello.txt%00.png", "hello.txt/x"):
        with saying(f"for /{name}"):
            client = script.get(name)
            if (status := client.head().status) < 400:
                raise FailedError(f"the status should be 400 or more, and is {status}")
            client.close()
    expect_service(script, "after some odd paths")


@FILES.case("RFC 9110, 17.3", reading.rfc(9110, "17.3"))
def stays_in_its_folder(script: Script) -> None:
    """No path reaches a file outside the folder: not with `..`, `%2e%2e`, `%2f` or a second `/`."""
    place = script.site
    way = os.path.relpath(place.secret, place.root)
    targets = [
        f"/{way}",
        f"/{way.replace('..', '%2e%2e')}",
        f"/{way.replace('/', '%2f')}",
        f"{place.prefix}notes/{os.path.relpath(place.secret, place.folder / 'notes')}",
        f"/{place.secret}",
        f"/%2f{place.secret}",
        f"/{os.path.relpath(site.neighbour(place), place.root)}",
    ]
    for target in targets:
        client = script.connect()
        client.send(request(target.replace(" ", "%20")))
        if client.body(client.head()) == SECRET:
            raise FailedError(f"{target} got a file from outside the folder")
        client.close()


@PIECES.case("RFC 9112, 2.2", reading.SHORT_READS)
def two_pieces(script: Script) -> None:
    """A request may arrive in two pieces, with the cut in its first line or in its last."""
    whole = script.request("hello.txt")
    for cut in (2, 8, -4, -3, -2, -1):
        client = script.connect()
        client.deliver(whole[:cut])
        script.settle(script.patience)
        if not client.is_quiet(0.02):
            raise FailedError(f"it answered or closed when it had only {shown(whole[:cut])}")
        client.send(whole[cut:])
        client.expect(200, site.HELLO)
        client.close()


@PIECES.case("RFC 9112, 2.2", reading.SHORT_READS)
def byte_at_a_time(script: Script) -> None:
    """Each read may bring a single byte."""
    client = script.connect()
    for byte in script.request("hello.txt"):
        client.deliver(bytes([byte]))
    client.expect(200, site.HELLO)


@PIECES.case(OURS, reading.SHORT_READS)
def long_head(script: Script) -> None:
    """A head may have 7,000 bytes."""
    client = script.connect()
    client.send(script.request("hello.txt", *(f"Field-{n}: {'x' * 120}" for n in range(50))))
    client.expect(200, site.HELLO)
    client.rest()


@PIECES.case("RFC 9110, 2.3", reading.LIMITS)
def long_parts(script: Script) -> None:
    """Any one part of a head may have 6,000 bytes. It gets some reply, and the server goes on."""
    long = "x" * 6000
    heads = {
        "method": script.request("hello.txt", method=long.upper()),
        "file name": script.request(long),
        "path": script.request("x/" * 3000),
        "extension": script.request(f"hello.{long}"),
        "query": script.request(f"hello.txt?{long}"),
        "version": script.request("hello.txt").replace(b"/1.1", b"/1." + b"1" * 6000),
        "field name": script.request("hello.txt", f"{long}: x"),
        "Host": script.request("hello.txt", f"Host: {long}"),
        "Connection": script.request("hello.txt", f"Connection: {long}"),
        "list of short fields": script.request("hello.txt", *["a: b"] * 1000),
    }
    for part, head in heads.items():
        with saying(f"for a {part} of 6,000 bytes"):
            client = script.connect()
            client.send(head)
            client.head()
            client.close()
    expect_service(script, "after some long requests")


@PIECES.case("RFC 9112, 3", reading.rfc(9112, "3"))
def nonsense(script: Script) -> None:
    """A first line that is not a request line gets 400, whatever its bytes. The server goes on."""
    for line in (b"nonsense", b"GET", b" ", b"\x16\x03\x00\xff\xfe"):
        with saying(f"for the line {shown(line)}"):
            client = script.connect()
            client.send(line + b"\r\n\r\n")
            client.expect(400)
            client.close()
    expect_service(script, "after some nonsense")
