"""Levels 1 to 3: one client at a time, with one request each."""

from tools.levels import reading, requests
from tools.levels.case import OURS, PROXY, Level
from tools.levels.expectations import expect_status, saying
from tools.levels.proxy import messages, steps
from tools.levels.proxy.messages import CHUNKS, CLOSE, LENGTH, new_body, new_target, reply
from tools.rig.replies import Head
from tools.rig.script import Script, request
from tools.setup.errors import FailedError

ONE = Level(1, "Forward one request", PROXY)
HEADS = Level(2, "Heads", PROXY)
BODIES = Level(3, "Bodies and pieces", PROXY)

AT_UPSTREAM, AT_CLIENT = "the request at the upstream", "the reply at the client"
LONG_FIELD = "x" * 6800

ONE.case(OURS, reading.LISTENING)(requests.port)


@ONE.case("RFC 9110, 3.7", reading.CALLING)
def there_and_back(script: Script) -> None:
    """A `GET` goes to the upstream once, as HTTP/1.1. The client gets the upstream's body."""
    exchange = steps.round_trip(script)
    if (exchange.method, exchange.version) != ("GET", "HTTP/1.1"):
        raise FailedError(f"the upstream got {exchange.method} with {exchange.version}")
    steps.rest(script)
    if (count := len(steps.exchanges(script))) > 1:
        raise FailedError(f"the upstream got {count} requests, and the client sent one")


@ONE.case("RFC 9110, 7.6", reading.FORWARDING)
def any_status(script: Script) -> None:
    """The client gets the upstream's status and body, also for an error or a redirection."""
    for status in (404, 500, 302, 299):
        client, exchange = steps.forward(script)
        reply(exchange, body := new_body(), "Location: /elsewhere", status=status)
        steps.expect_reply(client, body, status)
        client.close()


@ONE.case("RFC 9110, 8.1", reading.SHORT_READS)
def any_bytes(script: Script) -> None:
    """A body may hold any bytes, or none. It may have 300 KB, which is more than one read."""
    for body in (bytes(range(256)), b"", new_body(300_000)):
        client, exchange = steps.forward(script)
        reply(exchange, body)
        steps.expect_reply(client, body)
        client.close()


@ONE.case("RFC 9112, 9.6", reading.CLOSING)
def then_close(script: Script) -> None:
    """After the reply to a request with `Connection: close`, the proxy closes."""
    client, exchange = steps.forward(script)
    steps.complete(client, exchange)
    steps.expect_end(client)


@ONE.case(OURS, reading.ACCEPTING)
def one_after_another(script: Script) -> None:
    """It serves 20 clients, each of which comes when the last has gone."""
    for number in range(1, 21):
        with saying(f"for client {number}"):
            steps.round_trip(script)


@HEADS.case("RFC 9110, 7.6 and 7.7", reading.HEADS)
def method_and_target(script: Script) -> None:
    """The method and the target reach the upstream unchanged, with any query and escapes."""
    for method, rest in (("GET", "/A%2fb%20c//d?q=%41+b&r=?"), ("DELETE", "/"), ("PURGE", "")):
        target = new_target() + rest
        client = steps.ask(script, target, method=method)
        exchange = steps.arrival(script, client, target)
        if exchange.method != method:
            raise FailedError(f"the method {method} reached the upstream as {exchange.method}")
        steps.complete(client, exchange)
        client.close()


@HEADS.case("RFC 9110, 5.1 and 5.3", reading.HEADS)
def request_fields(script: Script) -> None:
    """A request's fields reach the upstream, `Host` too. Those of one name keep their order."""
    fields = ("Host: shop.example", "X-Step: b", "x-note:At 12:30, Room B", "X-Step: a")
    client, exchange = steps.forward(script, *fields)
    expected = {"Host": "shop.example", "X-Note": "At 12:30, Room B", "X-Step": "b, a"}
    for name, value in expected.items():
        steps.expect_field(exchange.head, name, value, AT_UPSTREAM)
    steps.complete(client, exchange)


