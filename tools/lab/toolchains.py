"""Finds the compilers that a student's own server may need, wherever they were installed."""

import glob
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tools.setup.lock import locked
from tools.setup.paths import BUILD

ASK_SECONDS = 60
GO_CACHE = BUILD / "labs" / "go-cache"
GO_PACKAGES = ("bufio", "fmt", "log", "mime", "net", "net/url", "os/signal", "path/filepath")


@dataclass(frozen=True)
class Toolchain:
    program: str
    # Flags that make it print where it is installed. What is on PATH may be only a stand-in, as
    # rustup's programs are, which needs the user's home folder.
    question: tuple[str, ...]
    answer: str  # A regular expression for the folder that has its bin/.
    usual: tuple[str, ...]  # Where its installers put it. Under cron or sudo PATH has none of them.


TOOLCHAINS = (
    Toolchain("rustc", ("--print", "sysroot"), "(.+)", ("~/.cargo/bin", "/usr/local/cargo/bin")),
    Toolchain("go", ("env", "GOROOT"), "(.+)", ("/usr/local/go/bin", "/snap/bin", "~/sdk/go*/bin")),
    Toolchain(
        "javac",
        ("-J-XshowSettings:properties", "-version"),
        r" *java\.home = (.+?)(?:/jre)?",
        ("~/.sdkman/candidates/java/current/bin", "/usr/lib/jvm/*/bin", "~/.jdks/*/bin"),
    ),
    Toolchain(
        "node",
        ("--print", "process.execPath"),
        "(.+)/bin/node(?:js)?",
        ("~/.nvm/versions/node/*/bin", "~/.volta/bin", "/snap/bin"),
    ),
)


@cache
def folders() -> tuple[Path, ...]:
    """Each has a bin/, and holds nothing of the user's own."""
    found = (_folder_of(toolchain) for toolchain in TOOLCHAINS)
    shared = {Path("/usr"), Path.home() / ".local", Path.home(), *Path.home().parents}
    return tuple(folder for folder in found if folder and folder not in shared)


def _folder_of(toolchain: Toolchain) -> Path | None:
    usual = (glob.glob(os.path.expanduser(pattern)) for pattern in toolchain.usual)
    places = [os.environ["PATH"], *(max(each, key=os.path.getmtime) for each in usual if each)]
    if not (program := shutil.which(toolchain.program, path=os.pathsep.join(places))):
        return None
    with suppress(OSError, subprocess.SubprocessError):
        # In the root folder, so that no student's rust-toolchain.toml or go.mod has a say.
        said = subprocess.run(
            [program, *toolchain.question], cwd="/", capture_output=True, timeout=ASK_SECONDS
        )
        for line in os.fsdecode(said.stdout + said.stderr).splitlines():
            found = re.fullmatch(toolchain.answer, line)
            if found and Path(found[1], "bin", toolchain.program).exists():
                return Path(found[1])
    return None


def search_path() -> list[str]:
    """The toolchains, then the user's PATH, then the system's."""
    ours = [str(folder / "bin") for folder in folders()]
    users = [each for each in os.environ["PATH"].split(os.pathsep) if os.path.isabs(each)]
    return [*ours, *users, "/usr/local/bin", "/usr/bin", "/bin"]


def offline(home: Path) -> dict[str, str]:
    """Makes package managers fail at once, and not use what this user has downloaded before."""
    return {
        "CARGO_HOME": str(home / "cargo"),
        "CARGO_NET_OFFLINE": "true",
        "GOPATH": str(home / "go"),
        "GOMODCACHE": str(home / "go" / "modules"),
        "GOCACHE": str(home / "go-cache"),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "MAVEN_ARGS": "--offline",
        "PIP_NO_INDEX": "1",
        "PYTHONNOUSERSITE": "1",
        "npm_config_cache": str(home / "npm"),
        "npm_config_offline": "true",
    }


@cache
def fill_go_cache() -> None:
    """Go would otherwise compile its standard library anew for every check of every student."""
    path = os.pathsep.join(search_path())
    if go := shutil.which("go", path=path):
        with locked(GO_CACHE.with_suffix(".lock")):
            environment = {"PATH": path, "GOCACHE": str(GO_CACHE), "GOTOOLCHAIN": "local"}
            command = [go, "build", *GO_PACKAGES]
            subprocess.run(command, cwd="/", env=environment, umask=0o022, capture_output=True)
