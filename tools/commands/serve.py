"""./ladder serve: builds a stage or a server of one file, and becomes it."""

import argparse
import os
import re
from pathlib import Path

from tools.setup import build, examples, packages, stages
from tools.setup.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s STAGE [DIR | broker] [FLAG ...]\n"
        "       %(prog)s STAGE --sketch [--port N]\n"
        "       %(prog)s first | poll [--port N]"
    )
    parser.add_argument(
        "stage",
        metavar="STAGE",
        help="such as 3, epoll or 03-epoll; or first or poll, the book's first server or its poll"
        " server",
    )
    rest = parser.add_argument(
        "rest",
        metavar="DIR | broker",
        nargs=argparse.REMAINDER,
        help="the folder to serve (without one, a compiled-in page), or the message broker;"
        " flags that follow go to the server, and --help there lists them",
    )
    rest.required = False
    parser.add_argument(
        "--sketch", action="store_true", help="run the stage's sketch.cpp, a server in one file"
    )


def run(args: argparse.Namespace) -> int:
    flags = [word for word in args.rest if word != "--sketch"]
    if example := examples.find(args.stage):
        arguments = [only_port(f"the {example.name}", flags)]
        example.require()
        program = example.program
    elif args.sketch or "--sketch" in args.rest:
        stage = stages.resolve(args.stage)
        arguments = [only_port("a sketch", flags)]
        build.require(stage, sketch=True)
        program = stage.sketch_program
    else:
        stage = stages.resolve(args.stage)
        arguments = server_arguments(args.rest)
        build.require(stage)
        program = stage.program
    packages.ensure(optional=packages.CHAPTER_TOOLS)
    os.execv(program, [str(program), *arguments])


def only_port(server: str, typed: list[str]) -> str:
    found = re.fullmatch(r"--port[ =]([0-9]{1,5})", " ".join(typed) or "--port 8080", re.IGNORECASE)
    if not found or int(found[1]) > 65535:
        raise UsageError(
            f"{server} serves one page, and takes only --port N, from 0 (any) to 65535"
        )
    return found[1]


def server_arguments(typed: list[str]) -> list[str]:
    if not typed or typed[0].startswith("-"):
        return ["http", *typed]
    first, *flags = typed
    is_folder = first != "" and Path(first).is_dir()
    if first.lower() in ("http", "broker"):
        if is_folder:
            raise UsageError(
                f"{first} is both a protocol and a folder here; write ./{first} for the folder,"
                " or run this from elsewhere for the protocol"
            )
        return [first.lower(), *flags]
    if not is_folder:
        raise UsageError(f"{first!r} is not a folder; name the folder that holds the files")
    return ["http", "--root", str(Path(first).absolute()), *flags]
