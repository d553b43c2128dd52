"""Makes sure of the distribution's packages. Names are Debian's."""

import os
import platform
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from tools.setup.errors import LadderError, say
from tools.setup.paths import BUILD, ROOT

# What the commands in the chapters and the lab handouts use, beside our own programs.
CHAPTER_TOOLS = ["curl", "netcat-openbsd", "procps", "iproute2", "strace", "wrk"]

# What shows that a package's contents are here, however they were installed. For other packages
# dpkg is asked, or, without dpkg, a program of the package's name is looked for.
PROGRAMS = {
    "apache2-utils": "ab",
    "bubblewrap": "bwrap",
    "ccache": "ccache",
    "clang": "clang++",
    "clang-format": "clang-format",
    "clang-tidy": "clang-tidy",
    "cmake": "cmake",
    "curl": "curl",
    "doxygen": "doxygen",
    "g++": "c++",
    "gdb": "gdb",
    "golang-go": "go",
    "graphviz": "dot",
    "haproxy": "haproxy",
    "iproute2": "ss",
    "make": "make",
    "nginx": "nginx",
    "nginx-light": "nginx",
    "ninja-build": "ninja",
    "npm": "npx",
    "openssl": "openssl",
    "patch": "patch",
    "pkg-config": "pkg-config",
    "procps": "ps",
    "redis-tools": "redis-benchmark",
    "spin": "spin",
    "strace": "strace",
}
HEADERS = {
    "libaio-dev": "libaio.h",
    "libbenchmark-dev": "benchmark/benchmark.h",
    "libck-dev": "ck_hp.h",
    "libcli11-dev": "CLI/CLI.hpp",
    "libfmt-dev": "fmt/format.h",
    "libgtest-dev": "gtest/gtest.h",
    "libnats-dev": "nats/nats.h",
    "librabbitmq-dev": "amqp.h",
    "libssl-dev": "openssl/ssl.h",
    "liburing-dev": "liburing.h",
    "libzmq3-dev": "zmq.h",
    "qt6-base-dev": "qt6/QtNetwork/QTcpServer",
}

PERF = "linux-perf"
UBUNTU_KERNEL_TOOLS = Path("/usr/lib/linux-tools")
BROWSER = "chromium"
BROWSER_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")

INSTALLER = ROOT / "tools" / "setup" / "apt-install.sh"
INTERRUPTED = Path("/var/lib/io-ladder-installing")
NOT_ROOT = 77
RETRY_SECONDS = 3600


def find_program(name: str) -> str | None:
    """Looks on PATH, and in the sbin folders, which an ordinary user's PATH leaves out."""
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def find_perf() -> str | None:
    """A perf that runs. The one on Ubuntu's PATH is a script, which fails unless the tools of the
    running kernel are installed. Under WSL2 or Docker there are none, and another kernel's will do.
    """
    others = sorted(UBUNTU_KERNEL_TOOLS.glob("*/perf"))
    return _first_that_runs(["perf", *map(str, others)])


def find_browser() -> str | None:
    """Chromium or one of its kind. Ubuntu's chromium-browser is a script, which needs a snap."""
    return _first_that_runs(BROWSER_PROGRAMS)


def _first_that_runs(names: Iterable[str]) -> str | None:
    for program in filter(None, map(find_program, names)):
        if subprocess.run([program, "--version"], capture_output=True).returncode == 0:
            return program
    return None


def is_installed(name: str) -> bool:
    if name == PERF:
        return find_perf() is not None
    if name == BROWSER:
        return find_browser() is not None
    if name in PROGRAMS:
        return find_program(PROGRAMS[name]) is not None
    if name in HEADERS:
        folders = [Path("/usr/include"), Path("/usr/local/include")]
        folders += Path("/usr/include").glob("*-linux-*")
        if any((folder / HEADERS[name]).exists() for folder in folders):
            return True
    if not shutil.which("dpkg-query"):
        # Only dpkg can tell this nc from Debian's other one, which has no -N.
        return find_program("nc" if name == "netcat-openbsd" else name) is not None
    return _dpkg_has(name)


