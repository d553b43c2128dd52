"""The two broadcast channels: alone, and behind the broker's topics."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from tools.bench import contenders, loads
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig.launch import Program
from tools.rig.peers import Peer
from tools.rig.processes import Command
from tools.rig.ways import Launch, Setup
from tools.setup.paths import BUILD

PROGRAM = BUILD / "bench" / "broadcast-bench"
CHANNELS = ("mutex", "mwcas")
SHAPES = ((1, 1), (1, 4), (1, 32), (4, 1), (32, 1), (4, 4), (32, 32))  # Senders and receivers.
SUSTAINED_STEPS = 2_000_000  # Sends and receives in one run.
SOAK_MESSAGES = (10_000, 100_000, 1_000_000)
FANOUT_STAGE = "03-epoll"
SUBSCRIBERS = (1, 4, 16, 64, 256)
PEERS = ("zeromq", "nats")
BURST = 256
EVENT_BYTES = 64


def plan(bench: Bench) -> list[Experiment]:
    channels = [Contender(name) for name in CHANNELS]
    rounds, shrink = (3, 20) if bench.quick else (7, 1)
    experiments = []
    for load in ("short", "sustained"):
        for senders, receivers in SHAPES:
            messages = SUSTAINED_STEPS // shrink // senders // (receivers + 4)
            size = (10, 100) if load == "short" else (messages, 1)
            case: Case = {"load": load, "shape": f"{senders}:{receivers}"}
            run = partial(_alone, senders, receivers, *size)
            experiments.append(Experiment(case, channels, run, rounds, 0.1))
    for messages in SOAK_MESSAGES[: 2 if bench.quick else None]:
        case = {"load": "soak", "messages": 4 * messages}
        run = partial(_alone, 4, 4, messages, 1)
        experiments.append(Experiment(case, channels, run, 3, messages * 2e-6))
    return experiments + _plan_fanout(bench)


def _alone(senders: int, receivers: int, messages: int, runs: int, trial: Trial) -> None:
    command: Command = [PROGRAM, "--channel", trial.contender.name, "--senders", senders]
    command = [*command, "--receivers", receivers, "--messages", messages, "--runs", runs]
    trial.record("load", command)
    report = json.loads(loads.run(command, timeout=120).output)
    received, missed = report["received"], report["missed"]
    trial.figures |= {
        "run_us": report["median_us"],
        "deliveries": received / report["seconds"],
        "delivery_ns": 1e9 * report["cpu_seconds"] / received,
        "missed": 100 * missed / (received + missed),
        "peak_mib": report["peak_mib"],
    }


def _plan_fanout(bench: Bench) -> list[Experiment]:
    # The stages share all of the topic code, so one stands for them all.
    stages = sorted(bench.stages, key=lambda stage: stage.name != FANOUT_STAGE)
    brokers = [*map(contenders.of_stage, stages[:1]), *bench.added]
    everyone = [each.with_flags("--channel", channel) for each in brokers for channel in CHANNELS]
    everyone += [_for_topics(peer) for peer in bench.peers if peer.name in PEERS]
    experiments = []
    for subscribers in SUBSCRIBERS[::2] if bench.quick else SUBSCRIBERS:
        bursts = max(2000 // (subscribers + 6) // (10 if bench.quick else 1), 2)
        case: Case = {"load": "fanout", "subscribers": subscribers}
        run = partial(_fanout, subscribers, bursts)
        experiments.append(Experiment(case, everyone, run, 3 if bench.quick else 5, 0.4))
    return experiments


def _for_topics(peer: Peer) -> Contender:
    """ZeroMQ's proxy needs other sockets for topics than for requests."""

    def way(setup: Setup, folder: Path) -> Launch:
        usual = peer.launch(setup, folder)
        return replace(usual, command=[*usual.command, "--topics"])

    usual = contenders.of_peer(peer)
    return replace(usual, program=Program(peer.name, [way])) if peer.name == "zeromq" else usual


def _fanout(subscribers: int, bursts: int, trial: Trial) -> None:
    per_burst = BURST * subscribers
    with trial.serve(Setup(protocol="broker")) as server:
        command: Command = [trial.contender.driver, "fanout", "--port", server.port, "--json"]
        command = [*command, "--subscribers", subscribers, "--size", EVENT_BYTES]
        load = loads.Load(
            [*command, "--burst", BURST, "--bursts", bursts],
            lambda output, _: loads.read_echo(output, bursts * per_burst),
            timeout=120,
            untimed=per_burst,
        )
        trial.measure(server, load)
    cpu_us = trial.figures["cpu_us"]
    trial.figures["deliveries"] = trial.figures["rate"]
    trial.figures["delivery_ns"] = None if cpu_us is None else 1000 * cpu_us


SUITE = Suite(
    "broadcast",
    "the mutex and MWCAS channels at each senders:receivers, and the broker's fan-out of events",
    plan,
    views=(
        View({"load": "short"}, ("run_us",), across="shape"),
        View({"load": "sustained"}, ("deliveries", "delivery_ns", "missed"), across="shape"),
        View({"load": "soak"}, ("peak_mib",), across="messages"),
        View({"load": "fanout"}, ("delivery_ns", "deliveries"), across="subscribers"),
    ),
    protocols=("broker",),
    targets=("broadcast-bench", "ladder-mq"),
)
