import subprocess

import pytest

from tools.setup import environment
from tools.setup.errors import LadderError


class Tools:
    """Stands in for venv and pip."""

    def __init__(self):
        self.ran = []
        self.pip_status = 0

    def run(self, command, **_):
        if "pip" not in command:
            self.ran.append("venv")
            environment.PYTHON.parent.mkdir(parents=True)
            environment.PYTHON.touch()
            return subprocess.CompletedProcess(command, 0)
        self.ran += [word.rpartition("/")[2] for word in command if "--requirement" in word]
        if self.pip_status is None:
            raise KeyboardInterrupt
        return subprocess.CompletedProcess(command, self.pip_status)


@pytest.fixture
def tools(tmp_path, monkeypatch):
    for group in ("one", "two"):
        (tmp_path / f"{group}.txt").write_text(f"{group}==1\n")
    monkeypatch.setattr(environment, "BUILD", tmp_path)
    monkeypatch.setattr(environment, "REQUIREMENTS", tmp_path)
    monkeypatch.setattr(environment, "VENV", tmp_path / "venv")
    monkeypatch.setattr(environment, "PYTHON", tmp_path / "venv/bin/python")
    monkeypatch.setattr(environment.packages, "ensure", lambda _: [])
    stand_in = Tools()
    monkeypatch.setattr(subprocess, "run", stand_in.run)
    return stand_in


def test_only_what_is_asked_for_and_new_is_installed(tools, tmp_path):
    environment.ensure(["one"])
    environment.ensure(["one"])
    environment.ensure(["one", "two"])
    (tmp_path / "one.txt").write_text("one==2\n")
    environment.ensure(["one", "two"])
    assert tools.ran == ["venv", "one.txt", "two.txt", "one.txt"]


def test_an_interrupted_pip_means_a_fresh_environment(tools):
    tools.pip_status = None
    with pytest.raises(KeyboardInterrupt):
        environment.ensure(["one"])
    tools.pip_status = 0
    environment.ensure(["one"])
    assert tools.ran == ["venv", "one.txt", "venv", "one.txt"]


def test_a_failed_download_keeps_what_was_installed(tools):
    environment.ensure(["one"])
    tools.pip_status = 1
    with pytest.raises(LadderError, match="network"):
        environment.ensure(["two"])
    environment.ensure(["one"])
    assert tools.ran == ["venv", "one.txt", "two.txt"]
