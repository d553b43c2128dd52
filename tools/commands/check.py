"""./ladder check: holds any server to the levels, or to the suite that the stages pass."""

import argparse
import os
import re
import shutil
import subprocess
from pathlib import Path

from tools.lab import support
from tools.levels import command as levels
from tools.rig import processes
from tools.setup.errors import UnavailableError, UsageError

PROTOCOLS = ["http", "broker"]
SKIPPED = 77


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "binary", metavar="BINARY", nargs="?", help="a program, or a script that execs one"
    )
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
    if levels.is_wanted(args):
        has_program = args.binary and not args.list and args.binary.lower() != "http"
        return levels.run(args, find_server(args.binary) if has_program else None)
    if not args.binary:
        raise UsageError("give the server's program, or --attach PORT; see ./ladder check --help")
    server = find_server(args.binary)
    command = [str(support.conformance_suite()), "--gtest_brief=1"]
    command += [f"--gtest_filter={args.tests}"] if args.tests else []
    command += [] if args.all else ["--gtest_fail_fast"]
    command += ["--mechanism", args.mechanism] if args.mechanism else []
    command += [word for excuse in args.excuse for word in ("--excuse", excuse)]

    failed = []
    protocols = [args.protocol] if args.protocol else protocols_of(args.tests or "")
    for protocol in protocols:
        print(f"Checking {args.binary} {protocol}", flush=True)
        status = run_suite([*command, protocol, server, *args.server_flags])
        if status == SKIPPED:
            raise UnavailableError(f"{args.binary} says that it cannot run on this system")
        if status != 0:
            failed.append(protocol)
    for protocol in protocols:
        print(f"{protocol}: {'FAILED' if protocol in failed else 'passed'}")
    if "http" in failed:
        print(
            "This suite also tests the stages' own flags and pages. For plain HTTP, add --level 8."
        )
    return 1 if failed else 0


def run_suite(command: list[str]) -> int:
    with processes.leaving_none_behind():
        suite = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, errors="replace", start_new_session=True
        )
        with processes.memory_capped(suite.pid) as exceeded:
            # After a failure, GoogleTest has two such lines for each test that it does not run.
            for line in suite.stdout or ():
                if not re.fullmatch(r"(.*:\d+: Skipped)?\n", line):
                    print(line, end="", flush=True)
        if exceeded.is_set():
            print(f"The server was killed, because {processes.TOO_MUCH_MEMORY}.")
        return suite.wait()


def protocols_of(pattern: str) -> list[str]:
    """A suite whose name starts with Http or Broker belongs to that protocol alone."""
    parts = pattern.lower().split(":")
    return [name for name in PROTOCOLS if all(part.startswith(name) for part in parts)] or PROTOCOLS


def find_server(typed: str) -> str:
    path = Path(typed if os.path.exists(typed) else shutil.which(typed) or typed)
    if not path.is_file():
        raise UsageError(f"there is no program {typed}; give the path of a server")
    if not os.access(path, os.X_OK):
        raise UsageError(f"{typed} is not executable; run chmod +x on it")
    return str(path.absolute())
