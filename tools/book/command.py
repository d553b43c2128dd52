"""./ladder docs: serves the book, builds it, prints it, or fills in its pages."""

import argparse
import os
import socket
import subprocess
import sys

from tools.book import fill, paper
from tools.setup import packages
from tools.setup.errors import LadderError, UsageError
from tools.setup.paths import BUILD, ROOT

HOST = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        type=str.lower,
        choices=["serve", "build", "pdf", "fill"],
        default="serve",
        help="serve it and follow edits (the default); check it and write build/site; "
        "write build/io-ladder.pdf; or put the code and the results into the Markdown",
    )
    parser.add_argument("--port", type=int, default=8000, help="to serve on (default: 8000)")
    parser.add_argument("--check", action="store_true", help="with fill: fail if it would change")


def run(args: argparse.Namespace) -> int:
    if args.check and args.action != "fill":
        raise UsageError("--check goes with fill")
    if args.action == "serve":
        require_free(args.port)
    packages.ensure(["doxygen", "graphviz", *[packages.BROWSER] * (args.action == "pdf")])
    if args.action == "fill":
        return fill.run(args.check)
    mkdocs = [sys.executable, "-m", "mkdocs"]
    os.chdir(ROOT)  # Where MkDocs finds its settings, and its hooks find this package.
    if args.action == "serve":
        os.execv(mkdocs[0], [*mkdocs, "serve", "--livereload", f"--dev-addr={HOST}:{args.port}"])
    site = BUILD / "site"
    if subprocess.run([*mkdocs, "build", "--strict", "--site-dir", site]).returncode != 0:
        raise LadderError("the book has faults; each is a warning or an error above")
    book = site / "index.html"
    if args.action == "pdf":
        paper.print_book(site, book := BUILD / "io-ladder.pdf")
    print(f"The book is at {book}")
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
