"""Level 9: a shared cache. Every reply of the upstream's has a new body, so a stored one shows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from tools.levels import reading
from tools.levels.case import CACHE_BYTES, OURS, PROXY, Level
from tools.levels.expectations import expect_status, saying, says_close
from tools.levels.proxy import failures, messages, steps
from tools.levels.proxy.messages import CHUNKS, LENGTH, MIB, Framing, new_body, new_target, reply
from tools.rig.replies import Head, difference
from tools.rig.script import Script
from tools.setup.errors import FailedError

CACHE = Level(9, "A bounded cache", PROXY)

FRESH = "max-age=600"
ITEM_BYTES = 256 << 10
FITTING = CACHE_BYTES // ITEM_BYTES
HUGE_MIB = 1024  # More than the cap on memory.


@dataclass(frozen=True)
class Fetched:
    head: Head
    body: bytes
    is_hit: bool  # The upstream was not asked.


def fetch(
    script: Script,
    target: str,
    *fields: str,
    method: str = "GET",
    caching: str = FRESH,
    adding: Sequence[str] = (),
    size: int = 0,
    framing: Framing = LENGTH,
) -> Fetched:
    """From `caching` on, the arguments describe the upstream's reply, in case it is asked."""
    client = steps.ask(script, target, *fields, method=method)
    if exchange := steps.arrival_or_answer(script, client, target):
        body = new_body(size)
        reply(exchange, body, *adding, framing=framing, caching=caching)
        head = expect_status(client, 200) if method == "HEAD" else steps.expect_reply(client, body)
    else:
        head = client.head()
        body = b"" if method == "HEAD" else client.body(head)
    if method == "HEAD":
        steps.expect_end(client)
    client.close()
    steps.rest(script)  # It may store a reply after it has sent it.
    if steps.waiting(script):
        raise FailedError("the client had its reply, and the upstream was asked once more")
    return Fetched(head, body, is_hit=not exchange)


def store(script: Script, target: str, *fields: str, size: int = 0) -> Fetched:
    fetched = fetch(script, target, *fields, size=size)
    if fetched.is_hit:
        raise FailedError(f"the first request for {target} did not reach the upstream")
    return fetched


def expect_same(again: Fetched, first: Fetched) -> None:
    if again.head.status != first.head.status:
        raise FailedError(f"from the cache, the status is {again.head.status}")
    if again.body != first.body:
        raise FailedError(f"from the cache, {difference(again.body, first.body, 'the stored one')}")


def expect_hit(script: Script, target: str, first: Fetched, *fields: str) -> Head:
    again = fetch(script, target, *fields)
    if not again.is_hit:
        raise FailedError("the upstream was asked again for a reply that should be in the cache")
    expect_same(again, first)
    return again.head


def expect_miss(script: Script, target: str, *fields: str, method: str = "GET") -> None:
    if fetch(script, target, *fields, method=method, caching="no-store").is_hit:
        raise FailedError(f"a {method} was answered without asking the upstream")


@CACHE.case("this lab; RFC 9111, 3.1", reading.CACHING)
def hit(script: Script) -> None:
    """A 200 to a `GET`, with `max-age` and a body of up to 256 KiB, is stored. The next client
    gets its fields and body, and the upstream is not asked.
    """
    for framing, caching in ((LENGTH, FRESH), (CHUNKS, "public, Max-Age=600")):
        with saying(f"for a body {framing} and Cache-Control: {caching}"):
            target, note = new_target(), ["X-Note: kept"]
            first = fetch(
                script, target, caching=caching, adding=note, size=ITEM_BYTES, framing=framing
            )
            for _ in range(2):
                head = expect_hit(script, target, first)
                steps.expect_field(head, "X-Note", "kept", "the reply from the cache")


@CACHE.case("RFC 9111, 3.1; RFC 9112, 9.3", reading.CACHING)
def hit_and_keep_alive(script: Script) -> None:
    """A client's connection goes on after a reply from the cache, though the client that first
    got that reply had said `Connection: close`.
    """
    first = store(script, target := new_target())
    client = steps.ask(script, target, close=False)
    if steps.arrival_or_answer(script, client, target):
        raise FailedError("the upstream was asked again for a reply that should be in the cache")
    if says_close(steps.expect_reply(client, first.body)):
        raise FailedError("the reply from the cache says Connection: close")
    with saying("after a reply from the cache"):
        steps.complete(client, steps.forward_on(script, client))


