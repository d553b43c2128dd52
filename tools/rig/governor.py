"""A program that keeps a server off its core whenever the server has used more than its share.

share.py starts it on that core: governor.py PERCENT [CLOCK...]. The clocks count the CPU time of
the server's processes. With none, all the time that the governor leaves free counts as used.
"""

import os
import signal
import struct
import sys
import time

# Within a group, the scheduler weighs each thread. A spinner weighs 1024, and a thread at nice 19
# weighs 15, so these can hold 360 runnable threads to a quarter of the core.
SPINNERS = 16
LOOK_SECONDS = 0.001
MAX_SAVED_SECONDS = 0.003  # A server that has been idle may use this much at once.
DEADLINE = struct.Struct("d")


def start_spinner() -> int:
    """Returns a pipe for deadlines. The spinner ends with the governor, however that ends."""
    governor = os.getpid()
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(writing)
        while message := os.read(reading, DEADLINE.size):
            [until] = DEADLINE.unpack(message)
            while time.monotonic() < until and os.getppid() == governor:
                pass
        os._exit(0)
    os.close(reading)
    return writing


def used_since(readings: dict[int, float]) -> float:
    """The CPU time that has passed on these clocks. Brings the readings up to date."""
    used = 0.0
    for clock, before in readings.items():
        try:
            readings[clock] = time.clock_gettime(clock)
        except OSError:  # Its process has ended.
            continue
        used += readings[clock] - before
    return used


def govern(share: float, clocks: list[int], spinners: list[int]) -> None:
    readings = dict.fromkeys(clocks, 0.0)
    used_since(readings)
    print("ready", flush=True)
    credit, last_look = 0.0, time.monotonic()
    while True:
        slept_at = time.monotonic()
        time.sleep(LOOK_SECONDS)
        now = time.monotonic()
        used = used_since(readings) if clocks else now - slept_at
        credit = min(credit + share * (now - last_look) - used, MAX_SAVED_SECONDS)
        last_look = now
        if credit < 0:
            repaid_at = now - credit / share
            for pipe in spinners:
                os.write(pipe, DEADLINE.pack(repaid_at))
            while time.monotonic() < repaid_at:
                pass


def main() -> None:
    percent, *clocks = map(int, sys.argv[1:])
    spinners = [start_spinner() for _ in range(SPINNERS - 1)]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        govern(percent / 100, clocks, spinners)
    finally:
        # The rig would count an orphan's CPU time as the server's.
        for pipe in spinners:
            os.close(pipe)
        for _ in spinners:
            os.wait()


if __name__ == "__main__":
    main()
