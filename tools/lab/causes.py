"""Reads why a student's own server did not build or start: whose fault it is, and what to do."""

import re
import shutil

from tools.setup import packages
from tools.setup.errors import UnavailableError

# A machine that lacks one of these is at fault. Any other name may be a typing mistake.
COMPILERS = """
cc c++ gcc g++ clang clang++ nasm make cmake meson ninja pkg-config bash cargo rustc go java javac
mvn gradle kotlin kotlinc scala scalac node npm npx tsc deno bun python python3 pypy3 pip pip3 uv
ruby perl php lua luajit dotnet mono zig nim dmd ldc2 ghc cabal stack ocaml ocamlfind dune erl erlc
escript elixir mix swift swiftc crystal dart julia racket sbcl
"""
# As dash, bash, env and make say it.
NOT_FOUND = re.compile(
    r"(?m): ([\w.+-]+): (?:command )?not found$|^(?:\S*env|make\S*): \W?([\w.+-]+)\W?: No such file"
)
TOO_OLD = re.compile(
    r"go\.mod requires go >= \S+|feature `edition\d+` is required|requires rustc [\d.]+"
    r"|lock file version `?\d+`? (requires|was found)|release version \d+ not supported"
)
# What a tool says when it would need the network, and how to do without.
NEEDS_NETWORK = {
    r"no required module provides package ([^\s;]+)|module providing package ([^\s;:]+)"
    r"|(?:downloading )?([\w.-]+/[^\s:]+).*\n?.*disabled by GOPROXY=off": (
        "run `go mod tidy && go mod vendor`"
    ),
    r"no matching package named `([^`]+)`|failed to get `([^`]+)`": (
        "run `mkdir -p .cargo && cargo vendor >> .cargo/config.toml`"
    ),
    r"No matching distribution found for (\S+)|No module named '([\w.]+)'": (
        "run `python3 -m venv venv && venv/bin/pip install NAME`, "
        "and let run.sh start venv/bin/python"
    ),
    r"Cannot find (?:module|package) '([^./][^']*)'|request to \S+?//[^/]+/(\S+) failed": (
        "run `npm install`, keep node_modules/, and leave npm out of build.sh"
    ),
    r"Could not resolve host: (\S+)|unable to resolve host address \W(\S+)\W"
    r"|in offline mode and the artifact (\S+)": "put a copy of it into vendor/",
}


def blame_the_machine(output: str, path: str) -> None:
    """Raises UnavailableError if a tool is missing or too old. `path` is the student's PATH."""
    for name in (found[1] or found[2] for found in NOT_FOUND.finditer(output)):
        if shutil.which(name, path=path):
            continue
        if outside := shutil.which(name):
            raise UnavailableError(
                f"it needs {name}, which the sandbox cannot see at {outside}; "
                "add --visible with the folder that it is installed in"
            )
        if name in COMPILERS.split():
            raise UnavailableError(f"it needs {name}, which this machine lacks; install it")
    if old := TOO_OLD.search(output):
        raise UnavailableError(f"this machine's compiler is too old for it ({old[0]})")
    for package, header in packages.HEADERS.items():
        if re.search(f"fatal error: '?{re.escape(header)}", output) and packages.missing([package]):
            raise UnavailableError(
                f"it needs {header}, which this machine lacks; install {package}"
            )


def missing_library(output: str) -> str:
    """Names a library that is not in the folder, and the way to include it. Empty if none is."""
    for sign, remedy in NEEDS_NETWORK.items():
        if found := re.search(sign, output):
            name = next(filter(None, found.groups()))
            return f"it needs {name}, and grading has no network; to include a library, {remedy}"
    return ""
