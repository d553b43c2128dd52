"""./ladder watch: plays a scene to each server, and writes the page and the trace."""

import argparse
import os
import platform
import re
import textwrap
from pathlib import Path

from tools.rig import launch, processes
from tools.rig.recording import model
from tools.setup.arguments import Parser
from tools.setup.errors import UsageError, say
from tools.setup.paths import BUILD
from tools.watch import lanes, page, perfetto, still
from tools.watch.findings import findings
from tools.watch.record import record
from tools.watch.scenes import SCENES

MAX_SERVERS = 12
# By its first bytes we know a file of ours, which may be replaced.
SIGNATURES = {"watch.html": page.GENERATOR, "trace.json": f'"maker": "{perfetto.MAKER}"'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [STAGE ...] [--binary PATH] [--scene NAME] [--out DIR] [SERVER FLAG ...]"
    )
    parser.epilog = "Other flags go to every server, and come after the stages."
    parser.add_argument(
        "stages",
        metavar="STAGE",
        nargs="*",
        help="such as 3, epoll, '3 --accept shared' or '3 --sketch'; first is the server that takes"
        " one client at a time",
    )
    _add_options(parser)
    parser.set_defaults(server_flags=[])


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--binary",
        metavar="PATH",
        action="append",
        default=[],
        help="your own program, or a lab's folder; may be given again",
    )
    parser.add_argument(
        "--scene",
        metavar="NAME",
        type=lambda typed: re.sub(r"[ _]", "-", typed.strip().lower()),
        choices=SCENES,
        default="slow-client",
        help=f"{', '.join(SCENES)} (default: %(default)s)",
    )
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
    if args.record is not None:
        return _record_for_the_book(args)
    folder = Path(os.path.expanduser(args.out)) if args.out else BUILD / "watch"
    servers = [launch.resolve(typed, args.server_flags) for typed in args.stages]
    servers += [launch.resolve(typed, args.server_flags, binary=True) for typed in args.binary]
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
    servers = [launch.resolve(one) for one in typed]
    _check(servers, scene)
    show = _play(servers, scene, typed)
    path.parent.mkdir(exist_ok=True)
    path.write_text(show.to_json(), "utf-8")
    path.with_suffix(".svg").write_text(still.draw(show), "utf-8")
    say(f"wrote {path} and its picture")
    return 0


def _check(servers: list[launch.Server], name: str) -> None:
    if not servers:
        raise UsageError("name a stage, as in ./ladder watch first 1 5 --scene slow-client")
    if len(servers) > MAX_SERVERS:
        raise UsageError(f"a page has room for {MAX_SERVERS} servers, not {len(servers)}")
    plain = [
        key for key, scene in SCENES.items() if scene.protocol == "http" and not scene.has_files
    ]
    for server in servers:
        if server.has_one_page and name not in plain:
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


def _play(servers: list[launch.Server], scene: str, typed: list[str]) -> model.Show:
    show = model.Show(scene, typed, platform.release(), [])
    with processes.leaving_none_behind():
        for server in servers:
            show.recordings.append(record(server, SCENES[scene]))
            _summarise(show.recordings[-1])
    print(textwrap.fill(lanes.CAVEAT, 100))
    return show


def _summarise(recording: model.Recording) -> None:
    waits = [
        f"{one.name} {page.wait_of(one)}" for one in recording.clients if one.asked is not None
    ]
    lines = [f"Waits: {', '.join(waits)}."] if waits else []
    print(f"{recording.title}: {recording.counts()}")
    for line in [*lines, *recording.problems, *(one.text for one in findings(recording))]:
        print(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
    print(flush=True)