@HEADS.case("RFC 9110, 5.1 and 5.3", reading.HEADS)
def reply_fields(script: Script) -> None:
    """A reply's fields reach the client. Two `Set-Cookie` lines stay two lines."""
    client, exchange = steps.forward(script)
    fields = ("Set-Cookie: b=1", "Content-Type: text/x-odd", "X-Note: At 9:15", "Set-Cookie: a=2")
    reply(exchange, body := new_body(), *fields)
    head = steps.expect_reply(client, body)
    steps.expect_field(head, "Content-Type", "text/x-odd", AT_CLIENT)
    steps.expect_field(head, "X-Note", "At 9:15", AT_CLIENT)
    if (cookies := [value for name, value in head.lines if name == "set-cookie"]) != ["b=1", "a=2"]:
        raise FailedError(f"the lines of Set-Cookie should be ['b=1', 'a=2'], and are {cookies}")


HOP_FIELDS = (
    "connection: X-Hop,x-other, X-Third",
    "x-hop: 1",
    "X-Other: 2",
    "X-Third: 4",
    "Keep-Alive: max=77",
    "X-Ho: 3",
)


def expect_no_hop_fields(head: Head, where: str) -> None:
    for name in ("X-Hop", "X-Other", "X-Third"):
        if name.lower() in head.fields:
            raise FailedError(f"{where} still has {name}, which Connection had named")
    if "x-hop" in head.fields.get("connection", "").lower():
        raise FailedError(f"{where} still has the Connection field of the other connection")
    if "max=77" in head.fields.get("keep-alive", ""):
        raise FailedError(f"{where} still has the Keep-Alive field of the other connection")
    steps.expect_field(head, "X-Ho", "3", where)


@HEADS.case("RFC 9110, 7.6.1", reading.HEADS)
def request_hop_fields(script: Script) -> None:
    """A request loses `Connection`, each field that it names, and `Keep-Alive`, in any letter
    case. The proxy may add its own.
    """
    client, exchange = steps.forward(script, *HOP_FIELDS)
    expect_no_hop_fields(exchange.head, AT_UPSTREAM)
    steps.complete(client, exchange)


@HEADS.case("RFC 9110, 7.6.1", reading.HEADS)
def reply_hop_fields(script: Script) -> None:
    """A reply loses the same fields."""
    client, exchange = steps.forward(script)
    reply(exchange, body := new_body(), *HOP_FIELDS)
    expect_no_hop_fields(steps.expect_reply(client, body), AT_CLIENT)


@HEADS.case("RFC 9110, 7.6.3", reading.HEADS)
def via(script: Script) -> None:
    """A request gains `Via: 1.1 NAME`, with any name, after any `Via` that it had."""
    for earlier in ([], ["1.0 first"]):
        client, exchange = steps.forward(script, *(f"Via: {each}" for each in earlier))
        value = exchange.head.fields.get("via", "")
        *others, own = (each.strip() for each in value.split(","))
        if others != earlier or not own.removeprefix("HTTP/").startswith("1.1 "):
            wanted = ", ".join([*earlier, "1.1 NAME"])
            raise FailedError(f"at the upstream, Via should be like {wanted!r}, and is {value!r}")
        steps.complete(client, exchange)
        client.close()


