"""The things that are measured, and how they and the cases are written for a reader."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from tools.bench.parts import PARTS
from tools.bench.results import Case


@dataclass(frozen=True)
class Metric:
    title: str
    unit: str = ""
    better: Literal["lower", "higher", ""] = "lower"

    @property
    def heading(self) -> str:
        return f"{self.title}, {self.unit}" if self.unit else self.title

    def against(self, baseline: str) -> str:
        return f"{self.title}, as a multiple of {baseline}'s"


METRICS = {
    "rate": Metric("Requests/s", better="higher"),
    "mean_us": Metric("Mean latency", "µs"),
    "p50_us": Metric("Median latency", "µs"),
    "p90_us": Metric("p90", "µs"),
    "p99_us": Metric("p99", "µs"),
    "p999_us": Metric("p99.9", "µs"),
    "latency_us": Metric("Latency", "µs"),
    "slow_mean_us": Metric("Slow requests' mean", "µs"),
    "formula_us": Metric("The formula's mean", "µs", better=""),
    "in_system": Metric("Requests under way", better=""),
    "little": Metric("Rate times mean latency", better=""),
    "refused": Metric("Refused", "%"),
    "gave_up": Metric("Given up", "%"),
    "unsent": Metric("Never sent", "%"),
    "waited": Metric("Waited for a connection", "%"),
    "max_us": Metric("Worst latency", "µs"),
    "errors": Metric("Errors"),
    "requests": Metric("Requests", better=""),
    "cpu_us": Metric("Server CPU per request", "µs"),
    "user_us": Metric("User CPU per request", "µs"),
    "system_us": Metric("System CPU per request", "µs"),
    "load_cpu_us": Metric("Load generator CPU per request", "µs", better=""),
    "server_busy": Metric("Server busy", "%", better=""),
    "load_busy": Metric("Load generator busy", "%", better=""),
    "load_bound": Metric("Limited by the load generator", better=""),
    "share_used": Metric("Share of a core used", "%", better=""),
    "share_missed": Metric("Had another share than was set", better=""),
    "syscalls": Metric("System calls per request"),
    "switches": Metric("Context switches per request"),
    "peak_mib": Metric("Peak memory", "MiB"),
    "busiest_thread": Metric("Busiest thread's share", "%"),
    "memory_mib": Metric("Server memory", "MiB"),
    "pair_kib": Metric("Memory for each idle pair", "KiB"),
    "kernel_mib": Metric("Growth of kernel memory", "MiB"),
    "hot_p50_us": Metric("Hot client's median", "µs"),
    "hot_p99_us": Metric("Hot client's p99", "µs"),
    "run_us": Metric("Median time for a run", "µs"),
    "deliveries": Metric("Deliveries/s", better="higher"),
    "delivery_ns": Metric("CPU per delivery", "ns"),
    "missed": Metric("Missed through lag", "%"),
    "item_ns": Metric("Time per item", "ns"),
    "connect_us": Metric("Time in connect()", "µs"),
    "wakeups": Metric("Wake-ups per connection"),
    "waiters_cpu_us": Metric("Waiters' CPU per connection", "µs"),
    "busiest_process": Metric("Busiest process's share", "%"),
    "winners": Metric("Processes that accepted any", better=""),
    "wait_cpu_us": Metric("CPU per event", "µs"),
    "round_trip_us": Metric("Round trip", "µs"),
    "group_cpu_us": Metric("Receiver CPU per group", "µs"),
    "pool_cpu_us": Metric("The pool's CPU per group", "µs", better=""),
    "saved": Metric("CPU saved against the pool", "%", better="higher"),
    **{part.metric: Metric(part.title, "%", better="") for part in PARTS},
}

# What the suites call their loads and sweeps, and what a reader is told.
LOADS = {
    "idle": "one client",
    "cold": "cold files",
    "long ab": "ab",
    "wrk by threads": "wrk",
    "wrk on large files": "wrk",
    "wrk pipelined": "wrk, pipelined",
    "alone": "the queue without a server",
    "echo": "echo round trips",
    "unpinned echo": "echo round trips, no program pinned",
    "burst": "echo requests",
    "burst by threads": "bursts of echo requests, no program pinned",
    "short": "10 messages from each sender",
    "sustained": "one long run",
    "soak": "4 senders and 4 receivers",
    "fanout": "events through the broker",
    "one listener": "processes that wait on one listener",
    "sharing": "512 connections",
    "duplicates": "copies of one listener",
    "one wait": "one event among idle sockets",
    "stage 03": "ab with one client",
}
CLOSED_LOOP = "closed loop"  # In place of an offered rate.
LEVELS = {"page": "compiled-in page", "url": "the URL's body"}
PHRASES = {
    "pairs": "{} pairs",
    "clients": "{} clients",
    "connections": "{} connections",
    "requests": "{} requests",
    "threads": "{} threads",
    "shape": "senders:receivers {}",
    "idle": "{} idle connections",
    "subscribers": "{} subscribers",
    "messages": "{} messages",
    "burst": "bursts of {}",
    "processes": "{} processes",
    "duplicates": "{} duplicates",
    "descriptors": "{} idle descriptors",
    "skipped": "{} skipped",
    "tls": "TLS {}",
    "offered": "{}/s offered",
    "depth": "depth {}",
    "share": "{}% of a core",
}
AXES = {
    "clients": "Concurrent clients",
    "idle": "Idle connections",
    "shape": "Senders:receivers",
    "size": "Message size",
    "processes": "Waiting processes",
    "descriptors": "Idle descriptors",
    "skipped": "Messages skipped",
    "tls": "TLS",
    "offered": "Offered, requests/s",
    "depth": "Pipelining depth",
    "share": "Share of a core, %",
}


def metric(name: str) -> Metric:
    return METRICS.get(name) or Metric(name, better="")


def number(value: float) -> str:
    """Three significant digits, or every digit before the point."""
    if value == 0:
        return "0"
    places = 2 - math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{min(max(places, 0), 4)}f}"


def size(count: int) -> str:
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if count and count % (1 << shift) == 0:
            return f"{count >> shift} {unit}"
    return f"{count:,} B"


def level(key: str, value: str | int) -> str:
    """One condition's value, as on an axis."""
    if isinstance(value, int):
        return size(value) if key == "size" else f"{value:,}"
    if key == "file" and value.isdecimal():
        return size(int(value))
    if key == "file":
        return LEVELS.get(value, re.sub(r"^(\d+)([KM])$", r"\1 \2iB", value))
    return LOADS.get(value, value) if key in ("load", "sweep") else value


def axis(key: str) -> str:
    return AXES.get(key, key.capitalize())


def share_of(case: Case) -> str:
    return describe({"share": case["share"]}) if "share" in case else "no limit on CPU"


def describe(case: Case) -> str:
    """Such as "ab, 4 KiB, 8 clients"."""
    phrases = [
        CLOSED_LOOP if value == CLOSED_LOOP else PHRASES.get(key, "{}").format(level(key, value))
        for key, value in case.items()
    ]
    return ", ".join(re.sub("(?<=ss)es$|s$", "", p) if p.startswith("1 ") else p for p in phrases)