@CACHE.case("RFC 9111, 2 and 4", reading.CACHING)
def key(script: Script) -> None:
    """A stored reply is only for the same `Host`, path and query."""
    path = new_target()
    store(script, f"{path}/a?n=1", "Host: one.example")
    for rest, host in (("/a?n=2", "one"), ("/a", "one"), ("/A?n=1", "one"), ("/a?n=1", "two")):
        with saying(f"for {host}.example{path}{rest}, after one.example{path}/a?n=1"):
            expect_miss(script, path + rest, f"Host: {host}.example")


@CACHE.case("RFC 9111, 4.2 and 4.2.4", reading.CACHING)
def expires(script: Script) -> None:
    """A reply is not used once its age has reached `max-age`. Using it makes it no younger."""
    fetch(script, target := new_target(), caching="max-age=4")
    stale = time.monotonic() + 5.1  # A proxy may count in whole seconds.
    while time.monotonic() < stale:
        steps.try_once(script, target)
        script.loop.pause(0.5)
    with saying("5 s after a reply with max-age=4"):
        expect_miss(script, target)


@CACHE.case("RFC 9111, 4 and 4.2.3", reading.CACHING)
def age(script: Script) -> None:
    """A reply from the cache has one `Age`: the seconds that it was stored, plus any `Age` that
    it came with. That sum is what `max-age` limits.
    """
    since = time.monotonic()
    old, new = new_target(), new_target()
    stored = (
        (old, 100, "with Age: 100", fetch(script, old, adding=["Age: 100"])),
        (new, 0, "without Age", fetch(script, new)),
    )
    script.loop.pause(2.1)
    for target, earlier, kind, first in stored:
        value = expect_hit(script, target, first).fields.get("age", "")
        most = earlier + 2 + time.monotonic() - since
        if not (value.isdecimal() and len(value) < 9 and earlier < int(value) <= most):
            raise FailedError(f"2 s after a reply {kind}, its Age is {value or 'missing'}")
    fetch(script, target := new_target(), adding=["Age: 700"])
    with saying(f"after a reply with Age: 700 and {FRESH}"):
        expect_miss(script, target)


@CACHE.case("RFC 9111, 3 and 5.2.2", reading.CACHING)
def forbidden(script: Script) -> None:
    """A reply with `no-store`, `private` or `no-cache` is not used again, whatever its `max-age`.
    `s-maxage` overrides `max-age`.
    """
    for word in ("no-store", "private", "no-cache", "s-maxage=0", "No-Store"):
        for caching, more in ((f"{FRESH}, {word}", []), (FRESH, [f"cache-control: {word}"])):
            fetch(script, target := new_target(), caching=caching, adding=more)
            with saying(f"after a reply with {FRESH} and {word}"):
                expect_miss(script, target)


@CACHE.case(OURS, reading.CACHING)
def no_lifetime(script: Script) -> None:
    """A reply that does not say how long it is fresh is not used again."""
    fetch(script, target := new_target(), caching="")
    with saying("after a reply without Cache-Control"):
        expect_miss(script, target)


@CACHE.case("RFC 9111, 3.5", reading.CACHING)
def authorization(script: Script) -> None:
    """The reply to a request with `Authorization` is not given to another client."""
    store(script, target := new_target(), "authorization: Bearer ann")
    with saying("after a request with Authorization"):
        expect_miss(script, target, "Authorization: Bearer bo")
        expect_miss(script, target)


@CACHE.case("RFC 9111, 4.1", reading.CACHING)
def vary(script: Script) -> None:
    """A reply with `Vary` is not used for a request that differs in a field that it names. The
    proxy need not store it.
    """
    fetch(script, target := new_target(), "Accept-Language: de", adding=["Vary: Accept-Language"])
    with saying("after a reply that varies with the language"):
        expect_miss(script, target, "Accept-Language: fr")
        expect_miss(script, target)