@HEADS.case("RFC 9112, 3", reading.HEADS)
def nonsense(script: Script) -> None:
    """A first line that is not a request line gets 400 from the proxy itself, which goes on."""
    for line in (b"NONSENSE", b"NOT A REQUEST", b"\x01\xff\x00 \xfe"):
        client = script.connect()
        client.send(line + b"\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        expect_status(client, 400)
        client.close()
    steps.expect_service(script, "after a request that made no sense")


@BODIES.case("RFC 9112, 2.2", reading.SHORT_READS)
def request_in_pieces(script: Script) -> None:
    """Each read from the client may bring a single byte."""
    client, target = script.connect(), new_target()
    for byte in request(target):
        client.deliver(bytes([byte]))
    steps.complete(client, steps.arrival(script, client, target))


@BODIES.case("RFC 9112, 2.2", reading.SHORT_READS)
def reply_in_pieces(script: Script) -> None:
    """So may each read from the upstream."""
    client, exchange = steps.forward(script)
    body = new_body()
    head = messages.reply_head(exchange, *HOP_FIELDS[:2], f"Content-Length: {len(body)}")
    for byte in head + body:
        steps.deliver(script, exchange, bytes([byte]))
    messages.finish(exchange)
    steps.expect_reply(client, body)


@BODIES.case(OURS, reading.LIMITS)
def long_heads(script: Script) -> None:
    """The head of a request, and that of a reply, may have 7,000 bytes."""
    client, exchange = steps.forward(script, f"X-Long: {LONG_FIELD}")
    steps.expect_field(exchange.head, "X-Long", LONG_FIELD, AT_UPSTREAM)
    reply(exchange, body := new_body(), f"X-Long: {LONG_FIELD}")
    steps.expect_field(steps.expect_reply(client, body), "X-Long", LONG_FIELD, AT_CLIENT)


def post(script: Script, field: str, pieces: list[bytes], body: bytes) -> None:
    """The first piece comes together with the head."""
    client, target = script.connect(), new_target()
    client.deliver(request(target, field, method="POST") + pieces[0])
    for piece in pieces[1:]:
        client.deliver(piece)
    exchange = steps.arrival(script, client, target)
    steps.expect_upload(exchange, body)
    steps.complete(client, exchange)
    client.close()


@BODIES.case("RFC 9112, 6.3", reading.BODIES)
def request_body(script: Script) -> None:
    """A request's body, of `Content-Length` bytes, reaches the upstream. It may come with the
    head or after it, and have 100 KB.
    """
    small, large = new_body(20), new_body(100_000)
    post(script, "Content-Length: 20", [small], small)
    post(script, "content-length: 100000", [b"", large[:10], large[10:]], large)


def awkward_chunks() -> tuple[list[bytes], bytes]:
    """Pieces of a chunked body, of which one ends as the last would, and what they stand for."""
    first, second = new_body(21) + b"0\r\n\r\n", new_body(0xABC)
    pieces = [b"1", b"a\r", b"\n" + first, b"\r\nABC;note=1\r\n" + second + b"\r\n0\r\n", b"\r\n"]
    return pieces, first + second


@BODIES.case("RFC 9112, 7.1", reading.BODIES)
def chunked_request(script: Script) -> None:
    """A request's body may come in chunks. The upstream gets the same content."""
    for name in ("Transfer-Encoding", "transfer-encoding"):
        post(script, f"{name}: chunked", *awkward_chunks())


@BODIES.case("RFC 9112, 7.1", reading.BODIES)
def chunked_reply(script: Script) -> None:
    """A reply's body may come in chunks. The client gets the same content."""
    client, exchange = steps.forward(script)
    pieces, body = awkward_chunks()
    for piece in (messages.reply_head(exchange, messages.framing_field(0, CHUNKS)), *pieces):
        steps.deliver(script, exchange, piece)
    messages.finish(exchange)
    steps.expect_reply(client, body)


@BODIES.case("RFC 9112, 6.3", reading.BODIES)
def reply_until_close(script: Script) -> None:
    """A reply with neither a length nor chunks ends when the upstream closes."""
    client, exchange = steps.forward(script)
    reply(exchange, body := new_body(100_000), framing=CLOSE)
    steps.expect_reply(client, body)


WITHOUT_BODY = (("HEAD", 200), ("GET", 204), ("GET", 304))
CONDITION = 'If-None-Match: "1"'


@BODIES.case("RFC 9112, 6.3", reading.BODIES)
def no_body(script: Script) -> None:
    """A reply to `HEAD`, and one with status 204 or 304, ends with its head, whatever its
    `Content-Length` says.
    """
    for method, status in WITHOUT_BODY:
        with saying(f"for {method} and status {status}"):
            client, exchange = steps.forward(script, CONDITION, method=method)
            reply(exchange, new_body(500), status=status, framing=LENGTH)
            head = expect_status(client, status)
            if method == "HEAD":
                steps.expect_field(head, "Content-Length", "500", AT_CLIENT)
            steps.expect_end(client)
            client.close()
