"""The launcher with the real stages, which `./ladder test` has built."""

import http.client
import os
import shutil

import pytest

from tools.rig import launch
from tools.setup import packages, stages
from tools.setup.paths import BUILD, ROOT

BLOCKED = [BUILD / "tests" / "without-io-uring"]


def test_serve_a_folder_named_from_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my site").mkdir()
    (tmp_path / "my site/index.html").write_text("hello")
    with launch.serving(ROOT / "ladder", "serve", "EPOLL", "my site", "--port", "0") as server:
        client = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
        client.request("GET", "/")
        assert client.getresponse().read() == b"hello"
        client.close()


@pytest.mark.parametrize(
    ("words", "program"),
    [
        (["3", "--sketch", "--port", "0"], "sketch-03-epoll"),
        (["--sketch", "3", "--port=0"], "sketch-03-epoll"),
        (["first", "--port", "0"], "example-one-at-a-time"),
        (["Poll", "--port", "0"], "example-poll-server"),
    ],
)
def test_serve_runs_a_server_of_one_file(words, program):
    with launch.serving(ROOT / "ladder", "serve", *words) as server:
        assert os.readlink(f"/proc/{server.process.pid}/exe").endswith(f"/{program}")
        client = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
        client.request("GET", "/")
        assert b"I/O Ladder" in client.getresponse().read()


def test_a_blocked_sketch_exits_69(ladder):
    result = ladder("serve", "5", "--sketch", "--port", "0", under=BLOCKED)
    assert (result.returncode, result.stdout) == (69, "")
    assert "uring" in result.stderr


def test_doctor_says_which_stage_is_blocked_and_goes_on(ladder):
    result = ladder("doctor", "3", "5", under=BLOCKED)
    assert result.returncode == 0
    verdicts = dict(line.split(maxsplit=1) for line in result.stdout.splitlines() if line)
    assert verdicts["03-epoll"] == "runs"
    assert verdicts["05-io-uring"] == f"cannot run: {blocked_reason(ladder)}"
    assert "1 of 2 stages" in result.stdout


@pytest.mark.parametrize("command", ["trace", "test"])
def test_a_blocked_stage_exits_69_with_cause_and_remedy(ladder, command):
    result = ladder(command, "5", under=BLOCKED)
    assert result.returncode == 69
    assert blocked_reason(ladder) in result.stderr


def blocked_reason(ladder):
    result = ladder("serve", "5", "--port", "0", under=BLOCKED)
    assert result.returncode == 69
    reason = result.stderr.splitlines()[-1].split(": ", 1)[1].removeprefix("05-io-uring ")
    assert "seccomp" in reason or not stages.resolve("5").program.exists()
    return reason.removeprefix("cannot be built: ")


@pytest.mark.parametrize(("command", "tool"), [("trace", "strace"), ("profile", "wrk")])
def test_a_path_runs_the_program_at_that_path(ladder, tmp_path, command, tool):
    if not shutil.which(tool) or (command == "profile" and not packages.find_perf()):
        pytest.skip(f"the tools of ./ladder {command} are not installed")
    mine = tmp_path / "my lab" / "ladder-03-epoll"
    mine.parent.mkdir()
    mine.write_text("#!/bin/sh\necho 'my own server ran' >&2\nexit 1\n")
    mine.chmod(0o755)
    result = ladder(command, mine)
    assert result.returncode == 1
    assert "my own server ran" in result.stderr
