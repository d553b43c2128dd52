"""./ladder check --level: its flags, and what it prints."""

import argparse
import shlex
import textwrap
from collections import Counter
from pathlib import Path

from tools.levels import crowds, runner, site
from tools.levels.case import PROXY, SERVER, Case
from tools.levels.runner import LEVELS
from tools.levels.verdict import Attached, Result
from tools.rig import building, processes, server
from tools.rig.naming import Subject
from tools.rig.script import PATIENCE_SECONDS
from tools.setup.errors import UnavailableError, UsageError
from tools.setup.terminal import inert

SLOW = 3  # What --patient multiplies a client's patience by.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("levels, which ask for plain HTTP only").add_argument
    most = max(map(len, LEVELS.values()))
    add("--level", metavar="N", type=int, choices=range(1, most + 1), help=f"1 to N, of {most}")
    add("--lab", type=str.lower, choices=LEVELS, help=f"default: the folder's, or {SERVER}")
    add("--list", action="store_true", help="show the cases and their rules, and run nothing")
    add("--json", metavar="FILE", type=Path, help="write each case's result")
    add("--attach", metavar="PORT", type=int, help="test a server that runs on this machine")
    add("--serves", metavar="DIR", type=Path, help="with --attach: the folder that it serves")
    add(
        "--upstream",
        metavar="PORT",
        type=int,
        action="append",
        help="with --attach: each port that the proxy forwards to",
    )
    add("--patient", action="store_true", help=f"wait {SLOW} times as long for a reply")


def is_wanted(args: argparse.Namespace) -> bool:
    given = (args.level, args.json, args.attach, args.serves, args.lab, args.upstream)
    return args.list or args.patient or any(value is not None for value in given)


def run(args: argparse.Namespace, subject: Subject | None) -> int:
    lab = args.lab or (PROXY if args.upstream else runner.lab_of(subject))
    level = args.level or len(LEVELS[lab])
    cases = runner.chosen(lab, level, args.tests)
    if args.list:
        print(runner.listing(lab, cases))
        return 0
    _check_usage(args, subject, lab, level)
    cases += [crowds.waits_with(args.mechanism)] if args.mechanism else []
    if args.json:
        # So that an earlier result cannot outlive a run that is cut short.
        args.json.write_text("")
    server.raise_descriptor_limit()
    tested = (
        building.built(subject)
        if subject
        else Attached(server.attached(args.attach), tuple(args.upstream or ()))
    )

    results = []
    patience = PATIENCE_SECONDS * (SLOW if args.patient else 1)
    with processes.leaving_none_behind(), site.prepared(args.serves) as place:
        for case, result in zip(
            cases, runner.run(cases, tested, place, patience, args.all), strict=True
        ):
            results.append(result)
            _show(case, result, args, level, subject)
    if args.json:
        args.json.write_text(runner.as_json(lab, results))
    counts = Counter(result.status for result in results)
    unsure = f", {counts['could not tell']} could not tell" if counts["could not tell"] else ""
    print(
        f"{counts['passed']} passed, {counts['failed']} failed{unsure}, {counts['not run']} not run"
    )
    if unsure and not counts["failed"]:
        return UnavailableError.status
    return 0 if counts["passed"] and not counts["failed"] else 1


def _check_usage(args: argparse.Namespace, subject: Subject | None, lab: str, level: int) -> None:
    if args.protocol == "broker" or args.excuse:
        raise UsageError("the levels test http only, and take no --excuse")
    if args.mechanism and level < crowds.MANY.number:
        raise UsageError("--mechanism needs many clients at once; give --level 4 or above")
    if (subject is None) == (args.attach is None):
        raise UsageError("give either a program to start, or --attach PORT")
    if lab == PROXY:
        _check_proxy_usage(args, subject)
    elif args.upstream:
        raise UsageError(f"--upstream is for --lab {PROXY}")
    if args.attach is None:
        if args.serves:
            raise UsageError("--serves is for --attach; a program is started in a folder of ours")
        return
    if not 0 < args.attach < 1 << 16:
        raise UsageError("--attach takes a port from 1 to 65535")
    if args.server_flags:
        raise UsageError(f"--attach starts no server, so nothing takes {args.server_flags[0]}")
    if args.serves is None and level > 1 and lab == SERVER:
        raise UsageError("from level 2 on, --attach needs --serves DIR, to put its files there")
    if args.serves and not args.serves.is_dir():
        raise UsageError(f"{args.serves} is not a folder; give the one that the server serves")


def _check_proxy_usage(args: argparse.Namespace, subject: Subject | None) -> None:
    if args.mechanism or args.serves:
        raise UsageError(f"--mechanism and --serves are for {SERVER}")
    if subject:
        subject.require_proxy()
    if (args.attach is None) != (args.upstream is None):
        raise UsageError("for a proxy that is running, give both --attach PORT and --upstream PORT")
    if not all(0 < port < 1 << 16 for port in args.upstream or ()):
        raise UsageError("--upstream takes a port from 1 to 65535")


def _show(
    case: Case, result: Result, args: argparse.Namespace, level: int, tested: Subject | None
) -> None:
    if result.status == "passed":
        print(f"passed   {result.name}", flush=True)
    elif result.status == "failed":
        first, *rest = inert(result.message).splitlines()
        subject = [args.binary, "http"] if args.attach is None else ["--attach", str(args.attach)]
        subject += ["--serves", str(args.serves)] if args.serves else []
        subject += [word for port in args.upstream or () for word in ("--upstream", str(port))]
        subject += ["--lab", case.lab] if case.lab != SERVER else []
        only = ["--mechanism", args.mechanism] if result.name == "mechanism" else []
        flags = ["--level", str(level), *(only or ["--tests", result.name]), *args.server_flags]
        rest.append(f"The rule ({result.source}): {result.rule}")
        rest.append(f"Read next: {result.read}")
        rest.append(f"Run it again: ./ladder check {shlex.join([*subject, *flags])}")
        if tested and not only:
            named = ["--binary", args.binary] if tested.is_the_users else [args.binary]
            words = [*named, "--case", case.full_name, *args.server_flags]
            rest.append(f"Watch it fail: ./ladder watch {shlex.join(words)}")
        print(f"FAILED   {result.name}: {first}")
        print(textwrap.indent("\n".join(rest), " " * 9), flush=True)
    elif result.status == "could not tell":
        print(f"could not tell  {result.name}: {inert(result.message)}", flush=True)
    elif result.message:
        print(f"not run  {result.name}: {result.message}", flush=True)
