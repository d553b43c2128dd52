"""The scenes: what the clients do, and at which millisecond."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from tools.levels import runner, verdict
from tools.levels import site as levels_site
from tools.levels.case import Case
from tools.rig.background import Background
from tools.rig.recording.model import IDLE
from tools.rig.recording.record import Scene
from tools.rig.recording.tracer import ANY_SLEEP
from tools.rig.script import CLIENT_HELLO, MESSAGE, WORKER_HELLO, Script, request
from tools.rig.ways import Setup
from tools.watch import disk, proxy_scene

WARM_UP = "warm-up"  # The client that comes before the scene.
IDLE_CLIENTS = 100
BURST_CLIENTS = 8
WARM_UP_ROUNDS = 3  # Of the broker. Stage 06 starts a multishot receive after the second.


def _get(script: Script, name: str, target: str = "/", method: str = "GET") -> Background:
    client = script.in_background(name)
    sentence = f"connects, and sends {method} {target}"
    client.send(request(target, method=method), "asks", sentence, asks=True)
    client.collect_reply(has_body=method != "HEAD")
    return client


def _warm_up(script: Script, target: str = "/") -> bool:
    """The first request loads code and fills caches. If it fails, it is all that the page shows."""
    first = _get(script, WARM_UP, target)
    script.await_replies()
    script.settle()
    return first.history.answered is not None


def _slow_client(script: Script) -> None:
    if not _warm_up(script):
        return
    script.begin()
    whole = request("/")
    script.at(1)
    slow = script.in_background("slow")
    slow.send(whole[:16], "starts", "connects, sends the first line of its request, and pauses")
    slow.collect_reply()
    script.at(5)
    _get(script, "quick 1")
    _get(script, "quick 2")
    script.at(18)
    slow.send(whole[16:], "finishes", "sends the rest of its request", asks=True)


def _crowd(script: Script) -> None:
    if not _warm_up(script):
        return
    for _ in range(IDLE_CLIENTS):
        # With TCP_DEFER_ACCEPT, a client that sent nothing would not be accepted for a second.
        script.in_background(IDLE, "idle").send(b"GET ", "starts", "sends four bytes")
    script.settle(script.patience)
    script.begin()
    for number in (1, 2):
        script.at(1 + 9 * (number - 1))
        _get(script, f"active {number}")


def _burst(script: Script) -> None:
    if not _warm_up(script):
        return
    script.begin()
    script.at(1)
    _get(script, "alone")
    script.at(6)
    for number in range(1, BURST_CLIENTS + 1):
        _get(script, f"burst {number}")


def _cold_file(script: Script) -> None:
    ballast = disk.Ballast(script.site.root)
    if not _warm_up(script, "/hot.bin"):
        return
    script.sleeps = ANY_SLEEP
    with ThreadPoolExecutor(1) as helper:
        script.begin()
        script.at(1)
        reading = helper.submit(ballast.read)
        script.patiently(lambda: ballast.is_being_read() or reading.done())
        script.at(3)
        _get(script, "cold", "/cold.bin")
        script.at(5)
        _get(script, "hot", "/hot.bin")
        script.at(8)
        _get(script, "head", "/head.bin", "HEAD")
        script.await_replies()
        script.settle()
        script.others.append(reading.result())


def _broker(script: Script) -> None:
    worker = script.in_background("worker", "worker")
    worker.send(WORKER_HELLO, "says hello", "connects, and says that it is a worker")
    script.settle()
    client = script.in_background("client")
    client.send(CLIENT_HELLO, "says hello", "connects, and says that it is a client")
    for _ in range(WARM_UP_ROUNDS):
        script.settle()
        if not _round_trip(script, client, worker):
            return
    script.settle()
    script.begin()
    script.at(1)
    _round_trip(script, client, worker)


def _round_trip(script: Script, client: Background, worker: Background) -> bool:
    for connection in (client, worker):
        connection.collect_message(len(MESSAGE))
    client.send(MESSAGE, "asks", "sends a request", asks=True)
    script.patiently(lambda: worker.history.answered or not client.is_waiting)
    if not worker.history.answered:
        return False
    script.at(4)
    worker.send(MESSAGE, "replies", "sends its reply")
    return script.await_replies() and client.history.answered is not None


SCENES = {
    "slow-client": Scene(
        "A slow client sends the first line of its request, and pauses. Meanwhile two quick clients"
        " send whole requests. Must they wait for the slow one?",
        _slow_client,
    ),
    "crowd": Scene(
        f"{IDLE_CLIENTS} clients have connected, sent four bytes and fallen silent. Then two active"
        " clients make a request each. What do the idle ones cost?",
        _crowd,
    ),
    "burst": Scene(
        f"One client connects alone, and then {BURST_CLIENTS} connect at once. Which threads wake,"
        " and which get the connections?",
        _burst,
        Setup(page=True, threads=4),
    ),
    "cold-file": Scene(
        "The client cold asks for a file that must come from the disk. Then hot asks for one in"
        " memory, and head only for a file's headers. Must they wait for the disk too? The delay is"
        " injected: the scene keeps the real disk busy with a large read, whose time varies.",
        _cold_file,
        Setup(threads=1),
        disk.cold_site,
        disk.OWNERS,
    ),
    "broker": Scene(
        "A client sends a request through the broker to a worker, and the reply comes back. How"
        " does it get from one connection to the other?",
        _broker,
        Setup(protocol="broker", threads=2),
    ),
    "proxy": Scene(
        "Through a proxy, a slow client has asked for a large reply and reads none of it. Where"
        " does the reply wait? Is a quick client served meanwhile? For a stage, this is the proxy"
        " example on that stage. Its connection #1 to the upstream is for the slow client, and #2"
        " for the quick one.",
        proxy_scene.play,
        Setup(threads=1),
        upstreams=1,
    ),
}


def named(name: str) -> Scene:
    """A scene, or a case of the levels."""
    return SCENES[name] if name in SCENES else _of_case(runner.case_named(name))


def _of_case(case: Case) -> Scene:
    return Scene(
        f"The rule ({case.source}): {case.rule}",
        partial(verdict.check, case),
        replace(case.setup, threads=1),
        levels_site.prepared,
        is_crowd=case.is_crowd,
        memory_bytes=verdict.MEMORY_BYTES,
        upstreams=case.upstreams,
    )
