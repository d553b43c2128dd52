"""./ladder check: holds any server to the levels, or to the suite that the stages pass."""

import argparse
import os
import re
import shutil
import subprocess
import sys

from tools.levels import command as levels
from tools.rig import building, naming, processes
from tools.rig.naming import Subject
from tools.setup import build
from tools.setup.errors import UnavailableError, UsageError

PROTOCOLS = ["http", "broker"]
SKIPPED = 77
EXIT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("binary", metavar="SERVER", nargs="?", help=naming.HELP)
    parser.add_argument("--binary", dest="path", metavar="PATH", help="the same, for a path")
    parser.add_argument(
        "protocol", nargs="?", type=str.lower, choices=PROTOCOLS, help="default: both"
    )
    parser.add_argument("--tests", metavar="PATTERN", help="only these, such as 'HttpRanges.*'")
    parser.add_argument("--all", action="store_true", help="go on after the first failure")
    parser.add_argument(
        "--excuse",
        type=str.lower,
        choices=["half-close", "threads"],
        action="append",
        default=[],
        help="what the server need not support",
    )
    parser.add_argument(
        "--mechanism",
        type=str.lower,
        choices=["qt", "threads", "poll", "epoll", "aio", "io-uring"],
        help="also check that it waits in this way",
    )
    levels.add_arguments(parser)
    parser.epilog = "Any other flag, and all that follows it, goes to the server."
    parser.set_defaults(server_flags=[])


def run(args: argparse.Namespace) -> int:
    if args.path is not None:
        if args.binary and (args.protocol or args.binary.lower() not in PROTOCOLS):
            raise UsageError("give a server or --binary, not both")
        args.protocol, args.binary = args.binary and args.binary.lower(), args.path
    is_named = args.binary and args.binary.lower() != "http"
    is_named = is_named and (not args.list or os.path.isdir(args.binary))  # A folder names its lab.
    subject = find_server(args) if is_named else None
    # The stages' suite needs a stage's command line, which these do not have.
    is_plain = subject and subject.kind in ("folder", "sketch", "example", "peer")
    if levels.is_wanted(args) or is_plain:
        return levels.run(args, subject)
    if not subject:
        raise UsageError("give the server's program, or --attach PORT; see ./ladder check --help")
    server = str(building.built(subject).path)
    command = [str(build.conformance_suite()), "--gtest_brief=1"]
    command += [f"--gtest_filter={args.tests}"] if args.tests else []
    command += [] if args.all else ["--gtest_fail_fast"]
    command += ["--mechanism", args.mechanism] if args.mechanism else []
    command += [word for excuse in args.excuse for word in ("--excuse", excuse)]

    failed = []
    protocols = [args.protocol] if args.protocol else protocols_of(args.tests or "")
    for protocol in protocols:
        print(f"Checking {args.binary} {protocol}", flush=True)
        status = run_suite([*command, protocol, server, *subject.flags])
        if status == SKIPPED:
            raise UnavailableError(f"{args.binary} says that it cannot run on this system")
        if status != 0:
            failed.append(protocol)
    for protocol in protocols:
        print(f"{protocol}: {'FAILED' if protocol in failed else 'passed'}")
    if "http" in failed:
        print(
            "This suite also tests the stages' own flags and pages. For plain HTTP, add --level 9."
        )
    return 1 if failed else 0


def run_suite(command: list[str]) -> int:
    with (
        processes.leaving_none_behind(),
        processes.Process(command, stdout=subprocess.PIPE, stderr=sys.stderr.fileno()) as suite,
    ):
        suite.guard(processes.MEMORY_MIB << 20)
        # After a failure, GoogleTest has two such lines for each test that it does not run.
        for line in suite.stdout or ():
            if not re.fullmatch(rb"(.*:\d+: Skipped)?\n", line):
                print(line.decode(errors="replace"), end="", flush=True)
        if suite.has_passed_memory_cap:
            print(f"The server was killed, because {processes.TOO_MUCH_MEMORY}.")
        status = suite.status(EXIT_SECONDS)
        return 1 if status is None else status


def protocols_of(pattern: str) -> list[str]:
    """A suite whose name starts with Http or Broker belongs to that protocol alone."""
    parts = pattern.lower().split(":")
    return [name for name in PROTOCOLS if all(part.startswith(name) for part in parts)] or PROTOCOLS


def find_server(args: argparse.Namespace) -> Subject:
    """Here a bare word may also be a file in this folder, or a program on PATH."""
    typed, flags = args.binary, args.server_flags
    if args.path is not None or os.path.isfile(typed):
        return naming.resolve(typed, flags, binary=True)
    try:
        return naming.resolve(typed, flags)
    except UsageError:
        if path := typed if os.path.isdir(typed) else shutil.which(typed):
            args.binary = path
            return naming.resolve(path, flags, binary=True)
        raise
