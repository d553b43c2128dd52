"""What the harness does about the machine: other programs, TCP's settings, and the page cache."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tools.bench import busy, network
from tools.bench.suites import cold
from tools.rig import processes, site
from tools.setup.errors import FailedError
from tools.setup.paths import ROOT

SPIN = "import os; print(flush=True); parent = os.getppid()\nwhile os.getppid() == parent: pass"
PREFER_CUBIC = (
    "import os; from tools.bench import network\n"
    "note = network.prefer_cubic(may_move=True)\n"
    "print(network.congestion_control(), os.getuid(), note)"
)


def test_programs_that_fill_the_cpus_are_seen():
    with ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            command = processes.pinned([cpu], [sys.executable, "-c", SPIN])
            spinner = stack.enter_context(processes.Process(command, stdout=subprocess.PIPE))
            spinner.stdout.readline()
        assert busy.used_share() > busy.BUSY_SHARE


@pytest.mark.parametrize(
    ("shares", "said"),
    [
        ([0, 0.1, 0.2], None),
        ([0.9, 0], None),
        ([0.9, 0.9, *[0] * 10], None),
        ([0.4, 0, 0.6], "in 2 of 3 checks, other programs used about 50%"),
    ],
)
def test_the_warning_needs_more_than_a_moments_work(shares, said):
    watch = busy.Watch(iter(shares).__next__)
    for _ in shares:
        watch.look()
    assert said in watch.warning() if said else watch.warning() is None


def test_a_run_gets_cubic_or_says_why_not_and_the_machine_is_unchanged():
    setting = Path("/proc/sys/net/ipv4/tcp_congestion_control")
    before = setting.read_text(), network.congestion_control()
    said = subprocess.check_output([sys.executable, "-c", PREFER_CUBIC], cwd=ROOT, text=True)
    used, user, note = said.strip().split(" ", 2)
    assert note == "None" if used == "cubic" else f"TCP used {used}, and not cubic" in note
    assert int(user) == os.getuid()
    assert (setting.read_text(), network.congestion_control()) == before


def test_a_refused_namespace_becomes_a_note(tmp_path, monkeypatch):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho 'unshare: not permitted' >&2; exit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(network, "congestion_control", lambda: "bbr")
    assert network.prefer_cubic(may_move=True).endswith("used: unshare: not permitted.")
    assert "--url" in network.prefer_cubic(may_move=False)


def test_a_page_that_is_in_use_is_waited_for_but_not_for_ever(monkeypatch):
    outcomes = [*[False] * 5, True, False, True]
    monkeypatch.setattr(site, "evict", lambda files: outcomes and outcomes.pop(0))
    cold.evict([Path("a"), Path("b")])
    assert outcomes == []
    monkeypatch.setattr(cold, "EVICT_SECONDS", 0)
    with pytest.raises(FailedError, match="a stayed in the page cache"):
        cold.evict([Path("a")])
