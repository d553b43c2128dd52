"""./ladder trace: prints one request's calls, or records the traces that the book draws."""

import argparse
import sys

from tools.rig import naming, processes
from tools.setup import stages
from tools.setup.errors import UsageError, say
from tools.setup.terminal import Colours, add_colour_flag
from tools.watch.trace import model
from tools.watch.trace.record import StuckError, trace_of

MARKS = {"submit": "  submit   ", "complete": "  complete "}
COLOURS = {"call": "plain", "wait": "yellow", "submit": "cyan", "complete": "green"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s (STAGE | --binary PATH) [http | file | broker] [options] [SERVER FLAG ...]"
    )
    parser.epilog = "Other flags go to the server, and come last."
    parser.add_argument(
        "stage",
        metavar="STAGE",
        nargs="?",
        help=naming.HELP,
    )
    parser.add_argument(
        "workload",
        nargs="?",
        type=str.lower,
        choices=model.WORKLOADS,
        help="a request for the compiled-in page (the default) or a file, or an echo round trip",
    )
    parser.add_argument("--binary", metavar="PATH", help="your own program, or a lab's folder")
    parser.add_argument("--full", action="store_true", help="show every argument")
    parser.add_argument("--json", action="store_true", help="print the stored form")
    parser.add_argument(
        "--record", action="store_true", help="write docs/traces/, for every stage if none is named"
    )
    add_colour_flag(parser)
    parser.set_defaults(server_flags=[])


def run(args: argparse.Namespace) -> int:
    if args.binary is not None and args.stage:
        # With no stage before it, the workload is the first word.
        if args.workload or args.stage.lower() not in model.WORKLOADS:
            raise UsageError("give a stage or --binary, not both")
        args.stage, args.workload = None, args.stage.lower()
    if args.record and args.binary is not None:
        raise UsageError("--record is for the book's stages; leave out --binary")
    if args.record:
        for stage in [stages.resolve(args.stage)] if args.stage else stages.all_stages():
            for workload in [args.workload] if args.workload else model.WORKLOADS:
                save(trace_of(naming.resolve(stage.name, args.server_flags), workload))
        return 0
    if not (typed := args.binary or args.stage):
        raise UsageError("name a stage, as in ./ladder trace epoll")
    server = naming.resolve(typed, args.server_flags, binary=bool(args.binary))
    try:
        with processes.leaving_none_behind():
            trace = trace_of(server, args.workload or "http")
    except StuckError as error:
        show(error.trace, args)
        sys.stdout.flush()  # So that the error comes last.
        raise
    show(trace, args)
    return 0


def save(trace: model.Trace) -> None:
    path = model.recorded_path(trace.stage, trace.workload)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(trace.to_json())
    say(f"{path.name}: {trace.summary()}")


def show(trace: model.Trace, args: argparse.Namespace) -> None:
    if args.json:
        print(trace.to_json(), end="")
        return
    full, paint = args.full, Colours(args.color)
    print(", ".join(filter(None, [trace.stage, trace.workload, " ".join(trace.flags)])))
    for event in trace.events:
        if event.kind == "step":
            print(paint("bold", f"\n{event.text}"))
            continue
        thread = f"thread {event.thread}  " if trace.threads > 1 else ""
        text = MARKS.get(event.kind, "") + (event.detail if full and event.detail else event.text)
        print(f"  {thread}{paint(COLOURS[event.kind], text.ljust(42))}  {event.purpose}".rstrip())
    print(f"\n{trace.summary()}. Each call is listed when it returns.")