@CACHE.case("RFC 9111, 3.3 and 4", reading.CACHING)
def only_whole_replies(script: Script) -> None:
    """A reply that was cut off, a 206 and a reply to `HEAD` are not used for a plain `GET`."""
    for framing in (LENGTH, CHUNKS):
        client, exchange = steps.forward(script)
        failures.send_most(script, exchange, framing, FRESH)
        exchange.connection.close()
        client.wait_for_end("the end of a reply that was cut off")
        steps.rest(script)
        with saying(f"after a body {framing} was cut off"):
            expect_miss(script, exchange.target)
    client, exchange = steps.forward(script, "Range: bytes=0-9")
    if "range" in exchange.head.fields:  # A cache may ask for the whole instead.
        reply(exchange, new_body(10), "Content-Range: bytes 0-9/99", status=206, caching=FRESH)
        client.wait_for_end("the end of a reply")
        steps.rest(script)
        with saying("after a 206"):
            expect_miss(script, exchange.target)
    first = fetch(script, target := new_target(), method="HEAD")
    if (again := fetch(script, target)).is_hit:
        with saying("after a HEAD"):
            expect_same(again, first)  # It may have asked the upstream with GET.


@CACHE.case("RFC 9111, 4 and 4.4", reading.CACHING)
def changes_go_through(script: Script) -> None:
    """`POST`, `PUT` and `DELETE` always reach the upstream. After one has succeeded, the stored
    reply for its target is not used.
    """
    for method in ("POST", "PUT", "DELETE"):
        store(script, target := new_target())
        expect_miss(script, target, "Content-Length: 0", method=method)
        with saying(f"after a {method} for the same target"):
            expect_miss(script, target)


def count_hits(script: Script, stored: dict[str, Fetched]) -> int:
    """The upstream's replies may not be stored, so that counting pushes nothing out."""
    hits = 0
    for target, first in stored.items():
        if (again := fetch(script, target, caching="no-store")).is_hit:
            expect_same(again, first)
            hits += 1
    return hits


def fill(script: Script, count: int, size: int = ITEM_BYTES) -> dict[str, Fetched]:
    targets = (new_target() for _ in range(count))
    return {target: store(script, target, size=size) for target in targets}


@CACHE.case(OURS, reading.CACHING)
def bounded(script: Script) -> None:
    """The stored bodies have at most `CACHE_BYTES` together. Bodies of 256 KiB fill at least half
    of that.
    """
    for size, least in ((ITEM_BYTES, CACHE_BYTES // 2), (MIB, 0), (CACHE_BYTES + 1, 0)):
        held = count_hits(script, fill(script, 2 * CACHE_BYTES // size, size)) * size
        if not least <= held <= CACHE_BYTES:
            raise FailedError(
                f"CACHE_BYTES is {CACHE_BYTES:,}, and of bodies of {size:,} bytes it holds {held:,}"
            )


@CACHE.case(OURS, reading.CACHING)
def least_recently_used(script: Script) -> None:
    """A full cache makes room for a new reply. It drops those that were used longest ago."""
    [(popular, first)] = fill(script, 1).items()
    for _ in range(FITTING):
        newest = fill(script, 2)
        with saying("for a reply that is used all the time"):
            expect_hit(script, popular, first)
    if count_hits(script, newest) < len(newest):
        raise FailedError("the cache is full, and the newest replies are not in it")


@CACHE.case(OURS, reading.BACKPRESSURE)
def too_large_to_store(script: Script) -> None:
    """A reply of 1 GiB, with `max-age` and in chunks, passes through 768 MiB of memory."""
    client, exchange = steps.forward(script)
    head = messages.reply_head(exchange, messages.framing_field(0, CHUNKS), caching=FRESH)
    chunks = repeat(messages.chunk(new_body(MIB)), HUGE_MIB)
    exchange.connection.send(head, chain(chunks, [messages.LAST_CHUNK]))
    messages.finish(exchange)
    expect_status(client, 200)
    for _ in range(HUGE_MIB):
        client.take(MIB)
