"""What differs on Ubuntu and in Docker, each with a stand-in. Packages are in test_packages.py."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools.commands import doctor
from tools.lab import sandbox, workshop
from tools.setup import build, namespaces, sanitizers
from tools.setup.errors import UnavailableError

# Its program crashes in its ninth start.
UNLUCKY_COMPILER = """
for program; do :; done
echo '#!/bin/sh
echo >>"$0.starts"; [ $(/usr/bin/wc -l <"$0.starts") != 9 ] || kill -SEGV $$' >"$program"
chmod +x "$program"
"""
CONDAS_PYTHON = """
[ "$2" = -c ] || exit 0
exec {real} -IS -c "import os; del os.pidfd_open; $3"
"""
BUBBLEWRAP_0_6 = """
case " $* " in
  *" --help "*) {real} --help | grep -v -e --size ;;
  *" --size "*) echo "bwrap: Unknown option --size" >&2; exit 1 ;;
  *) exec {real} "$@" ;;
esac
"""


@pytest.fixture(autouse=True)
def forget_answers():
    cached = [sanitizers.fixed_addresses, sanitizers.require_working, sandbox._has_size_option]
    for each in cached:
        each.cache_clear()
    yield
    for each in cached:
        each.cache_clear()


def test_a_sanitizer_that_crashes_at_random_is_the_machines_fault(fake_program):
    fake_program("setarch", "echo 'setarch: failed to set personality' >&2; exit 1")
    compiler = fake_program("unlucky++", UNLUCKY_COMPILER)
    with pytest.raises(UnavailableError, match=r"empty program crashes.*mmap_rnd_bits=28"):
        sanitizers.require_working(str(compiler), "address")
    sanitizers.require_working("c++", "undefined")


def test_a_second_check_writes_the_servers_script_again(fake_program, tmp_path):
    fake_program("install", "echo 'install: No such file or directory' >&2; exit 1")  # As uutils'.
    server = fake_program("server", 'echo "serving $1"')
    for _ in range(2):
        script = workshop._with_output_capped(server)
        assert subprocess.check_output([script, "http"], text=True) == "serving http\n"


@pytest.mark.parametrize(
    ("in_container", "remedy"), [(False, "sudo apparmor_parser -r"), (True, "--security-opt")]
)
def test_doctor_gives_the_remedy_for_a_blocked_sandbox(
    fake_program, tmp_path, monkeypatch, capsys, in_container, remedy
):
    fake_program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (switch := tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(namespaces, "APPARMOR_SWITCH", switch)
    monkeypatch.setattr(namespaces, "CONTAINER_SIGNS", [tmp_path] * in_container)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(build, "configure", lambda *_, **__: None)
    monkeypatch.setattr(doctor, "examine", lambda _: "runs")
    assert doctor.run(argparse.Namespace(stages=["3"])) == 0
    said = capsys.readouterr().out
    assert "uid map: Permission denied" in said and remedy in said


def test_a_bubblewrap_without_sizes_limits_each_folder_all_the_same(fake_program):
    if not shutil.which("bwrap") or namespaces.why_not():
        pytest.skip("bubblewrap is missing, or cannot make namespaces here")
    if subprocess.run(["unshare", "--map-root-user", "true"], capture_output=True).returncode:
        pytest.skip("only bubblewrap may make namespaces here")
    fake_program("bwrap", BUBBLEWRAP_0_6.format(real=shutil.which("bwrap")))
    around = sandbox.Sandbox().for_program(sandbox.Needs(temporary={Path("/lab"): 1 << 20}), 8)
    script = """
        for folder; do touch "$folder/file" && findmnt -bno SIZE "$folder"; done
        grep CapEff /proc/self/status
    """
    command = [*around, "sh", "-c", script, "sh", "/tmp", "/dev/shm", "/lab"]
    *sizes, _, rights = subprocess.check_output(command, text=True).split()
    assert [int(size) >> 20 for size in sizes] == [sandbox.FOLDER_MIB, sandbox.SHARED_MEMORY_MIB, 1]
    assert int(rights, 16) == 0


def test_a_python_without_the_newer_calls_is_passed_over(fake_program, ladder):
    fake_program("python3", CONDAS_PYTHON.format(real=sys.executable))
    assert ladder("--help").stdout.startswith("usage: ./ladder")
