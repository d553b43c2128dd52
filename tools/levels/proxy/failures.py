"""Levels 7 and 8: an upstream refuses, hangs or dies, and there may be another."""

import time
from collections import Counter
from functools import partial
from itertools import pairwise

from tools.levels import reading
from tools.levels.case import OURS, PROXY, Level
from tools.levels.expectations import expect_status, saying
from tools.levels.proxy import messages, steps
from tools.levels.proxy.messages import CHUNKS, CLOSE, LENGTH, Framing, new_body, new_target, reply
from tools.rig.client import Client
from tools.rig.effort import BusyError, allow
from tools.rig.script import Script
from tools.rig.upstream import Exchange, Upstream
from tools.setup.errors import FailedError

FAILING = Level(7, "When the upstream fails", PROXY)
SEVERAL = Level(8, "Several upstreams", PROXY, upstreams=3)

SHORT_SECONDS = 2  # UPSTREAM_SECONDS, where a case waits for it to pass.
EARLY_SECONDS = 1.1  # A proxy may count in whole seconds.
LATE_SECONDS = 2
STEADY_PIECES, STEADY_SECONDS = 14, 0.25
UNREACHABLE = (502, 503)
ROUNDS, SPARE_DESCRIPTORS = 30, 15
# A proxy that chooses by chance misses either of these once in a million runs.
SPREAD_REQUESTS, LEAST_SHARE = 90, 10
BESIDE_A_HANG, LEAST_SERVED = 30, 6


def expect_one_of(client: Client, statuses: tuple[int, ...]) -> None:
    if (status := client.head().status) not in statuses:
        raise FailedError(
            f"the status should be {' or '.join(map(str, statuses))}, and is {status}"
        )


def stop(script: Script, *upstreams: Upstream) -> None:
    for upstream in upstreams:
        upstream.stop()
    steps.rest(script)


def expect_return(script: Script, upstream: Upstream) -> None:
    """A proxy may leave an upstream alone for a while after it has failed."""

    def is_asked() -> bool:
        if steps.try_once(script, new_target()) is upstream:
            return True
        script.loop.pause(0.05)
        return False

    upstream.start()
    if not script.eventually(is_asked):
        raise FailedError(f"{upstream.name} is back, and gets no request in {script.patience:g} s")


@FAILING.case(OURS, reading.CALLING)
def refused(script: Script) -> None:
    """If the upstream refuses the connection, the client gets 502 or 503. When the upstream is
    back, it is used again within 5 s.
    """
    stop(script, *script.upstreams)
    expect_one_of(steps.ask(script, new_target()), UNREACHABLE)
    expect_return(script, script.upstreams[0])


def send_and_close(data: bytes, exchange: Exchange) -> None:
    exchange.connection.send(data)
    exchange.connection.close()


def expect_bad_gateway(script: Script, data: bytes) -> None:
    """The upstream does the same for a request that is tried again."""
    script.upstreams[0].answer = partial(send_and_close, data)
    client = steps.ask(script, new_target())
    expect_status(client, 502)
    client.close()
    script.upstreams[0].answer = None
    for exchange in steps.exchanges(script):
        exchange.is_taken = True


@FAILING.case("RFC 9110, 15.6.3", reading.FAILING)
def no_reply(script: Script) -> None:
    """If the upstream closes or resets before the end of its reply's head, the client gets 502."""
    with saying("when the upstream closed without a reply"):
        expect_bad_gateway(script, b"")
    with saying("when the upstream closed in the middle of a head"):
        expect_bad_gateway(script, b"HTTP/1.1 200 OK\r\nContent-Le")
    script.upstreams[0].answer = lambda exchange: exchange.connection.reset()
    with saying("when the upstream reset the connection"):
        expect_status(steps.ask(script, new_target()), 502)


@FAILING.case("RFC 9110, 15.6.3; RFC 9112, 6.3", reading.FAILING)
def bad_reply(script: Script) -> None:
    """A reply with no status line, or with a bad `Content-Length`, becomes 502."""
    with saying("for a reply that is not HTTP"):
        expect_bad_gateway(script, b"220 mail.example ready\r\n\r\n")
    for lengths in (b"five", b"5\r\nContent-Length: 3"):
        with saying("for a reply with a bad length"):
            expect_bad_gateway(
                script, b"HTTP/1.1 200 OK\r\nContent-Length: %b\r\n\r\nhello" % lengths
            )


def send_most(
    script: Script, exchange: Exchange, framing: Framing, caching: str = "no-store"
) -> None:
    """So little is missing that anything which the proxy adds, such as a 502, makes it whole."""
    most = new_body(1000)
    head = messages.reply_head(exchange, messages.framing_field(1005, framing), caching=caching)
    steps.deliver(script, exchange, head + (messages.chunk(most) if framing == CHUNKS else most))
    steps.rest(script)


