"""Whether a server sleeps when it has nothing to do."""

from tools.levels import reading
from tools.levels.case import SymptomError
from tools.rig import effort
from tools.rig.effort import Stopwatch
from tools.rig.script import Script
from tools.setup.errors import UnavailableError

# All times here are the server's own, so a busy machine gives the same verdict, only later.
WINDOW_SECONDS = 0.5
SETTLING_SECONDS = 3  # A runtime may still compile, or collect garbage. One quiet window will do.
MOST_CPU_SHARE = 0.05
# In a second, for one thread. Java's busiest timer has 20, and a loop that sleeps 10 ms has 99.
MOST_WAKE_UPS = 75
TRACED = 5  # What strace multiplies both by: a thread stops for it twice in each system call.


def expect_sleep(
    script: Script, when: str, most_wake_ups: int = MOST_WAKE_UPS, read: str = ""
) -> None:
    if not effort.HAS_COUNTS:
        raise UnavailableError("this kernel has no /proc/PID/schedstat, to show what a thread does")
    whole = Stopwatch(script.server)
    while symptom := unrest(script, most_wake_ups):
        whole.look()
        if whole.has_had(SETTLING_SECONDS):
            raise SymptomError(f"{when}, the server {symptom}", read or symptom.read)


def unrest(script: Script, most_wake_ups: int = MOST_WAKE_UPS) -> SymptomError | None:
    """Watches for one window."""
    allowance = WINDOW_SECONDS * (TRACED if script.server.is_traced else 1)
    window = Stopwatch(script.server)
    while not window.has_had(WINDOW_SECONDS):
        script.loop.pause(effort.LOOK_SECONDS)
        window.look()
        if window.wake_ups > most_wake_ups * allowance:
            return SymptomError(
                f"wakes more than {most_wake_ups} times a second: it polls where it should wait",
                reading.POLLING,
            )
        if window.cpu_seconds > MOST_CPU_SHARE * allowance:
            break
    else:
        if window.own_seconds >= WINDOW_SECONDS:
            return None
    return SymptomError("keeps using the CPU: it spins where it should wait", reading.SPINNING)
