"""Keeps a student's code from the network and from the teacher's files, with bubblewrap."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.setup import packages

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys/devices/system/cpu")
# What compilers and interpreters read in /etc. The rest of it may hold secrets.
SETTINGS = (
    "alternatives",
    "ld.so.*",
    "passwd",
    "group",
    "hosts",
    "mime.types",
    "java*",
    "python3*",
)


@dataclass(frozen=True)
class Sandbox:
    visible: tuple[Path, ...] = ()  # More folders to read, such as a compiler's.

    def around(
        self, writable: Path, readable: Sequence[Path], environment: Mapping[str, str]
    ) -> list[str]:
        """What to put before a command. It gets its own loopback, and sees no other process."""
        words = ["bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        words += ["--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        settings = (path for pattern in SETTINGS for path in Path("/etc").glob(pattern))
        for path in map(str, (*SYSTEM, *settings, *self.visible, *readable)):
            words += ["--ro-bind-try", path, path]
        words += ["--bind", str(writable), str(writable), "--clearenv"]
        basic = {"PATH": os.environ["PATH"], "HOME": "/tmp", "LANG": "C.UTF-8"}
        for name, value in {**basic, "CCACHE_DISABLE": "1", **environment}.items():
            words += ["--setenv", name, value]
        return words


def why_not() -> str:
    """Empty if a sandbox can be made here."""
    if packages.ensure(optional=["bubblewrap"]):
        return "bubblewrap is not installed"
    trial = subprocess.run(
        [*Sandbox().around(Path("/dev/shm"), (), {}), "true"], capture_output=True, text=True
    )
    return "" if trial.returncode == 0 else " ".join(trial.stderr.split()) or "bwrap failed"
