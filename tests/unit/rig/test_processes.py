import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

from tools.bench import loads
from tools.rig import site, usage
from tools.rig.processes import Process
from tools.setup.errors import FailedError
from tools.setup.paths import ROOT

BURN = "import time\nwhile time.thread_time() < 0.1: pass"
# Spends a tenth of a second in a thread that ends, and another in a child that stays.
SPENDER = f"""
import os, signal, threading
def burn(): exec({BURN!r})
thread = threading.Thread(target=burn); thread.start(); thread.join()
if os.fork() == 0:
    burn()
    print(flush=True)
signal.pause()
"""
# On SIGUSR1 it spends a tenth of a second in a child whose totals the kernel drops.
FORGETTER = f"""
import os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print(flush=True)
signal.sigwait([signal.SIGUSR1])
if os.fork() == 0:
    exec({BURN!r})
    os._exit(0)
try:
    os.wait()
except ChildProcessError:
    print(flush=True)
signal.pause()
"""


def has_ended(pidfd):
    return bool(select.select([pidfd], [], [], 30)[0])


def test_cpu_time_includes_ended_threads_and_child_workers():
    with Process([sys.executable, "-c", SPENDER], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        spent = usage.spent([usage.Usage(), usage.Meter(process).read()], requests=1)
    assert spent["cpu_us"] >= 200_000
    assert spent["switches"] is None and spent["busiest_thread"] is None


@pytest.mark.parametrize("has_cgroup", [True, False])
def test_children_that_nobody_waits_for_are_counted_or_there_is_no_figure(has_cgroup):
    command = [sys.executable, "-c", FORGETTER]
    with usage.new_cgroup() as group, Process(command, stdout=subprocess.PIPE) as process:
        if has_cgroup and not group:
            pytest.skip("this user cannot make a cgroup")
        process.stdout.readline()
        meter = usage.metered(process, group if has_cgroup else None)
        before = meter.read()
        os.kill(process.pid, signal.SIGUSR1)
        process.stdout.readline()
        cpu_us = usage.spent([before, meter.read()], requests=1)["cpu_us"]
    assert cpu_us >= 90_000 if has_cgroup else cpu_us is None
    assert not (group and group.exists())


@pytest.mark.parametrize(
    "wrapper",
    ["(trap '' TERM; exec {}) & wait", "timeout 60 {}; true", "setsid -f {}; exec sleep 60"],
    ids=["ignores SIGTERM", "has its own group", "is a daemon"],
)
def test_a_descendant_is_ended_too(wrapper):
    script = wrapper.format("sh -c 'echo $$; exec sleep 60'")
    with Process(["sh", "-c", script], stdout=subprocess.PIPE, grace=5) as process:
        descendant = os.pidfd_open(int(process.stdout.readline()))
    assert select.select([descendant], [], [], 0)[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_launcher(number):
    launcher = """
import signal
from tools.rig.processes import Process, leaving_none_behind
with leaving_none_behind(), Process(["sh", "-c", "echo $$; exec sleep 60"], stdout=1):
    signal.pause()
"""
    with subprocess.Popen(
        [sys.executable, "-c", launcher], cwd=ROOT, stdout=subprocess.PIPE
    ) as run:
        child = os.pidfd_open(int(run.stdout.readline()))
        run.send_signal(number)
    assert has_ended(child)


def test_the_orphans_of_a_server_are_reaped_and_counted():
    script = f'({sys.executable} -c "{BURN}" & echo $!); exec sleep 60'
    with Process(["sh", "-c", script], stdout=subprocess.PIPE) as process:
        orphan = int(process.stdout.readline())
        assert has_ended(os.pidfd_open(orphan))
        assert usage.Meter(process).read().cpu_ns >= 100e6 and not psutil.pid_exists(orphan)


def test_a_load_that_fails_or_hangs_voids_the_run():
    with pytest.raises(FailedError, match="exited with 3: no route"):
        loads.run(["sh", "-c", "echo no route >&2; exit 3"], timeout=30)
    with pytest.raises(FailedError, match="did not finish"):
        loads.run(["sleep", "60"], timeout=0.01)


def test_eviction_reports_what_the_page_cache_holds(tmp_path):
    file = site.add(tmp_path, "file", site.content(100_000)).copy
    assert site.cached_pages(file) > 0
    assert site.evict([file]) == (site.cached_pages(file) == 0)


def test_a_file_in_memory_is_never_taken_for_cold():
    with open(os.memfd_create("file"), "wb", buffering=0) as file:
        file.write(site.content(100_000))
        assert not site.evict([ROOT / f"/proc/self/fd/{file.fileno()}"])
