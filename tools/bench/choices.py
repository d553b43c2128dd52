"""Turns what the user typed into suites, stages, peers and programs, or into a clear error."""

import argparse
import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from tools.bench.plan import Suite
from tools.bench.results import LOAD
from tools.bench.suites import SUITES, cost, herd, overview
from tools.rig import naming
from tools.rig.naming import Subject
from tools.rig.peers import PEERS, Peer
from tools.rig.server import Server
from tools.setup import stages
from tools.setup.errors import UsageError
from tools.setup.stages import Stage

MAX_ROUNDS = 100


@dataclass(frozen=True)
class Choices:
    suites: list[Suite]
    stages: list[Stage]
    variants: bool  # Whether stages are also run with other flags.
    peers: list[Peer] | None  # None if the user did not say.
    added: dict[str, Subject]  # By name: all but plain stages and peers.
    remote: tuple[Server, str] | None
    quick: bool
    rounds: int | None
    processes: int | None

    def peers_in(self, suite: Suite) -> list[Peer]:
        if self.peers is None:  # The overview alone has a peer without being asked.
            wanted = suite is overview.SUITE and (self.stages or self.added)
            return [peer for peer in PEERS if peer.name == "nginx" and wanted]
        if len(self.suites) > 1 and suite in (overview.SUITE, cost.SUITE):
            return [peer for peer in self.peers if peer.name == "nginx"]  # Keeps them short.
        return [peer for peer in self.peers if peer.protocol in suite.protocols]


def choose(args: argparse.Namespace, suite: Suite | None = None) -> Choices:
    """`suite` is for a command that makes its own."""
    if args.rounds is not None and not 1 <= args.rounds <= MAX_ROUNDS:
        raise UsageError(f"--rounds takes 1 to {MAX_ROUNDS}")
    remote = None if args.url is None else parse_url(args.url)
    suites = [suite] if suite else _suites(args.suite, args.quick, bool(remote))
    if args.processes is not None and not (
        herd.SUITE in suites and 1 <= args.processes <= herd.MAX_PROCESSES
    ):
        raise UsageError(f"--processes takes 1 to {herd.MAX_PROCESSES}, with the suite herd")
    named = naming.resolve_all(_words(args.stages or []), args.binary)
    chosen = [] if remote else stages.all_stages()
    plain = [one for one in named if one.kind == "stage" and not one.flags]
    if args.stages is not None:
        chosen = sorted({one.stage for one in plain if one.stage})
    peers = None if args.peers is None else _peers(_words(args.peers), suites)
    if more := [one.name for one in named if one.peer]:
        peers = _peers([*more, *(peer.name for peer in peers or [])], suites)
    added = _by_name([one for one in named if one not in plain and not one.peer])
    variants = args.variants or args.stages is None
    return Choices(
        suites, chosen, variants, peers, added, remote, args.quick, args.rounds, args.processes
    )


def parse_url(typed: str) -> tuple[Server, str]:
    text = typed.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        port = parts.port
    except ValueError as error:
        raise UsageError(f"--url {typed!r} is not a URL: {error}") from error
    if parts.scheme != "http" or not parts.hostname or parts.username is not None or port == 0:
        raise UsageError("--url takes http://HOST[:PORT][/PATH], without TLS or a password")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Server(parts.hostname, port or 80), quote(target, safe="%/?&=:@!$'()*+,;")


def _words(typed: list[str]) -> list[str]:
    """Commas separate as spaces do."""
    words = [word.strip() for text in typed for word in text.split(",")]
    words = [word for word in words if word]
    for word in words:
        if word.lower() in (*SUITES, LOAD):
            raise UsageError(f"put the suite before the flags: ./ladder bench {word} ...")
    return words


def _suites(typed: str | None, quick: bool, remote: bool) -> list[Suite]:
    able = [suite for suite in SUITES.values() if suite.takes_url or not remote]
    if typed is None:
        return [overview.SUITE] if quick else able
    name = re.sub("[-_ ]", "", typed.lower())
    if name == "all":
        return able
    if name == LOAD:
        raise UsageError(f"put it before the flags: ./ladder bench {LOAD} ...")
    if name not in SUITES:
        raise UsageError(f"there is no suite {typed!r}; choose from {', '.join(SUITES)} or all")
    if SUITES[name] not in able:
        raise UsageError(f"--url works with the suites {', '.join(suite.name for suite in able)}")
    return [SUITES[name]]


def _peers(words: list[str], suites: list[Suite]) -> list[Peer]:
    protocols = {protocol for suite in suites for protocol in suite.protocols}
    able = [peer for peer in PEERS if peer.protocol in protocols]
    names = {word.lower() for word in words}
    if unknown := names - {peer.name for peer in able} - {"all", "none"}:
        listed = ", ".join(peer.name for peer in able) or "none"
        raise UsageError(f"{min(unknown)!r} is not a peer here; the peers are: {listed}")
    return [peer for peer in able if peer.name in names or "all" in names or not names]


def _by_name(subjects: list[Subject]) -> dict[str, Subject]:
    found: dict[str, Subject] = {}
    for subject in {one.typed: one for one in subjects}.values():
        name = "binary:" * subject.is_the_users + str(subject)
        name = "".join(c if c.isprintable() else "?" for c in name)
        found[f"{name} ({len(found) + 1})" if name in found else name] = subject
    return found
