"""Levels 4 and 5: nobody keeps another waiting, and the slower side sets the pace."""

from functools import partial
from itertools import repeat

from tools.levels import reading
from tools.levels.case import OURS, PROXY, Level
from tools.levels.expectations import saying
from tools.levels.proxy import messages, steps
from tools.levels.proxy.messages import CHUNKS, CLOSE, LENGTH, MIB, new_body, new_target, reply
from tools.levels.rest import expect_sleep
from tools.rig.client import READ_SECONDS, Client
from tools.rig.effort import allow
from tools.rig.far_end import on_the_way_in, on_the_way_out
from tools.rig.script import Script, request
from tools.rig.upstream import Connection
from tools.setup.errors import FailedError

MANY = Level(4, "Many clients at once", PROXY)
LARGE = Level(5, "Large bodies and backpressure", PROXY)

CROWD = 50
PAUSES = (0, 150_000, 400_000)  # After so many bytes of a download.
MOST_HELD_BYTES = 8 * MIB


def add_slow_clients(script: Script) -> None:
    script.connect()
    script.connect().deliver(request(new_target())[:10])
    script.connect().deliver(request(new_target(), "Content-Length: 10", method="POST") + b"half")


@MANY.case(OURS, reading.BLOCKING)
def beside_a_slow_client(script: Script) -> None:
    """A client that has sent nothing, half a head or half a body keeps no other waiting."""
    add_slow_clients(script)
    steps.expect_service(script, "beside three slow clients")


@MANY.case(OURS, reading.CALLING)
def beside_a_slow_upstream(script: Script) -> None:
    """A request whose reply has not begun, or is half sent, keeps no other waiting."""
    first, unanswered = steps.forward(script)
    steps.expect_service(script, "while the upstream worked on one request")
    second, begun = steps.forward(script)
    body = new_body(100)
    steps.deliver(script, begun, messages.reply_head(begun, "Content-Length: 100") + body[:50])
    steps.expect_service(script, "while the upstream had sent half of a reply")
    begun.connection.send(body[50:])
    messages.finish(begun)
    steps.expect_reply(second, body)
    steps.complete(first, unanswered)


@MANY.case(OURS, reading.STATE)
def each_gets_its_own(script: Script) -> None:
    """50 requests wait at the upstream at once. It answers them in another order, and each
    client gets its own reply.
    """
    pairs = []
    for number in range(CROWD):
        with saying(f"with {number} requests at the upstream"):
            pairs.append(steps.forward(script))
    for client, exchange in [*pairs[1::2], *reversed(pairs[::2])]:
        with saying(f"for {client.history.name}"):
            steps.complete(client, exchange)


@MANY.case(OURS, reading.POLLING)
def waits_without_spinning(script: Script) -> None:
    """While the clients and the upstream are silent, the proxy sleeps: it uses less than 5% of a
    core, and no thread wakes more than 75 times a second.
    """
    steps.round_trip(script)
    steps.forward(script)
    add_slow_clients(script)
    expect_sleep(script, "while the clients and the upstream are silent")


