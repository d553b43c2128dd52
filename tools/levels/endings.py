"""Level 7: how a connection ends, and when."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from tools.levels import reading, site
from tools.levels.case import OURS, Level, SymptomError
from tools.levels.expectations import expect_service, expect_status, saying
from tools.levels.rest import expect_sleep
from tools.rig.client import Client
from tools.rig.effort import BusyError, allow
from tools.rig.far_end import far_end
from tools.rig.script import Script
from tools.setup.errors import FailedError

ENDINGS = Level(7, "Silent and vanishing clients")

# For a timeout of 1 s. A server may count whole seconds, and look only once in each.
SILENT_SECONDS = 3.5
LONGER_SECONDS = 4  # So that no fixed timeout passes for both.
# When its time is up, a blocking send that has taken some bytes succeeds, and the next one waits.
STALLED_SECONDS = 8
SPARE = 8  # Descriptors that a cache or a runtime may keep.


def leave_at_every_point(script: Script, leave: Callable[[Client], None]) -> None:
    whole = script.request("large.bin", close=False)
    for cut in (0, 10, len(whole)):
        client = script.connect()
        client.send(whole[:cut])
        leave(client)
    client = script.get("large.bin", small_buffer=True)
    client.head()
    leave(client)


@ENDINGS.case(OURS, reading.SIGPIPE)
def gone_during_a_reply(script: Script) -> None:
    """A client may send its FIN, and then reset, while its reply is under way."""
    # After a reset alone, the first send fails with ECONNRESET, and raises no signal.
    client = script.get("large.bin", small_buffer=True)
    client.head()
    client.half_close()
    client.stall()
    client.reset()
    script.settle(script.patience)
    expect_service(script, "after a client left during its reply")


@ENDINGS.case(OURS, reading.RECEIVING)
def clients_that_leave(script: Script) -> None:
    """A client may close or reset its connection at any point. The server goes on, and sleeps."""
    for leave in (Client.close, Client.reset):
        leave_at_every_point(script, leave)
        expect_service(script, "after some clients left")
    expect_sleep(script, "after its clients have left")
    expect_service(script, "after some clients left")


@ENDINGS.case(OURS, reading.DESCRIPTORS)
def nothing_left_open(script: Script) -> None:
    """Clients that have left cost no descriptor and no process, whatever they asked for."""

    def descriptors() -> int:
        return len(script.server.descriptors())

    def zombies() -> int:
        return script.server.ask_each(psutil.Process.status).count(psutil.STATUS_ZOMBIE)

    expect_service(script, "with no other client")
    before = descriptors()
    for leave in [Client.close, Client.reset] * SPARE:
        leave_at_every_point(script, leave)
        for name in ("hello.txt", "empty.txt", "absent.txt", "notes", "notes/"):
            for method in ("GET", "HEAD"):
                client = script.connect()
                client.send(script.request(name, method=method))
                client.head()
                leave(client)
    expect_service(script, "after some clients left")
    after = f"after {len(script.clients)} clients have left"
    if not script.eventually(lambda: descriptors() < before + SPARE):
        raise FailedError(f"it had {before} descriptors, and {after} it has {descriptors()}")
    if not script.eventually(lambda: zombies() < SPARE):
        message = f"{after}, it has {zombies()} zombies: children that it has not waited for"
        raise SymptomError(message, reading.ZOMBIES)


@ENDINGS.case("RFC 9112, 9.6", reading.CLOSING)
def half_close(script: Script) -> None:
    """A client that has shut down its sending half still gets its whole reply."""
    client = script.get("large.bin", small_buffer=True)
    client.half_close()
    client.stall()
    client.expect(200, site.files()["large.bin"])


@ENDINGS.case("RFC 9112, 9.6", reading.LINGERING)
def late_input(script: Script) -> None:
    """A client that sends a spare line end during the last reply still gets all of that reply."""
    client = script.get("large.bin", small_buffer=True)
    client.stall()
    client.send(b"\r\n")
    with saying("after a spare line end"):
        client.expect(200, site.files()["large.bin"])


@contextmanager
def on_time(client: Client, span: int = 1) -> Iterator[Callable[[], None]]:
    """Gives a function to call at each step. If the machine held the client up, so that `span`
    steps took a second, the server may have been right to close.
    """
    times = [time.monotonic()] * span
    try:
        yield lambda: times.append(time.monotonic())
    except FailedError:
        times.append(time.monotonic())
        longest = max(end - start for start, end in zip(times, times[span:], strict=False))
        if client.has_ended and longest > 1:
            raise BusyError(f"the machine held a client up for {longest:.1f} s") from None
        raise


def expect_drop(script: Script, clients: dict[str, Client], seconds: float) -> None:
    def kept() -> list[str]:
        return [what for what, client in clients.items() if is_held(client)]

    allow(script.server, partial(script.loop.until, lambda: not kept()), seconds)
    if still := kept():
        raise FailedError(
            f"IDLE_SECONDS is 1, and after {seconds:g} s it still keeps a client that {still[0]}"
        )


def is_held(client: Client) -> bool:
    """Asks the kernel, since a client that does not read cannot see a FIN behind the reply."""
    with suppress(OSError):  # After a reset it has no peer.
        end = far_end(client.socket)
        return end is not None and end.is_open
    return False


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=1)
def silent_client(script: Script) -> None:
    """It closes a connection that is silent for `IDLE_SECONDS`, at most 2 s late: before, in or
    after a request.
    """
    before, during = script.connect(), script.connect()
    during.send(script.request("hello.txt")[:10])
    after = script.connect()
    with on_time(after):
        after.send(script.request("hello.txt", close=False))
        after.expect(200, site.HELLO)
    silent = {
        "has sent nothing": before,
        "has sent half a request": during,
        "has had its reply": after,
    }
    expect_drop(script, silent, SILENT_SECONDS)


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=1)
def stalled_client(script: Script) -> None:
    """It also closes a connection whose client reads nothing of its reply for that long."""
    client = script.get("large.bin", small_buffer=True)
    client.stall()
    expect_drop(script, {"reads nothing": client}, STALLED_SECONDS)


@ENDINGS.case(OURS, reading.LINGERING, idle_seconds=1)
def client_that_stays(script: Script) -> None:
    """After the last reply, it waits no longer than that for a silent client to close."""

    def is_closed() -> bool:
        end = far_end(client.socket)
        return end is None or end.inode == 0

    client = script.get("hello.txt")
    with on_time(client):
        client.expect(200, site.HELLO)
    with suppress(OSError):  # After a reset it has no peer.
        if not allow(script.server, partial(script.loop.until, is_closed), STALLED_SECONDS):
            raise FailedError(
                f"IDLE_SECONDS is 1, and {STALLED_SECONDS} s after its last reply it still has the"
                " socket of a client that has not closed"
            )


@ENDINGS.case(OURS, reading.DEADLINES)
def not_too_soon(script: Script) -> None:
    """It does not close a silent connection before `IDLE_SECONDS` have passed."""
    client = script.connect()
    client.deliver(script.request("hello.txt", close=False))
    client.expect(200, site.HELLO)
    if not client.is_quiet(LONGER_SECONDS):
        raise FailedError(f"IDLE_SECONDS is over a minute, and it closed within {LONGER_SECONDS} s")


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=2)
def busy_client(script: Script) -> None:
    """A client that keeps making requests may stay for longer than `IDLE_SECONDS`."""
    client = script.connect()
    with on_time(client) as step, saying("with a request every 0.25 s"):
        for _ in range(13):
            client.send(script.request("hello.txt", close=False))
            client.expect(200, site.HELLO)
            step()
            script.loop.pause(0.25)


@ENDINGS.case(OURS, reading.DEADLINES, idle_seconds=2)
def long_download(script: Script) -> None:
    """So may a client that keeps reading one reply."""
    client = script.get("large.bin", small_buffer=True)
    # A socket has room again when a third of its 4 MiB has gone, which is six of these steps.
    with on_time(client, span=6) as step, saying("with a client that reads 4 MiB a second"):
        head = expect_status(client, 200)
        for count in range(1, 49):
            client.await_bytes(count << 18)
            step()
            script.loop.pause(0.06)
        client.body(head)
