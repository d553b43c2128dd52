"""Older sanitizers crash at random where the kernel spreads addresses over 32 bits."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tools.setup import packages
from tools.setup.errors import UnavailableError

# AddressSanitizer then crashes in one start of four. So many starts miss that once in 100,000.
STARTS = 40
START_SECONDS = 20
# Otherwise it can crash again in its own handler, for ever.
OPTIONS = {"ASAN_OPTIONS": "handle_segv=0:detect_leaks=0"}
REMEDY = (
    "This system refuses `setarch -R`, which prevents that. Run `sudo sysctl vm.mmap_rnd_bits=28` "
    "outside any container, or start Docker with --security-opt seccomp=unconfined"
)


@cache
def fixed_addresses() -> tuple[str, ...]:
    """What to put before a command to prevent it. Empty where that is refused, as in Docker."""
    prefix = ("setarch", "-R")
    if not packages.find_program("setarch"):
        return ()
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else ()


@cache
def require_working(compiler: str, sanitizers: str) -> None:
    """Tries an empty program, so that no other program is blamed for such a crash."""
    if fixed_addresses():
        return
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "empty"
        command = [compiler, f"-fsanitize={sanitizers}", "-x", "c++", "-", "-o", str(program)]
        made = subprocess.run(command, input="int main() {}", capture_output=True, text=True)
        if made.returncode != 0:
            said = " ".join(made.stderr.split())
            raise UnavailableError(f"{compiler} cannot build with -fsanitize={sanitizers}: {said}")
        if not all(_runs(program) for _ in range(STARTS)):
            raise UnavailableError(
                f"even an empty program crashes here with -fsanitize={sanitizers}. {REMEDY}"
            )


def _runs(program: Path) -> bool:
    try:
        subprocess.run(
            [program], env=OPTIONS, stderr=subprocess.DEVNULL, timeout=START_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        return False
    return True