@LARGE.case(OURS, reading.STREAMING)
def passes_on_early(script: Script) -> None:
    """When the upstream has sent the first half of a 2 MiB body, the client gets most of that."""
    body = new_body(2 * MIB)
    for framing in (LENGTH, CHUNKS, CLOSE):
        with saying(f"for a body {framing}"):
            client, exchange = steps.forward(script)
            head = messages.reply_head(exchange, messages.framing_field(len(body), framing))
            whole = head + messages.framed(body, framing)
            exchange.connection.send(whole[:MIB])
            with saying("of which the upstream had sent half"):
                client.await_bytes(MIB * 3 // 4)
            exchange.connection.send(whole[MIB:])
            messages.finish(exchange, closes=framing == CLOSE)
            steps.expect_reply(client, body)
            client.close()


@LARGE.case(OURS, reading.SHORT_WRITES)
def slow_readers(script: Script) -> None:
    """Two clients pause in turn while they read different replies. Each gets all its own bytes,
    in order, though the proxy's socket holds only about 100 KiB.
    """
    bodies = {}
    for _ in range(2):
        client, exchange = steps.forward(script, narrow=True)
        bodies[client] = new_body(1_000_001)
        reply(exchange, bodies[client])
    for size in PAUSES:
        for client in bodies:
            client.await_bytes(size)
            client.stall()
    for client, body in bodies.items():
        steps.expect_reply(client, body)


def await_standstill(script: Script, connection: Connection) -> None:
    """Until the proxy takes no more from the upstream."""

    def has_sent_more(than: int) -> bool:
        return connection.sent_bytes > than

    while True:
        is_moving = partial(has_sent_more, connection.sent_bytes)
        if not allow(script.server, partial(script.loop.until, is_moving), READ_SECONDS):
            return steps.rest(script)


def expect_little_held(taken: int, passed_on: int, slow_side: str) -> None:
    """Count `taken` first. Then bytes that move meanwhile cannot count against the proxy."""
    if (held := taken - passed_on) > MOST_HELD_BYTES:
        raise FailedError(
            f"the proxy has taken {held / MIB:.0f} MiB that it cannot pass on, since {slow_side}"
            " reads nothing"
        )


def expect_backpressure(script: Script, client: Client, connection: Connection) -> None:
    """For a client that has read nothing of the one large reply on that connection."""
    before = connection.sent_bytes
    client.history.note("pauses", "reads nothing")
    await_standstill(script, connection)
    taken = connection.sent_bytes - before - on_the_way_out(connection.socket)
    expect_little_held(taken, on_the_way_in(client.socket), "the client")


@LARGE.case(OURS, reading.BACKPRESSURE)
def stalled_client(script: Script) -> None:
    """While a client reads nothing of a 32 MiB reply, the proxy holds at most 8 MiB of it, sleeps,
    and serves others. The client then gets every byte.
    """
    for framing in (LENGTH, CHUNKS, CLOSE):
        with saying(f"for a body {framing}"):
            client, exchange = steps.forward(script)
            # It stays open, so that the kernel can be asked what the proxy has yet to read.
            body = messages.large_body()
            head = messages.reply_head(exchange, messages.framing_field(len(body), framing))
            exchange.connection.send(head, [messages.framed(body, framing)])
            expect_backpressure(script, client, exchange.connection)
            steps.expect_service(script, "beside a client that does not read")
            if framing == LENGTH:
                expect_sleep(script, "while a client does not read its reply")
            messages.finish(exchange, closes=framing == CLOSE)
            steps.expect_reply(client, body)
            client.close()


@LARGE.case(OURS, reading.BACKPRESSURE)
def stalled_upstream(script: Script) -> None:
    """The same holds while the upstream reads nothing of a request's body of 32 MiB."""
    [upstream], body = script.upstreams, messages.large_body()
    for framing in (LENGTH, CHUNKS):
        with saying(f"for a body {framing}"):
            upstream.reads_bodies = False
            target, data = new_target(), messages.framed(body, framing)
            field = messages.framing_field(len(body), framing)
            client = steps.ask(script, target, field, method="POST")
            sent = client.offer(data[:-1])
            steps.rest(script)
            taken = sent - on_the_way_out(client.socket)
            begun = [one.connection for one in upstream.exchanges if one.target == target]
            passed_on = sum(on_the_way_in(connection.socket) for connection in begun)
            expect_little_held(taken, passed_on, "the upstream")
            steps.expect_service(script, "beside a request that the upstream does not read")
            if framing == LENGTH:
                expect_sleep(script, "while the upstream does not read a request")
            upstream.reads_bodies = True
            client.send(data[sent:])
            exchange = steps.arrival(script, client, target)
            steps.expect_upload(exchange, body)
            steps.complete(client, exchange)
            client.close()


@LARGE.case(OURS, reading.SIGPIPE)
def client_leaves(script: Script) -> None:
    """If a client leaves during a reply that has no end, the proxy closes that connection to the
    upstream, and goes on.
    """
    client, exchange = steps.forward(script)
    connection = exchange.connection
    head = messages.reply_head(exchange, messages.framing_field(0, CHUNKS))
    connection.send(head, repeat(messages.chunk(new_body(60_000))))
    client.await_bytes(100_000)
    client.half_close()  # After a FIN and a reset, the very next send raises SIGPIPE.
    client.reset()
    if not script.eventually(lambda: connection.is_closed):
        raise FailedError("the client has left, and the proxy keeps its connection to the upstream")
    steps.expect_service(script, "after a client left during its reply")
