"""./ladder provide: lets scripts such as .ci/run install things as the commands do."""

import argparse

from tools.setup import environment, packages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    groups = sorted(path.stem for path in environment.REQUIREMENTS.glob("*.txt"))
    parser.add_argument("packages", metavar="PACKAGE", nargs="*", help="Debian's name")
    parser.add_argument("--optional", metavar="PACKAGE", nargs="+", default=[])
    parser.add_argument("--python", nargs="+", choices=groups, help="in tools/requirements/")


def run(args: argparse.Namespace) -> int:
    packages.ensure(args.packages, args.optional)
    if args.python:
        environment.ensure(args.python)
    return 0
