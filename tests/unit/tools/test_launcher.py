import shutil

import pytest

from tools.commands import serve
from tools.setup.errors import UsageError
from tools.setup.paths import ROOT
from tools.setup.stages import Stage, all_stages, resolve

NAMES = "01-thread-per-connection 02-thread-pool 03-epoll 05-io-uring 06-io-uring-tuned"
STAGES = [Stage(name) for name in NAMES.split()]


@pytest.mark.parametrize(
    "typed",
    ["3", "03", "epoll", "EPoll", "03-epoll", "stages/03-epoll/", " 3\r", "ladder-03-epoll"],
)
def test_a_stage_has_many_names(typed, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert resolve(typed, STAGES).name == "03-epoll"


def test_a_whole_name_beats_part_of_another():
    assert resolve("io_uring", STAGES).name == "05-io-uring"
    assert resolve("tuned", STAGES).name == "06-io-uring-tuned"


@pytest.mark.parametrize("typed", ["", "9", "poll", "03-libaio"])
def test_an_unknown_stage_lists_the_choices(typed):
    with pytest.raises(UsageError, match=r"no stage.*03-epoll"):
        resolve(typed, STAGES)


@pytest.mark.parametrize("command", ["serve", "test", "doctor", "trace", "watch", "profile"])
@pytest.mark.parametrize("typed", ["absent/03-epoll", "./03-epoll/", "03-epoll"])
def test_a_path_is_never_taken_for_the_stage_of_that_name(ladder, tmp_path, command, typed):
    (tmp_path / "03-epoll").mkdir()
    result = ladder(command, typed, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert typed in result.stderr


def test_a_short_name_is_a_stage_even_beside_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "epoll").mkdir()
    assert resolve("epoll", STAGES).name == "03-epoll"


def test_every_stage_has_a_sketch():
    assert [stage for stage in all_stages() if not stage.has_sketch] == []


def test_an_ambiguous_stage_is_not_guessed():
    with pytest.raises(UsageError, match=r"several.*per-connection, 02-thread-pool$"):
        resolve("thread", STAGES)


def test_runs_through_a_link_from_a_path_with_spaces(ladder, tmp_path):
    copy = tmp_path / "my course"
    shutil.copytree(ROOT / "tools", copy / "tools")
    shutil.copy(ROOT / "ladder", copy)
    (tmp_path / "link").symlink_to(copy / "ladder")
    (tmp_path / "argparse.py").write_text("raise SystemExit('shadowed')")
    result = ladder("serve", "--help", launcher=tmp_path / "link", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "STAGE" in result.stdout
    assert not (copy / "build").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sreve"], "try serve"),
        (["serve"], "STAGE"),
        (["serve", "nine"], "no stage 'nine'"),
        (["serve", "3", "--sketch", "broker"], "only --port"),
        (["serve", "poll", "broker"], "the poll server serves one page"),
        (["serve", "3", "--port", "65536", "--sketch"], "65535"),
        (["trace", str(ROOT / "README.md")], "not a program"),
        (["test", "--fast"], "--fast"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(ladder, arguments, words):
    result = ladder(*arguments)
    assert result.returncode == 2
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_serve_passes_on_the_folder_and_the_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my site").mkdir()
    root = str(tmp_path / "my site")
    assert serve.server_arguments([]) == ["http"]
    assert serve.server_arguments(["--port", "0"]) == ["http", "--port", "0"]
    assert serve.server_arguments(["my site", "--log"]) == ["http", "--root", root, "--log"]
    assert serve.server_arguments(["Broker", "--log"]) == ["broker", "--log"]


@pytest.mark.parametrize("typed", ["absent", "", "broker"])
def test_serve_refuses_what_is_not_clearly_a_folder(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broker").mkdir()
    with pytest.raises(UsageError):
        serve.server_arguments([typed])


def test_ci_refuses_an_unknown_step(ladder):
    result = ladder("ruff", "nonsense", launcher=ROOT / ".ci/run")
    assert (result.returncode, result.stdout) == (2, "")
    assert "mypy" in result.stderr


def test_a_ci_step_stops_at_its_first_failure_and_later_steps_still_run(ladder, tmp_path):
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    (tmp_path / "ladder").write_text('#!/bin/sh\necho "ran $1"\n[ "$1" != provide ]\n')
    (tmp_path / "ladder").chmod(0o755)
    result = ladder("test", "fuzz", launcher=tmp_path / ".ci/run")
    assert result.returncode == 1
    assert "ran test" not in result.stdout
    verdicts = [line.split()[:2] for line in result.stdout.splitlines()[-3:-1]]
    assert verdicts == [["test", "FAILED"], ["fuzz", "passed"]]
