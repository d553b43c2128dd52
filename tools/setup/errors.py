"""Failures that reach the user as one line, with the exit statuses that the servers also use."""

import sys


class LadderError(Exception):
    """Ends the command. The message is one line: the cause, then the remedy."""

    status = 1


class UsageError(LadderError):
    """The command line is wrong."""

    status = 2


class UnavailableError(LadderError):
    """This system lacks or blocks something that the command needs."""

    status = 69


class FailedError(LadderError):
    """A server, or a load on it, did not do what it should. The message says what it did."""


class UnableError(LadderError):
    """A server cannot be asked to do this at all, which is no fault. The message says why."""


def say(message: str) -> None:
    """Tells the user what is going on. Standard output is kept for a command's result."""
    print(f"ladder: {message}", file=sys.stderr, flush=True)
