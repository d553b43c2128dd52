"""./ladder watch: plays a scene to each server, and writes the page and the trace."""

import argparse
import os
import platform
import re
import textwrap
from pathlib import Path

from tools.levels import runner
from tools.rig import naming, processes
from tools.rig.naming import Subject
from tools.rig.recording import model
from tools.rig.recording.record import record
from tools.rig.server import raise_descriptor_limit
from tools.setup.arguments import Parser
from tools.setup.errors import UsageError, say
from tools.setup.paths import BUILD
from tools.setup.terminal import inert
from tools.watch import lanes, page, perfetto, scenes, still
from tools.watch.findings import findings
from tools.watch.scenes import SCENES, WARM_UP

MAX_SERVERS = 12
MAX_DETAIL = 240  # Characters of a call with its arguments.
DEFAULT_SCENE = "slow-client"
# By its first bytes we know a file of ours, which may be replaced.
SIGNATURES = {"watch.html": page.GENERATOR, "trace.json": f'"maker": "{perfetto.MAKER}"'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [STAGE ...] [--binary PATH] [--scene NAME | --case NAME] [--out DIR]"
        " [SERVER FLAG ...]"
    )
    parser.epilog = "Other flags go to every server, and come after the stages."
    parser.add_argument(
        "stages",
        metavar="STAGE",
        nargs="*",
        help=naming.HELP,
    )
    _add_options(parser)
    parser.set_defaults(server_flags=[])


def _add_options(parser: argparse.ArgumentParser) -> None:
    naming.add_binary_flag(parser)
    parser.add_argument(
        "--scene",
        metavar="NAME",
        type=lambda typed: re.sub(r"[ _]", "-", typed.strip().lower()),
        choices=SCENES,
        help=f"{', '.join(SCENES)} (default: {DEFAULT_SCENE})",
    )
    parser.add_argument("--case", metavar="NAME", help="of the levels, such as 5.slow-reader")
    parser.add_argument("--out", metavar="DIR", type=Path, help="default: build/watch")
    parser.add_argument(
        "--record",
        metavar="NAME",
        help="write docs/scenes/NAME.json for the book; with no stage, record that scene again",
    )


def run(args: argparse.Namespace) -> int:
    # Our options may also come after a server's flags.
    _add_options(options := Parser("./ladder watch", add_help=False, allow_abbrev=False))
    args.server_flags = options.parse_known_args(args.server_flags, args)[1]
    if args.case is not None and (args.scene or args.record is not None):
        raise UsageError("--case goes with neither --scene nor --record")
    args.scene = args.scene or DEFAULT_SCENE
    if args.record is not None:
        return _record_for_the_book(args)
    folder = Path(os.path.expanduser(args.out)) if args.out else BUILD / "watch"
    servers = naming.resolve_all(args.stages, args.binary, args.server_flags)
    if args.case is not None:
        lab = runner.lab_of(servers[0] if servers else None)
        args.scene = runner.case_named(args.case, lab).full_name
    _check(servers, args.scene)
    _prepare(folder)
    binaries = [word for typed in args.binary for word in ("--binary", typed)]
    show = _play(servers, args.scene, [*args.stages, *binaries, *args.server_flags])
    (folder / "watch.html").write_text(page.document(show), "utf-8", errors="replace")
    (folder / "trace.json").write_text(perfetto.to_json(show), "utf-8")
    print(f"Open {folder / 'watch.html'} in a browser, or {folder / 'trace.json'} in Perfetto.")
    return 0


def _record_for_the_book(args: argparse.Namespace) -> int:
    if not re.fullmatch(r"[\w-]+", args.record) or args.binary or args.out or args.server_flags:
        raise UsageError("--record takes a name of letters, digits and dashes, stages and --scene")
    path = model.RECORDED / f"{args.record}.json"
    typed, scene = args.stages, args.scene
    if not typed:
        earlier = model.load(path)
        typed, scene = earlier.typed, earlier.scene
    servers = [naming.resolve(one) for one in typed]
    _check(servers, scene)
    show = _play(servers, scene, typed)
    path.parent.mkdir(exist_ok=True)
    path.write_text(show.to_json(), "utf-8")
    path.with_suffix(".svg").write_text(still.draw(show), "utf-8")
    say(f"wrote {path} and its picture")
    return 0


def _check(servers: list[Subject], name: str) -> None:
    if not servers:
        raise UsageError("name a stage, as in ./ladder watch first 1 5 --scene slow-client")
    if len(servers) > MAX_SERVERS:
        raise UsageError(f"a page has room for {MAX_SERVERS} servers, not {len(servers)}")
    plain = [key for key, scene in SCENES.items() if scene.setup.page]
    for server in servers:
        if server.has_one_page and name in SCENES and name not in plain:
            raise UsageError(
                f"{server} has one page, and cannot play {name}; choose from {', '.join(plain)}"
            )


def _prepare(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; give --out a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, signature in SIGNATURES.items():
        if (path := folder / name).exists():
            with path.open("rb") as file:
                if signature.encode() not in file.read(200):
                    raise UsageError(f"{path} is not from ./ladder watch; choose another --out")


def _play(servers: list[Subject], scene: str, typed: list[str]) -> model.Show:
    show = model.Show(scene, typed, platform.release(), [])
    raise_descriptor_limit()
    with processes.leaving_none_behind():
        for server in servers:
            show.recordings.append(recorded(server, scene))
            _summarise(show.recordings[-1], is_case=scene not in SCENES)
    print(textwrap.fill(lanes.CAVEAT, 100))
    return show


def recorded(server: Subject, scene: str) -> model.Recording:
    recording = record(server, scenes.named(scene))
    if any(client.name == WARM_UP for client in recording.clients):
        recording.problems.insert(
            0, "The scene was not played, because one request before it failed."
        )
    for event in recording.events:
        if len(event.detail) > MAX_DETAIL:
            event.detail = f"{event.detail[: MAX_DETAIL - 60]} … {event.detail[-60:]}"
    return recording


def _summarise(recording: model.Recording, is_case: bool) -> None:
    waits = [
        f"{one.name} {page.wait_of(one)}" for one in recording.clients if one.asked is not None
    ]
    lines = [f"Waits: {', '.join(waits)}."] if waits else []
    if is_case and recording.is_complete and not recording.failure:
        lines.append(page.PASSED)
    print(f"{recording.title}: {recording.counts()}")
    for line in [*lines, *recording.problems, *(one.text for one in findings(recording))]:
        print(textwrap.fill(inert(line), 100, initial_indent="  ", subsequent_indent="    "))
    print(flush=True)