def expect_no_whole_reply(client: Client) -> None:
    """An error's status will do, and so will an end that the client knows to be too early."""
    try:
        if (head := client.head()).status in (502, 504):
            return
        body = client.body(head)
    except FailedError:
        if client.has_ended:
            return
        raise
    raise FailedError(
        f"the client got what looks like a whole reply, with status {head.status} and"
        f" {len(body):,} bytes of body"
    )


@FAILING.case("RFC 9112, 8", reading.FAILING)
def cut_off_reply(script: Script) -> None:
    """If the upstream closes in the middle of a body, the client can tell: its connection ends
    before the length is reached, or without the last chunk. Nothing is added to the body.
    """
    for framing in (LENGTH, CHUNKS):
        for close in (True, False):
            with saying(f"when the upstream closed in a body {framing}"):
                client, exchange = steps.forward(script, close=close)
                send_most(script, exchange, framing)
                exchange.connection.close()
                expect_no_whole_reply(client)


@FAILING.case("RFC 9112, 8", reading.FAILING)
def reset_reply(script: Script) -> None:
    """The client can also tell if a body that ends with its connection is cut off by a reset."""
    client, exchange = steps.forward(script, close=False)
    send_most(script, exchange, CLOSE)
    exchange.connection.reset()
    expect_no_whole_reply(client)


@FAILING.case("RFC 9112, 8", reading.FAILING)
def cut_off_request(script: Script) -> None:
    """If a client closes in the middle of its body, the upstream gets no whole request, and is
    not left waiting.
    """
    for framing, half in ((LENGTH, b"half"), (CHUNKS, messages.chunk(b"half"))):
        client = steps.ask(script, new_target(), messages.framing_field(8, framing), method="POST")
        client.deliver(half)
        steps.rest(script)
        client.close()
        steps.rest(script)
        is_over = script.eventually(
            lambda: steps.waiting(script)
            or all(one.connection.is_closed for one in steps.exchanges(script))
        )
        if steps.waiting(script):
            raise FailedError(f"half of a body {framing} reached the upstream as a whole request")
        if not is_over:
            raise FailedError("the client has left, and the upstream still waits for its body")


def await_timeout(script: Script, client: Client, since: float) -> None:
    client.history.begin_waiting()
    wait = partial(script.loop.until, lambda: not client.is_quiet(0))
    if not allow(script.server, wait, SHORT_SECONDS + LATE_SECONDS):
        raise FailedError(
            f"UPSTREAM_SECONDS is {SHORT_SECONDS}, and after {SHORT_SECONDS + LATE_SECONDS} s the"
            " client has no reply"
        )
    if (seconds := time.monotonic() - since) < SHORT_SECONDS - EARLY_SECONDS:
        raise FailedError(f"UPSTREAM_SECONDS is {SHORT_SECONDS}, and it waited {seconds:.1f} s")


@FAILING.case("RFC 9110, 15.6.5", reading.DEADLINES, upstream_seconds=SHORT_SECONDS)
def silent_upstream(script: Script) -> None:
    """If the upstream sends nothing for `UPSTREAM_SECONDS`, the client gets 504, at most 2 s
    late. No other client gets the reply that comes after that.
    """
    since = time.monotonic()
    client, late = steps.forward(script, close=False)
    await_timeout(script, client, since)
    expect_status(client, 504)
    script.upstreams[0].answer = lambda exchange: reply(exchange, exchange.target.encode())
    client = steps.ask(script, target := new_target())
    steps.rest(script)
    reply(late, new_body())
    with saying("after a 504 for another client"):
        steps.expect_reply(client, target.encode())


@FAILING.case(OURS, reading.CALLING, upstream_seconds=SHORT_SECONDS)
def connect_hangs(script: Script) -> None:
    """The same time limits a `connect` that gets no answer. The status is 502, 503 or 504."""
    script.upstreams[0].jam()
    steps.rest(script)
    since = time.monotonic()
    await_timeout(script, client := steps.ask(script, new_target()), since)
    expect_one_of(client, (*UNREACHABLE, 504))


@FAILING.case(OURS, reading.DEADLINES, upstream_seconds=SHORT_SECONDS)
def silent_in_a_body(script: Script) -> None:
    """It also limits silence in the middle of a body. The reply is then cut off."""
    client, exchange = steps.forward(script, close=False)
    send_most(script, exchange, CHUNKS)
    expect_no_whole_reply(client)


@FAILING.case(OURS, reading.DEADLINES)
def not_too_soon(script: Script) -> None:
    """It does not give up before `UPSTREAM_SECONDS` have passed."""
    client, exchange = steps.forward(script)
    script.loop.pause(SHORT_SECONDS + LATE_SECONDS)
    with saying(f"when the upstream took {SHORT_SECONDS + LATE_SECONDS} s, with far more allowed"):
        steps.complete(client, exchange)


