"""The flags that design a load, for `bench load` and `profile`."""

import argparse
import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.sweep import amounts, exchange
from tools.bench.sweep.amounts import Amount
from tools.rig import share
from tools.setup import examples
from tools.setup.errors import UsageError

CLOSED = 0  # In place of a rate.
WHOLE_CORE = 100
MAX_CASES = 64
MAX_REQUESTS = 10_000_000  # In one run: max_requests in drivers/load/settings.hpp.
MAX_BYTES_UNDER_WAY = 256 << 20

RATE = Amount("--rate", amounts.PER_SECOND, 1, 10**6, "1 to 1M, or closed", {"closed": CLOSED})
SHARES = f"{share.LEAST}% to {share.MOST}%, or 100%"
WHOLE = {"100": WHOLE_CORE, "100%": WHOLE_CORE}
# Each may be swept. With it, its help.
CONDITIONS = {
    "rate": (RATE, "requests a second"),
    "connections": (
        Amount("--connections", amounts.COUNT, 1, 10_000, "1 to 10k"),
        "that carry the requests (100; with --idle, 1)",
    ),
    "size": (Amount("--size", amounts.BYTES, 1, 16 << 20, "1B to 16MiB"), "of the file (4KiB)"),
    "depth": (
        Amount("--depth", amounts.COUNT, 1, 1024, "1 to 1024"),
        "requests at once on a connection (1)",
    ),
    "threads": (Amount("--threads", amounts.COUNT, 1, 256, "1 to 256"), "of the server (1)"),
    "share": (
        Amount("--share", amounts.PERCENT, share.LEAST, share.MOST, SHARES, WHOLE),
        "of one core, for the server",
    ),
    "idle": (Amount("--idle", amounts.COUNT, 0, 10_000, "0 to 10k"), "silent connections (0)"),
}
SECONDS = Amount("--seconds", amounts.MILLISECONDS, 100, 60_000, "100ms to 60s")
PATIENCE = Amount("--patience", amounts.MILLISECONDS, 1, 10_000, "1ms to 10s")
SLOW_ONE_IN = Amount("--slow-one-in", amounts.COUNT, 2, 10**6, "2 to 1M")
# The generator takes each under the same flag.
FILES = {
    "--request": "send these bytes, and not HTTP",
    "--reply": "the bytes that must come back",
    "--slow-request": "another request, which is rare and is timed apart",
    "--slow-reply": "its reply, if that is not the same",
    "--refusal": "the reply of a server that is too busy, which is counted apart",
}


@dataclass(frozen=True)
class Design:
    levels: dict[str, list[int]] = field(default_factory=dict)  # Of the conditions that were typed.
    milliseconds: int = 0  # A run's length, if it was typed.
    patience_ms: int = 0
    reconnect: bool = False
    files: dict[str, bytes] = field(default_factory=dict)  # By flag.
    slow_one_in: int = 0
    program: str = ""  # An example's name, or a path.
    words: tuple[str, ...] = ()  # A way to type all of it but the levels.


def add_arguments(parser: argparse.ArgumentParser, *, patience: bool = True) -> None:
    add = parser.add_argument_group(
        "the load; several values, as in 1k,2k,4k, are swept"
    ).add_argument
    for amount, text in CONDITIONS.values():
        text = f"{text}: {amount.takes}".replace("%", "%%")
        add(amount.flag, nargs="+", action="extend", metavar="N", help=text)

    add = parser.add_argument_group("each run").add_argument
    add("--seconds", nargs="+", metavar="TIME", help=f"its length: {SECONDS.takes}")
    add("--reconnect", action="store_true", help="a new connection for each HTTP request")
    parser.set_defaults(patience=None)
    if patience:
        text = f"a client gives up after this: {PATIENCE.takes}"
        add("--patience", nargs="+", metavar="TIME", help=text)

    add = parser.add_argument_group("a protocol of your own").add_argument
    named = " or ".join(examples.PROTOCOLS)
    add("--program", metavar="PATH", help=f"one that takes a stage as its first argument; {named}")
    for flag, text in FILES.items():
        add(flag, metavar="FILE", help=text)
    add("--slow-one-in", metavar="N", help=f"how rare it is (100): {SLOW_ONE_IN.takes}")
    add(
        "--line-ends",
        type=str.lower,
        choices=list(exchange.LINE_ENDS),
        help="the files are text: end each line so",
    )


