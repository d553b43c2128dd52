"""Keeps a student's code from the network and the user's files, and limits what it can use up."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tools.setup import packages
from tools.setup.paths import ROOT

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys/devices/system/cpu")
# What the C library, compilers and interpreters read in /etc. The rest of it may hold secrets.
SETTINGS = (
    *("alternatives", "ld.so.*", "passwd", "group", "localtime", "os-release", "mime.types"),
    *("hosts", "host.conf", "nsswitch.conf", "gai.conf", "protocols", "services"),
    *("java*", "maven", "mono", "perl", "php", "python3*"),
)
FOLDER_MIB = 256  # For each folder that a student's code can write to. They are all in memory.
SHARED_MEMORY_MIB = 64
NOBODY = 65534
HOW_TO_ALLOW = (
    "It needs user namespaces. On Ubuntu 24.04, install apparmor-profiles and run `sudo "
    "apparmor_parser /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. In Docker, be an "
    "ordinary user, and give --security-opt with seccomp=unconfined, apparmor=unconfined and "
    "systempaths=unconfined."
)


@dataclass(frozen=True)
class Needs:
    """What one command needs of the sandbox."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()  # On the disk, where the sandbox cannot limit what is written.
    temporary: Mapping[Path, int] = field(default_factory=dict)  # Empty folders, and their bytes.
    environment: Mapping[str, str] = field(default_factory=dict)
    # Root's sandbox has none otherwise, so that no namespace can be made in it. strace needs one.
    user_id: bool = False


@dataclass(frozen=True)
class Sandbox:
    visible: tuple[Path, ...] = ()  # More folders to read, such as a compiler's.

    def for_compiler(self, needs: Needs) -> list[str]:
        """What to put before a command that reads a student's code, and runs none of it."""
        return [*self._bubblewrap(needs), "--unshare-user"]

    def for_program(self, needs: Needs, most_tasks: int) -> list[str]:
        """What to put before a command that runs a student's code, in so many threads at most.

        The command is process 1, so that code can neither kill it nor change its exit status.
        """
        words = [*self._bubblewrap(needs), "--as-pid-1", "--chdir", "/tmp"]
        if os.geteuid() == 0:
            # RLIMIT_NPROC does not bind root, not even in a user namespace. So root lays out the
            # folders, which only root may be able to reach, and then becomes nobody.
            words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            words += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            words += ["--inh-caps=-all", "--pdeathsig=keep", "unshare", "--user"]
            words += ["--map-current-user"] * needs.user_id
        else:
            words += ["--unshare-user"]
        # Since Linux 5.14 each user namespace has its own count, so others' processes cost nothing.
        return [*words, "prlimit", f"--nproc={most_tasks}", "--core=0"]

    def can_see(self, folders: Iterable[str], readable: Sequence[Path] = ()) -> list[str]:
        tops = [*map(Path, SYSTEM), *self.visible, *readable]
        return [each for each in folders if any(map(Path(each).is_relative_to, tops))]

    def _bubblewrap(self, needs: Needs) -> list[str]:
        words = ["bwrap", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "localhost"]
        words += [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup-try")]
        words += ["--proc", "/proc", "--dev", "/dev"]
        temporary = {Path("/tmp"): FOLDER_MIB << 20, Path("/dev/shm"): SHARED_MEMORY_MIB << 20}
        for folder, size in {**temporary, **needs.temporary}.items():
            words += ["--perms", "1777", "--size", str(size), "--tmpfs", str(folder)]
        settings = (path for pattern in SETTINGS for path in Path("/etc").glob(pattern))
        readable = [*map(Path, SYSTEM), *settings, *self.visible, *needs.readable]
        for option, paths in (("--ro-bind-try", readable), ("--bind", needs.writable)):
            for path in paths:
                # Left to itself, bubblewrap would make the folders above it for root alone.
                words += ["--dir", str(path.parent), option, str(path), str(path)]
        # These two are in memory as well, and have no limit.
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--clearenv"]
        path_variable = os.pathsep.join(self.can_see(os.environ["PATH"].split(os.pathsep)))
        basic = {"PATH": path_variable, "HOME": "/tmp", "LANG": "C.UTF-8", "CCACHE_DISABLE": "1"}
        for name, value in {**basic, **needs.environment}.items():
            words += ["--setenv", name, value]
        return words


@cache
def why_not() -> str:
    """Empty if a sandbox can be made here; else the cause and the remedy."""
    if packages.ensure(optional=["bubblewrap"]):
        return f"bubblewrap is missing; {packages.remedy(['bubblewrap'])}"
    around = Sandbox().for_program(Needs([ROOT / "tools"]), most_tasks=8)
    trial = subprocess.run([*around, "cat", __file__], capture_output=True, text=True)
    said = " ".join(trial.stderr.split())
    if "--size" in said or "--perms" in said:
        return "this bubblewrap cannot limit the size of a folder; install version 0.7 or later"
    if said.startswith("cat: "):
        return f"root's sandbox runs as nobody, who cannot read the grader; chmod -R a+rX {ROOT}"
    return "" if trial.returncode == 0 else f"{said or 'bwrap failed'}. {HOW_TO_ALLOW}"
