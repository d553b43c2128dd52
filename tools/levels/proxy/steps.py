"""The steps that the cases are made of: a client asks, an upstream is asked, a reply comes back."""

import time
from functools import partial

from tools.levels.expectations import expect_status, saying
from tools.levels.proxy.messages import new_body, new_target, reply
from tools.rig.client import READ_SECONDS, Client
from tools.rig.effort import allow
from tools.rig.far_end import on_the_way_out
from tools.rig.replies import Head, difference, shown
from tools.rig.script import SETTLE_SECONDS, Script, request
from tools.rig.upstream import Exchange, Upstream
from tools.setup.errors import FailedError

MOMENT_SECONDS = 0.0001
LOOK_SECONDS = 0.02  # Each look at the proxy's threads takes CPU time that it may need.


def ask(
    script: Script,
    target: str,
    *fields: str,
    method: str = "GET",
    close: bool = True,
    narrow: bool = False,
) -> Client:
    """A new client, which has sent that head."""
    client = script.connect(narrow=narrow)
    client.send(request(target, *fields, method=method, close=close))
    return client


def exchanges(script: Script) -> list[Exchange]:
    return [exchange for upstream in script.upstreams for exchange in upstream.exchanges]


def waiting(script: Script) -> list[Exchange]:
    """The whole requests that the case has not yet taken."""
    return [one for one in exchanges(script) if one.body is not None and not one.is_taken]


def arrival_or_answer(script: Script, client: Client, target: str) -> Exchange | None:
    """The client's request, when it has reached an upstream. None if the proxy answers first."""
    client.history.begin_waiting()
    if not script.eventually(lambda: waiting(script) or not client.is_quiet(0)):
        awaited = "the end of the request's body" if _has_begun(script, target) else "the request"
        raise FailedError(f"the upstream gave up after {script.patience:g} s without {awaited}")
    if not (found := waiting(script)):
        return None
    exchange = found[0]
    exchange.is_taken = True
    if exchange.target != target:
        raise FailedError(f"the upstream was asked for {exchange.target!r}, and not {target!r}")
    return exchange


def _has_begun(script: Script, target: str) -> bool:
    return any(one.target == target and one.body is None for one in exchanges(script))


def arrival(script: Script, client: Client, target: str) -> Exchange:
    if exchange := arrival_or_answer(script, client, target):
        return exchange
    with saying("before the request had reached an upstream"):
        raise FailedError(f"the proxy answered it with status {client.head().status}")


def forward(
    script: Script, *fields: str, method: str = "GET", close: bool = True, narrow: bool = False
) -> tuple[Client, Exchange]:
    """A new client, and its request, which waits at an upstream."""
    target = new_target()
    client = ask(script, target, *fields, method=method, close=close, narrow=narrow)
    return client, arrival(script, client, target)


def forward_on(
    script: Script, client: Client, *fields: str, method: str = "GET", body: bytes = b""
) -> Exchange:
    """One more request on a connection that is to stay open."""
    target = new_target()
    client.send(request(target, *fields, method=method, close=False) + body)
    return arrival(script, client, target)


def expect_reply(client: Client, body: bytes, status: int = 200) -> Head:
    head = expect_status(client, status)
    if {"content-length", "transfer-encoding"} <= head.fields.keys():
        raise FailedError("the reply at the client has both Content-Length and Transfer-Encoding")
    if (got := client.body(head)) != body:
        raise FailedError(difference(got, body, "the upstream's"))
    return head


def expect_upload(exchange: Exchange, body: bytes) -> None:
    if exchange.body != body:
        raise FailedError(
            f"at the upstream, {difference(exchange.body or b'', body, 'the one sent')}"
        )


def expect_field(head: Head, name: str, value: str, where: str) -> None:
    if (got := head.fields.get(name.lower())) is None:
        raise FailedError(f"{where} has lost the field {name}")
    if got.replace(", ", ",") != value.replace(", ", ","):
        raise FailedError(f"in {where}, {name} should be {value[:60]!r}, and is {got[:60]!r}")


def expect_end(client: Client) -> None:
    if more := client.rest():
        raise FailedError(f"after the end of the reply came {shown(more)}")


def complete(client: Client, exchange: Exchange) -> None:
    """The upstream replies, and the client must get that."""
    reply(exchange, body := new_body())
    expect_reply(client, body)


def round_trip(script: Script) -> Exchange:
    client, exchange = forward(script)
    complete(client, exchange)
    client.close()
    return exchange


def try_once(script: Script, target: str) -> Upstream | None:
    """The upstream that served a new client, if any did."""
    client = ask(script, target)
    if exchange := arrival_or_answer(script, client, target):
        complete(client, exchange)
    client.close()
    return exchange.connection.upstream if exchange else None


def expect_service(script: Script, circumstance: str) -> None:
    with saying(f"{circumstance}, it did not serve a new client"):
        round_trip(script)


def deliver(script: Script, exchange: Exchange, data: bytes) -> None:
    """The upstream sends, and lets the proxy read, so that its next read gets the next piece."""
    connection = exchange.connection

    def is_read() -> bool:
        script.loop.serve_tasks()
        return connection.is_closed or not (
            connection.is_sending or on_the_way_out(connection.socket)
        )

    connection.send(data)
    allow(script.server, partial(script.loop.until, is_read), READ_SECONDS)


def rest(script: Script) -> None:
    """Lets the proxy act on all that has happened."""

    def falls_asleep(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not script.settle(MOMENT_SECONDS):
            if time.monotonic() > deadline:
                return False
            script.loop.pause(LOOK_SECONDS)
        return True

    allow(script.server, falls_asleep, SETTLE_SECONDS)