def read(args: argparse.Namespace) -> Design:
    levels = {
        name: amount.several(typed)
        for name, (amount, _) in CONDITIONS.items()
        if (typed := getattr(args, name))
    }
    paths = {flag: getattr(args, flag[2:].replace("-", "_")) for flag in FILES}
    paths = {flag: path for flag, path in paths.items() if path is not None}
    _require_partners(args, paths)
    files = {flag: exchange.read(flag, path, args.line_ends) for flag, path in paths.items()}
    slow_one_in = 0
    if "--slow-request" in files:
        files.setdefault("--slow-reply", files["--reply"])
        slow_one_in = 100 if args.slow_one_in is None else SLOW_ONE_IN.one([args.slow_one_in])
    milliseconds = SECONDS.one(args.seconds) if args.seconds else 0
    patience_ms = PATIENCE.one(args.patience) if args.patience else 0
    program = _program(args.program)

    typed = {
        "--program": program,
        **{flag: from_here(path) for flag, path in paths.items()},
        "--line-ends": args.line_ends,
        "--slow-one-in": slow_one_in,
        "--patience": patience_ms and f"{patience_ms}ms",
        "--seconds": milliseconds and f"{milliseconds / 1000:g}",
    }
    words = [str(word) for flag, value in typed.items() if value for word in (flag, value)]
    words += ["--reconnect"] * args.reconnect
    design = Design(
        levels, milliseconds, patience_ms, args.reconnect, files, slow_one_in, program, (*words,)
    )
    _refuse_conflicts(design)
    _check_limits(design)
    return design


def from_here(typed: str | Path) -> str:
    """A path for a stored command. It says no more of this machine than it must."""
    return os.path.relpath(Path(typed).expanduser())


def _program(typed: str | None) -> str:
    if typed is None:
        return ""
    if (name := typed.strip().lower().replace("_", "-")) in examples.PROTOCOLS:
        return name
    path = Path(typed).expanduser()
    if not (path.is_file() and os.access(path, os.X_OK)):
        named = ", ".join(examples.PROTOCOLS)
        raise UsageError(f"--program takes {named} or the path of a built program, not {typed!r}")
    return os.path.join(".", from_here(path))


def _require_partners(args: argparse.Namespace, paths: dict[str, str]) -> None:
    others = {"--program": args.program, "--line-ends": args.line_ends}
    others["--slow-one-in"] = args.slow_one_in
    given = [*paths, *(flag for flag, value in others.items() if value is not None)]
    for flag in given:
        needed = ["--request", "--reply", *["--slow-request"] * flag.startswith("--slow")]
        if missing := [each for each in needed if each not in given]:
            raise UsageError(f"{flag} also needs {' and '.join(missing)}, with a file")


def _refuse_conflicts(design: Design) -> None:
    levels, files = design.levels, design.files
    if files and ("size" in levels or design.reconnect):
        raise UsageError("--size and --reconnect are for HTTP, so they do not go with --request")
    if max(levels.get("depth", [1])) > 1 and (design.reconnect or design.patience_ms):
        raise UsageError("--reconnect and --patience close connections, so --depth must be 1")
    if design.reconnect and "idle" in levels:
        raise UsageError("--idle needs connections that stay open, so leave out --reconnect")
    if refusal := files.get("--refusal"):
        for reply in filter(None, (files["--reply"], files.get("--slow-reply"))):
            if reply.startswith(refusal) or refusal.startswith(reply):
                raise UsageError("the refusal and the reply must differ before either ends")


def _check_limits(design: Design) -> None:
    levels = design.levels
    if (cases := math.prod(map(len, levels.values()))) > MAX_CASES:
        raise UsageError(f"these values make {cases:,} cases; the limit is {MAX_CASES}")
    if max(levels.get("rate", [0])) * design.milliseconds > 1000 * MAX_REQUESTS:
        raise UsageError(f"a run may have {MAX_REQUESTS:,} requests; lower --rate or --seconds")
    at_once = max(levels.get("connections", [100])) * max(levels.get("depth", [1]))
    longest = max(len(design.files.get(flag, b"")) for flag in ("--request", "--slow-request"))
    if at_once * max(longest, 100) > MAX_BYTES_UNDER_WAY:
        raise UsageError(
            f"{at_once:,} requests at once would take over {MAX_BYTES_UNDER_WAY >> 20} MiB; "
            "lower --connections or --depth"
        )