@FAILING.case(OURS, reading.DEADLINES, upstream_seconds=SHORT_SECONDS)
def slow_and_steady(script: Script) -> None:
    """A reply whose bytes keep coming may take longer than `UPSTREAM_SECONDS`."""
    times = [time.monotonic()]
    client, exchange = steps.forward(script)
    body = new_body(STEADY_PIECES)
    steps.deliver(script, exchange, messages.reply_head(exchange, f"Content-Length: {len(body)}"))
    times.append(time.monotonic())
    for byte in body:
        script.loop.pause(STEADY_SECONDS)
        steps.deliver(script, exchange, bytes([byte]))
        times.append(time.monotonic())
    messages.finish(exchange)
    try:
        steps.expect_reply(client, body)
    except FailedError:
        longest = max(after - before for before, after in pairwise(times))
        if longest > SHORT_SECONDS - EARLY_SECONDS:
            raise BusyError("the machine is too busy for the upstream to send in time") from None
        raise


@FAILING.case(OURS, reading.DESCRIPTORS)
def nothing_left_open(script: Script) -> None:
    """Requests that have ended, well or badly, cost no descriptor. A few idle connections to the
    upstream may stay.
    """

    def one_round() -> None:
        steps.round_trip(script)
        expect_bad_gateway(script, b"")
        client, exchange = steps.forward(script)
        client.reset()
        reply(exchange, new_body())

    def growth() -> int:
        return len(script.server.descriptors()) - before

    one_round()
    steps.rest(script)
    before = len(script.server.descriptors())
    for _ in range(ROUNDS):
        one_round()
    if not script.eventually(lambda: growth() <= SPARE_DESCRIPTORS):
        raise FailedError(f"after {3 * ROUNDS} more clients, it holds {growth()} more descriptors")


@SEVERAL.case(OURS, reading.SPREADING)
def spreads(script: Script) -> None:
    """Of 90 clients that come one after another, each of three upstreams gets at least 10. No
    request goes to two.
    """
    counts = Counter(steps.round_trip(script).connection.upstream for _ in range(SPREAD_REQUESTS))
    shares = [counts[upstream] for upstream in script.upstreams]
    if min(shares) < LEAST_SHARE:
        raise FailedError(f"the upstreams got {', '.join(map(str, shares))} requests")


@SEVERAL.case(OURS, reading.SPREADING)
def tries_the_next(script: Script) -> None:
    """If an upstream refuses the connection, the request goes to another, with all its body."""
    stop(script, script.upstreams[0], script.upstreams[2])
    for _ in range(6):
        with saying("while two of three upstreams refused"):
            client, body = script.connect(), new_body(2000)
            exchange = steps.forward_on(
                script, client, "Content-Length: 2000", method="POST", body=body
            )
            steps.expect_upload(exchange, body)
            steps.complete(client, exchange)
            client.close()


@SEVERAL.case(OURS, reading.SPREADING)
def all_refuse(script: Script) -> None:
    """If all refuse, the client gets 502 or 503."""
    stop(script, *script.upstreams)
    for _ in range(2):
        expect_one_of(steps.ask(script, new_target()), UNREACHABLE)


@SEVERAL.case(OURS, reading.SPREADING)
def comes_back(script: Script) -> None:
    """An upstream that has refused, and listens again, is used again within 5 s."""
    stop(script, script.upstreams[1])
    for _ in range(12):
        steps.try_once(script, new_target())
    expect_return(script, script.upstreams[1])


@SEVERAL.case("RFC 9110, 9.2.2", reading.SPREADING)
def post_is_not_repeated(script: Script) -> None:
    """If an upstream takes a `POST` and closes, it may have acted. The client gets 502, and the
    request is not sent again.
    """
    for body in (b"", new_body()):
        for _ in script.upstreams:
            steps.round_trip(script)  # So that a proxy that keeps connections uses an old one.
        client, field = script.connect(), f"Content-Length: {len(body)}"
        exchange = steps.forward_on(script, client, field, method="POST", body=body)
        exchange.connection.close()
        if again := steps.arrival_or_answer(script, client, exchange.target):
            raise FailedError(f"the POST was sent again, to {again.connection.upstream.name}")
        expect_status(client, 502)


@SEVERAL.case(OURS, reading.CALLING)
def beside_a_hanging_connect(script: Script) -> None:
    """While a `connect` to one upstream gets no answer, requests for the others are served."""
    script.upstreams[0].jam()
    steps.rest(script)
    clients = {}
    for _ in range(BESIDE_A_HANG):
        target = new_target()
        clients[target] = steps.ask(script, target)
    if not script.eventually(lambda: len(steps.waiting(script)) >= LEAST_SERVED):
        raise FailedError(
            f"while a connect to upstream 1 hung, only {len(steps.waiting(script))} of"
            f" {BESIDE_A_HANG} requests reached the others"
        )
    for exchange in steps.waiting(script):
        if exchange.target not in clients:
            raise FailedError(
                f"the upstream was asked for {exchange.target!r}, which no client was"
            )
        with saying("while a connect to upstream 1 hung"):
            steps.complete(clients[exchange.target], exchange)
