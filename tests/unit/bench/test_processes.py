import os
import select
import signal
import subprocess
import sys

import pytest

from tools.bench import processes, site, usage
from tools.bench.processes import VoidError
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


def has_ended(pidfd):
    return bool(select.select([pidfd], [], [], 30)[0])


def test_cpu_time_includes_ended_threads_and_child_workers():
    with processes.child([sys.executable, "-c", SPENDER], subprocess.PIPE, 2) as process:
        process.stdout.readline()
        spent = usage.spent(usage.Usage(), usage.read(process.pid), requests=1)
    assert spent["cpu_us"] >= 200_000
    assert spent["switches"] is None and spent["busiest_thread"] is None


def test_a_grandchild_that_ignores_sigterm_is_ended_too():
    script = "(trap '' TERM; exec sh -c 'echo $$; exec sleep 60') & wait"
    with processes.child(["sh", "-c", script], subprocess.PIPE, 2) as process:
        grandchild = os.pidfd_open(int(process.stdout.readline()))
    assert has_ended(grandchild)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_harness(number):
    harness = """
import signal
from tools.bench import processes
with processes.signals_interrupt(), processes.child(["sh", "-c", "echo $$; exec sleep 60"], 1, 2):
    signal.pause()
"""
    with subprocess.Popen([sys.executable, "-c", harness], cwd=ROOT, stdout=subprocess.PIPE) as run:
        child = os.pidfd_open(int(run.stdout.readline()))
        run.send_signal(number)
    assert has_ended(child)


def test_a_load_that_fails_or_hangs_voids_the_run():
    with pytest.raises(VoidError, match="status 3: no route"):
        processes.run(["sh", "-c", "echo no route >&2; exit 3"], timeout=30)
    with pytest.raises(VoidError, match="did not finish"):
        processes.run(["sleep", "60"], timeout=0.01)


def test_eviction_reports_what_the_page_cache_holds(tmp_path):
    file = site.add(tmp_path, "file", site.content(100_000)).copy
    assert site.cached_pages(file) > 0
    assert site.evict([file]) == (site.cached_pages(file) == 0)


def test_a_file_in_memory_is_never_taken_for_cold():
    with open(os.memfd_create("file"), "wb", buffering=0) as file:
        file.write(site.content(100_000))
        assert not site.evict([ROOT / f"/proc/self/fd/{file.fileno()}"])
