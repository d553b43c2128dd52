"""Installs and builds what the chosen suites need, and finds out who can take part."""

from tools.bench import machine
from tools.bench.choices import Choices
from tools.bench.plan import Suite
from tools.rig import building
from tools.rig.peers import Peer
from tools.setup import build, packages
from tools.setup.errors import LadderError, say

TOOL_VERSIONS = {"apache2-utils": ["ab", "-V"], "wrk": ["wrk", "-v"]}


def prepare(choices: Choices) -> dict[str, str]:
    """Returns the stages and peers that cannot take part, each with the reason."""
    peers = {peer.name: peer for suite in choices.suites for peer in choices.peers_in(suite)}
    build.configure(
        choices.stages,
        required=["util-linux", *(name for suite in choices.suites for name in suite.packages)],
        optional=["iproute2", *(name for peer in peers.values() for name in peer.packages)],
    )
    _require_fair_build()
    absent = {name: why for name, peer in peers.items() if (why := _why_not(peer))}
    targets = [stage.target for stage in choices.stages if not build.left_out(stage.name)]
    targets += [name for suite in choices.suites for name in suite.targets]
    targets += [peer.driver for name, peer in peers.items() if peer.driver and name not in absent]
    build.build(dict.fromkeys(targets))
    absent |= {stage.name: why for stage in choices.stages if (why := building.why_not(stage))}
    for name, why in absent.items():
        say(f"going on without {name}: {why}")
    return absent


def versions(suite: Suite, peers: list[Peer]) -> dict[str, str]:
    compiler = build.cached("CMAKE_CXX_COMPILER") or "c++"
    commands = {
        "compiler": [compiler, "--version"],
        "liburing": ["pkg-config", "--modversion", "liburing"],
        **{TOOL_VERSIONS[n][0]: TOOL_VERSIONS[n] for n in suite.packages if n in TOOL_VERSIONS},
        **{peer.name: [str(word) for word in peer.version] for peer in peers},
    }
    return {
        name: machine.version([packages.find_program(program) or program, *arguments])
        for name, (program, *arguments) in commands.items()
    }


def _why_not(peer: Peer) -> str | None:
    if missing := packages.missing(peer.packages):
        return packages.remedy(missing)
    return build.left_out(peer.driver) if peer.driver else None


def _require_fair_build() -> None:
    if build.cached("LADDER_TESTS") == "OFF":
        raise LadderError("the build has no benchmark drivers; run cmake with -DLADDER_TESTS=ON")
    if build.cached("LADDER_SANITIZE") or build.cached("CMAKE_BUILD_TYPE") == "Debug":
        say("this is a debug or sanitizer build, so its figures will be far too slow")
