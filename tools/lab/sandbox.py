"""Keeps a student's code from the network and the user's files, and limits what it can use up."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tools.setup import namespaces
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
# Where the folders are mounted for a bubblewrap that has no --size. No other process sees them.
STAGING = Path("/run/lock")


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
        temporary = {Path("/tmp"): FOLDER_MIB << 20, Path("/dev/shm"): SHARED_MEMORY_MIB << 20}
        before, folders = _in_memory({**temporary, **needs.temporary})
        words = [*before, "bwrap", "--die-with-parent", "--cap-drop", "ALL"]
        words += ["--hostname", "localhost"]
        words += [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup-try")]
        words += ["--proc", "/proc", "--dev", "/dev", *folders]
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


def _in_memory(sizes: Mapping[Path, int]) -> tuple[list[str], list[str]]:
    """Empty folders of so many bytes: a command to put before bubblewrap, and options for it."""
    options: list[str] = []
    if _has_size_option():
        for folder, size in sizes.items():
            options += ["--perms", "1777", "--size", str(size), "--tmpfs", str(folder)]
        return [], options
    # Ubuntu 22.04's has none. So they are mounted beforehand, in a namespace around the sandbox.
    steps = [f"mount -n -t tmpfs tmpfs {STAGING}"]
    for number, (folder, size) in enumerate(sizes.items()):
        staged = f"{STAGING}/{number}"
        steps += [f"mkdir {staged}"]
        steps += [f"mount -n -t tmpfs -o size={size},mode=1777,nosuid,nodev tmpfs {staged}"]
        options += ["--bind", staged, str(folder)]
    before = ["unshare", "--mount"]
    if os.geteuid() != 0:
        before += ["--map-root-user"]
        options += ["--uid", str(os.geteuid()), "--gid", str(os.getegid())]
    return [*before, "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh"], options


@cache
def _has_size_option() -> bool:
    return "--size" in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout


@cache
def why_not() -> str:
    """Empty if a sandbox can be made here; else the cause and the remedy."""
    if obstacle := namespaces.why_not():
        return obstacle
    around = Sandbox().for_program(Needs([ROOT / "tools"]), most_tasks=8)
    trial = subprocess.run([*around, "cat", __file__], capture_output=True, text=True)
    if trial.stderr.startswith("cat: "):
        return f"root's sandbox runs as nobody, who cannot read the grader; chmod -R a+rX {ROOT}"
    return "" if trial.returncode == 0 else namespaces.explained(trial.stderr)