def _dpkg_has(name: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", name]
    return "installed" in subprocess.run(query, capture_output=True, text=True).stdout.split()


def missing(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not is_installed(name)]


def ensure(required: Iterable[str] = (), optional: Iterable[str] = ()) -> list[str]:
    """Installs what is missing, and returns the optional packages that are still missing.

    Raises LadderError if a required one is. No service is started or left enabled.
    """
    needed, wanted = missing(required), missing(optional)
    untried = [name for name in wanted if name not in needed and not _failed_lately(name)]
    untried = _obtainable(untried)
    if needed or untried or INTERRUPTED.exists():
        perf_package = _local_name(PERF)
        _install(needed, untried)
        if PERF in needed + untried and _local_name(PERF) != perf_package and not find_perf():
            _install([], [PERF])  # That package held no perf, so this takes the next.
        needed, wanted = missing(needed), missing(wanted)
    if needed:
        raise LadderError(f"packages are missing; {remedy(needed + wanted)}")
    for name in set(wanted) & set(untried):
        _failure_note(name).parent.mkdir(parents=True, exist_ok=True)
        _failure_note(name).touch()
    if wanted:
        say(f"going on without optional packages; {remedy(wanted)}")
    return wanted


def remedy(names: list[str]) -> str:
    """How to get the packages, or that they cannot be had."""
    names = list(dict.fromkeys(names))
    if not shutil.which("apt-get"):
        return f"install your distribution's equivalents of Debian's {' '.join(names)}"
    obtainable = _obtainable(names)
    advice = []
    if unknown := [_local_name(name) for name in names if name not in obtainable]:
        advice.append(f"this system's package lists have no {' or '.join(unknown)}")
    local = [_local_name(name) for name in obtainable]
    useless = [name for name in local if _dpkg_has(name)]
    advice += [f"{name} is installed, but its program is missing or fails" for name in useless]
    if listed := " ".join(name for name in local if name not in useless):
        advice.append(f"run{'' if os.geteuid() == 0 else ' as root'}: apt-get install {listed}")
    return "; ".join(advice)


def _local_name(name: str) -> str:
    """Ubuntu uses Debian's names, except for Chromium, and it packages perf with each kernel."""
    if name not in (PERF, BROWSER) or not _is_ubuntu():
        return name
    if name == BROWSER:
        return BROWSER if _is_listed(BROWSER) else "chromium-browser"
    # The tools of some kernels have no perf, so a package that is installed is passed over.
    choices = (PERF, f"linux-tools-{platform.release()}")
    untried = (each for each in choices if _is_listed(each) and not _dpkg_has(each))
    return next(untried, "linux-tools-generic")


def _is_ubuntu() -> bool:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return False
    return "ubuntu" in (release["ID"], *release.get("ID_LIKE", "").split())


def _is_listed(name: str) -> bool:
    """Whether apt's package lists have it. A fresh machine has no lists."""
    if not shutil.which("apt-cache"):
        return False
    versions = subprocess.run(["apt-cache", "madison", name], capture_output=True, text=True).stdout
    return any(line.split("|")[0].strip() == name for line in versions.splitlines())


def _obtainable(names: list[str]) -> list[str]:
    """Leaves out what the distribution does not have, such as h2o on Debian 13."""
    if not names or not _is_listed("dpkg"):
        return names  # Without lists there is no telling.
    return [name for name in names if _is_listed(_local_name(name))]


def _install(needed: list[str], wanted: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    status = _run_installer(needed + wanted)
    if status in (0, NOT_ROOT) or len(needed + wanted) == 1:
        return
    # apt installs all or nothing, and one optional package must not hold up the rest.
    # The attempt has fetched the lists, so they can now say which to leave out.
    if (obtainable := _obtainable(wanted)) != wanted:
        if needed or obtainable:
            _install(needed, obtainable)
        return
    if needed and (not wanted or _run_installer(needed) != 0):
        return
    for name in wanted:
        _run_installer([name])


def _run_installer(names: list[str]) -> int:
    with subprocess.Popen(["sh", str(INSTALLER), *map(_local_name, names)]) as installer:
        try:
            return installer.wait()
        finally:
            installer.wait()  # After Ctrl-C it still has services to disable.


def _failure_note(name: str) -> Path:
    return BUILD / "not-installed" / name


def _failed_lately(name: str) -> bool:
    """Spares the user a slow failure, or a password prompt, on every command."""
    note = _failure_note(name)
    return note.exists() and time.time() - note.stat().st_mtime < RETRY_SECONDS
