"""Level 6: a connection carries many requests. Towards the upstream, that is the proxy's choice."""

from tools.levels import reading
from tools.levels.case import OURS, PROXY, Level
from tools.levels.expectations import expect_refusal, expect_status, saying, says_close
from tools.levels.proxy import messages, steps
from tools.levels.proxy.forwarding import CONDITION, WITHOUT_BODY
from tools.levels.proxy.messages import CHUNKS, CLOSE, LENGTH, new_body, new_target, reply
from tools.levels.rest import expect_sleep
from tools.rig.script import Script, request
from tools.rig.upstream import Exchange
from tools.setup.errors import FailedError

REUSE = Level(6, "Keep-alive", PROXY)

PIPELINE = 20


@REUSE.case("RFC 9112, 9.3", reading.REUSING)
def keep_alive(script: Script) -> None:
    """Without `Connection: close`, the client may send another request: after a body with a
    length, one in chunks, and a reply that has none.
    """
    client = script.connect()
    for framing in (LENGTH, CHUNKS):
        body = new_body(5000)
        field, data = messages.framing_field(len(body), framing), messages.framed(body, framing)
        exchange = steps.forward_on(script, client, field, method="POST", body=data)
        steps.expect_upload(exchange, body)
        reply(exchange, body := new_body(5000), framing=framing)
        steps.expect_reply(client, body)
    for method, status in WITHOUT_BODY:
        reply(steps.forward_on(script, client, CONDITION, method=method), b"none", status=status)
        expect_status(client, status)
        with saying(f"after {method} and status {status}"):
            steps.complete(client, steps.forward_on(script, client))


@REUSE.case("RFC 9112, 9.6", reading.REUSING)
def last_request(script: Script) -> None:
    """`close` may be one of several words in `Connection`, in any letter case. The proxy closes
    after that reply.
    """
    client = script.connect()
    steps.complete(client, steps.forward_on(script, client, "Connection: X-Hop, Close", "X-Hop: 1"))
    steps.expect_end(client)


@REUSE.case("RFC 9110, 7.6.1", reading.REUSING)
def two_connections(script: Script) -> None:
    """The upstream's `Connection: close` is about its own connection. The client's goes on."""
    client = script.connect()
    for _ in range(3):
        reply(steps.forward_on(script, client), body := new_body(), "Connection: close")
        if says_close(steps.expect_reply(client, body)):
            raise FailedError("the reply at the client says Connection: close")


@REUSE.case("RFC 9112, 6.3 and 9.3", reading.REUSING)
def every_reply_ends(script: Script) -> None:
    """If a body ends when the upstream closes, the proxy sends it in chunks, or closes too."""
    client, exchange = steps.forward(script, close=False)
    reply(exchange, body := new_body(), framing=CLOSE)
    steps.expect_reply(client, body)


@REUSE.case("RFC 9112, 9.3.2", reading.REUSING)
def pipelined(script: Script) -> None:
    """20 requests that are sent at once, some with bodies, get their replies in order, though
    the first reply is the slowest.
    """
    bodies = {new_target(): new_body() for _ in range(PIPELINE)}
    targets, slow = list(bodies), []

    def answer(exchange: Exchange) -> None:
        if exchange.target not in bodies:
            raise FailedError(
                f"the upstream was asked for {exchange.target!r}, which no client was"
            )
        if exchange.method == "PUT":
            steps.expect_upload(exchange, request(exchange.target + "-in-a-body"))
        if exchange.target == targets[0]:
            slow.append(exchange)
        else:
            reply(exchange, bodies[exchange.target])

    def one(number: int, target: str) -> bytes:
        if number % 3 < 2:
            return request(target, close=False)
        body = request(target + "-in-a-body")
        return request(target, f"Content-Length: {len(body)}", method="PUT", close=False) + body

    script.upstreams[0].answer = answer
    client = script.connect()
    client.send(b"".join(one(*each) for each in enumerate(targets)))
    if not script.eventually(lambda: slow):
        raise FailedError("the first request did not reach the upstream")
    steps.rest(script)
    reply(slow[0], bodies[targets[0]])
    for number, body in enumerate(bodies.values(), 1):
        with saying(f"for request {number} of {PIPELINE}"):
            steps.expect_reply(client, body)


@REUSE.case("RFC 9112, 9.5", reading.REUSING)
def upstream_closes_when_idle(script: Script) -> None:
    """The upstream may close a connection between requests, without warning. The next `GET` is
    served all the same.
    """
    client = script.connect()
    steps.complete(client, exchange := steps.forward_on(script, client))
    steps.rest(script)
    exchange.connection.close()
    steps.rest(script)
    with saying("after the upstream had closed an idle connection"):
        steps.complete(client, steps.forward_on(script, client))


@REUSE.case("RFC 9112, 9.3", reading.REUSING)
def no_leftovers(script: Script) -> None:
    """A client leaves before its reply, or in the middle of it. No other client gets any of it."""
    for sent in (0, 200):
        gone, abandoned = steps.forward(script, close=False)
        whole = messages.reply_head(abandoned, "Content-Length: 3000") + new_body(3000)
        steps.deliver(script, abandoned, whole[:sent])
        gone.reset()
        for piece in (whole[sent:1000], whole[1000:2000]):  # A proxy may notice only as it sends.
            steps.rest(script)
            steps.deliver(script, abandoned, piece)
        steps.rest(script)
        client = steps.ask(script, target := new_target(), close=False)
        steps.rest(script)
        abandoned.connection.send(whole[2000:])
        messages.finish(abandoned)
        with saying("after another client had left its reply unread"):
            steps.complete(client, steps.arrival(script, client, target))


@REUSE.case("RFC 9112, 6.3", reading.SMUGGLING)
def ambiguous_length(script: Script) -> None:
    """A request with a bad `Content-Length`, or two that differ, is refused. One with chunks and
    a length is refused, or forwarded without that length.
    """
    for lengths in (["-1"], ["5x"], ["+5"], ["0", "5"], ["5", "0"]):
        fields = [f"Content-Length: {length}" for length in lengths]
        with saying(f"for {' and '.join(fields)}"):
            client, target = script.connect(), new_target()
            client.send(request(target, *fields, method="POST", close=False) + b"hello")
            if steps.arrival_or_answer(script, client, target):
                raise FailedError("the request was forwarded")
            expect_refusal(client)
    body, fields = new_body(), ["Content-Length: 3", "Transfer-Encoding: chunked"]
    client, target = script.connect(), new_target()
    client.send(request(target, *fields, method="POST") + messages.framed(body, CHUNKS))
    if exchange := steps.arrival_or_answer(script, client, target):
        steps.expect_upload(exchange, body)
    else:
        expect_refusal(client)


@REUSE.case(OURS, reading.SPINNING)
def sleeps_after_an_end(script: Script) -> None:
    """When the upstream or a client closes an idle connection, the proxy goes back to sleep."""
    clients = [script.connect(), script.connect()]
    for client in clients:
        steps.complete(client, steps.forward_on(script, client))
    steps.rest(script)
    for connection in script.upstreams[0].connections:
        connection.close()
    clients[0].close()
    expect_sleep(script, "after idle connections were closed")
