import os
import select
import subprocess
import sys
import time

import psutil
import pytest

from tools.rig import processes, share, usage
from tools.rig.processes import Process
from tools.setup.paths import ROOT

CPU = min(os.sched_getaffinity(0))
EIGHT_SPINNERS = """
import os
leader = os.getpid()
for _ in range(3):
    os.fork()
if os.getpid() == leader:
    import psutil
    while len(psutil.Process().children(recursive=True)) < 7: pass
    print(flush=True)
while True: pass
"""
LAUNCHER = f"""
import signal, sys
from tools.rig import processes, share
server = processes.Process(processes.pinned([{CPU}], [sys.executable, "-c", "while True: pass"]))
with share.limited(server, {CPU}, 10):
    print(flush=True)
    signal.pause()
"""


def test_many_processes_together_get_no_more_than_the_share():
    """Other work on the machine can only lower what they get, so that side is not tested."""
    command = processes.pinned([CPU], [sys.executable, "-c", EIGHT_SPINNERS])
    with Process(command, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        meter = usage.Meter(server)
        with share.limited(server, CPU, 20):
            start, before = time.monotonic(), meter.read()
            time.sleep(0.5)
            used = (meter.read().cpu_ns - before.cpu_ns) / 1e9 / (time.monotonic() - start)
    assert used < 0.3


def test_no_busy_loop_outlives_a_launcher_that_is_killed():
    with subprocess.Popen(
        [sys.executable, "-c", LAUNCHER], cwd=ROOT, stdout=subprocess.PIPE
    ) as launcher:
        launcher.stdout.readline()
        started = psutil.Process(launcher.pid).children(recursive=True)
        ends = [os.pidfd_open(each.pid) for each in started]
        launcher.kill()
    assert len(ends) > 2 and all(select.select([end], [], [], 30)[0] for end in ends)
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    ("used", "idle", "given"),
    [(25, 0, True), (23, 0, True), (10, 60, True), (15, 2, False), (33, 0, False)],
)
def test_a_server_may_leave_its_share_unused_but_must_be_offered_it(used, idle, given):
    assert share.Share(25, idle_percent=idle).was_given(used) == given
