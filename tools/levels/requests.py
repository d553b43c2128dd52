"""Levels 1 to 3: one client at a time, with one request each."""

import os
import socket

from tools.levels import reading, site
from tools.levels.case import OURS, Level
from tools.rig.replies import shown
from tools.rig.script import Script, request
from tools.rig.site import SECRET
from tools.setup.errors import FailedError, UnableError

REPLY = Level(1, "Listen and reply")
FILES = Level(2, "Files and 404")
PIECES = Level(3, "Requests in pieces")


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
    if (status := script.get("").head().status) != 200:
        raise FailedError(f"the status should be 200, and is {status}")


@REPLY.case("RFC 9112, 6.3 and 9.6", reading.HTTP)
def body_then_close(script: Script) -> None:
    """The body is as long as the head says. After `Connection: close`, the server then closes."""
    client = script.get("")
    client.body(client.head())
    if more := client.rest():
        raise FailedError(f"after the end of the body came {shown(more)}")


@REPLY.case(OURS, reading.ACCEPTING)
def one_after_another(script: Script) -> None:
    """It answers 20 clients, each of which comes when the last has gone."""
    for _ in range(20):
        client = script.get("")
        client.expect(200)
        client.close()


@FILES.case("RFC 9110, 9.3.1", reading.FILES)
def file(script: Script) -> None:
    """`GET /hello.txt` gets that file, and `/notes/today.txt` gets one in a folder."""
    for name in ("hello.txt", "notes/today.txt"):
        script.get(name).expect(200, site.files()[name])


@FILES.case("RFC 9110, 8.1", reading.RECEIVING)
def any_bytes(script: Script) -> None:
    """A file may hold any bytes, including zero bytes, or none."""
    for name in ("bytes.bin", "empty.txt"):
        script.get(name).expect(200, site.files()[name])


@FILES.case("RFC 9110, 15.5.5", reading.FILES)
def missing(script: Script) -> None:
    """A file that does not exist gets 404, and the server goes on."""
    script.get("absent.txt").expect(404)
    script.get("hello.txt").expect(200, site.HELLO)


@FILES.case("RFC 3986, 2.1 and 3.3", reading.rfc(3986, "2.1"))
def escapes_and_query(script: Script) -> None:
    """In a path, `%20` stands for a space. The path ends at any `?`."""
    script.get("two%20words.txt").expect(200, site.files()["two words.txt"])
    script.get("hello.txt?version=2").expect(200, site.HELLO)


@FILES.case("RFC 9110, 9.3.2", reading.rfc(9110, "9.3.2"))
def head_method(script: Script) -> None:
    """`HEAD` gets the head that `GET` would get, and no body."""
    client = script.connect()
    client.send(script.request("hello.txt", method="HEAD"))
    if (status := client.head().status) != 200:
        raise FailedError(f"the status should be 200, and is {status}")
    if body := client.rest():
        raise FailedError(f"the reply to HEAD has a body: {shown(body)}")


@FILES.case("RFC 9110, 17.3", reading.rfc(9110, "17.3"))
def stays_in_its_folder(script: Script) -> None:
    """No path reaches a file outside the folder: not with `..`, `%2e%2e`, or a second `/`."""
    way = os.path.relpath(script.site.secret, script.site.root)
    for target in (f"/{way}", f"/{way.replace('..', '%2e%2e')}", f"/{script.site.secret}"):
        client = script.connect()
        client.send(request(target.replace(" ", "%20")))
        if client.body(client.head()) == SECRET:
            raise FailedError(f"{target} got a file from outside the folder")


@PIECES.case("RFC 9112, 2.2", reading.SHORT_READS)
def two_pieces(script: Script) -> None:
    """A request may arrive in two pieces, with the cut in its first line or in its last."""
    whole = script.request("hello.txt")
    for cut in (2, 8, -4, -3, -2, -1):
        client = script.connect()
        client.deliver(whole[:cut])
        if not client.is_quiet(0.05):
            raise FailedError(f"it answered or closed when it had only {shown(whole[:cut])}")
        client.send(whole[cut:])
        client.expect(200, site.HELLO)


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


@PIECES.case("RFC 9112, 3", reading.rfc(9112, "3"))
def nonsense(script: Script) -> None:
    """A first line that is not a request line gets 400, and the server goes on."""
    client = script.connect()
    client.send(b"nonsense\r\n\r\n")
    client.expect(400)
    client.close()
    script.get("hello.txt").expect(200, site.HELLO)
