"""What ./ladder runs: finds the command that the user typed, sets it up, and runs it.

A command is a module with `add_arguments(parser)` and `run(args) -> int`. It is imported only when
chosen, so it may import the Python packages that its row below asks for.
"""

import difflib
import importlib
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

# Python runs isolated, so that nothing in the user's folder or environment shadows a module.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tools.setup import environment
from tools.setup.arguments import Parser
from tools.setup.errors import LadderError, UsageError, say


@dataclass(frozen=True)
class Command:
    module: str
    summary: str
    requirements: tuple[str, ...] = ("rig",)  # Files in tools/requirements/.
    listed: bool = True


COMMANDS = {
    "bench": Command("tools.bench.command", "measure the stages and their peers", ("rig", "bench")),
    "bench load": Command(
        "tools.bench.sweep.command",
        "offer servers a load of your design, and check every reply",
        ("rig", "bench"),
        listed=False,
    ),
    "serve": Command("tools.commands.serve", "run one stage as a web server or a broker", ()),
    "test": Command("tools.commands.testing", "build and run the tests"),
    "fuzz": Command("tools.commands.fuzz", "feed the parsers and Sessions generated input", ()),
    "doctor": Command("tools.commands.doctor", "say which stages can run here, and why not"),
    "diff": Command("tools.commands.diff", "show what changes from one stage to another", ()),
    "trace": Command("tools.watch.trace.command", "show the system calls of one request"),
    "watch": Command("tools.watch.command", "record servers among many clients, as a timeline"),
    "profile": Command(
        "tools.bench.profile", "show where servers' CPU time goes", ("rig", "bench")
    ),
    "check": Command("tools.commands.check", "test a server of your own, in any language"),
    "lab": Command("tools.lab.command", "write a server or a stage, hunt a bug, or grade a class"),
    "docs": Command(
        "tools.book.command", "serve, build or print the book", ("rig", "docs", "bench")
    ),
    "provide": Command("tools.commands.provide", "install packages for a script", (), listed=False),
}
LISTED = [name for name, command in COMMANDS.items() if command.listed]


def overview() -> str:
    rows = "".join(f"  {name:8}{COMMANDS[name].summary}\n" for name in LISTED)
    return (
        f"usage: ./ladder COMMAND ...\n\n{rows}\n"
        "Each command installs and builds what it needs. See ./ladder COMMAND --help.\n"
        "A stage may be typed as 3, 03, epoll or 03-epoll."
    )


def dispatch(argv: list[str]) -> int:
    if argv[:1] == ["help"] and len(argv) > 1:
        argv = [*argv[1:3], "--help"]
    if " ".join(argv[:2]).lower() in COMMANDS:
        argv = [" ".join(argv[:2]), *argv[2:]]
    name = argv[0].lower() if argv else "help"
    if name in ("help", "-h", "--help"):
        print(overview())
        return 0
    if name not in COMMANDS:
        choices = difflib.get_close_matches(name, LISTED, n=1) or LISTED
        raise UsageError(f"there is no command {argv[0]!r}; try {', '.join(choices)}")

    command = COMMANDS[name]
    if command.requirements:
        environment.enter(command.requirements, [__file__, *argv])
    module = importlib.import_module(command.module)
    parser = Parser(prog=f"./ladder {name}", description=f"{command.summary.capitalize()}.")
    module.add_arguments(parser)
    return int(module.run(parser.parse(argv[1:])))


def main(argv: list[str]) -> int:
    try:
        status = dispatch(argv)
        sys.stdout.flush()
        return status
    except LadderError as error:
        say(str(error))
        return error.status
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
