"""./ladder docs: serves the book, or builds it."""

import argparse
import os
import socket
import subprocess

from tools import environment, packages
from tools.errors import LadderError, UsageError
from tools.paths import BUILD, ROOT

HOST = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        type=str.lower,
        choices=["serve", "build"],
        default="serve",
        help="serve it and follow edits (the default), or check it and write build/site",
    )
    parser.add_argument("--port", type=int, default=8000, help="to serve on (default: 8000)")


def run(args: argparse.Namespace) -> int:
    if args.action == "serve":
        require_free(args.port)
    packages.ensure(["doxygen", "graphviz"])
    mkdocs = [str(environment.ensure(["docs", "bench"])), "-m", "mkdocs"]
    os.chdir(ROOT)  # Where MkDocs finds its settings, and its hooks find this package.
    if args.action == "serve":
        os.execv(mkdocs[0], [*mkdocs, "serve", "--livereload", f"--dev-addr={HOST}:{args.port}"])
    site = BUILD / "site"
    if subprocess.run([*mkdocs, "build", "--strict", "--site-dir", site]).returncode != 0:
        raise LadderError("the book has faults; each is a warning or an error above")
    print(f"The book is at {site / 'index.html'}")
    return 0


def require_free(port: int) -> None:
    """MkDocs would build the whole book first, and then fail with a traceback."""
    if not 0 < port < 65536:
        raise UsageError("--port takes a number from 1 to 65535")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise LadderError(
            f"cannot serve on port {port} ({cause}); choose another with --port"
        ) from None
