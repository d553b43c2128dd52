"""Colour and safe text, for the commands that must work with nothing installed."""

import argparse
import os
import sys

CODES = {"plain": 0, "bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def inert(text: str) -> str:
    """A student's program may print anything, such as commands for the teacher's terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def add_colour_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--color",
        type=str.lower,
        choices=["auto", "always", "never"],
        default="auto",
        help="auto colours a terminal, unless NO_COLOR is set",
    )


class Colours:
    def __init__(self, when: str) -> None:
        wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self._on = when == "always" or (when == "auto" and wanted)

    def __call__(self, colour: str, text: str) -> str:
        if not self._on:
            return text
        # A pager resets the colour at each line.
        return "\n".join(f"\033[{CODES[colour]}m{line}\033[0m" for line in text.split("\n"))
