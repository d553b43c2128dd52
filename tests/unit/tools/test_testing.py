import subprocess
import sys

import pytest

from tools import testing
from tools.stages import Stage

CTESTS = """
cmake_minimum_required(VERSION 3.22)
project(p NONE)
enable_testing()
add_test(NAME 03-epoll/passes COMMAND true)
add_test(NAME 03-epoll/fails COMMAND false)
add_test(NAME 05-io-uring/skips COMMAND sh -c "exit 77")
add_test(NAME unit/absent COMMAND /no/such/program)
set_tests_properties(05-io-uring/skips PROPERTIES SKIP_RETURN_CODE 77)
"""


@pytest.fixture
def ctests(tmp_path, monkeypatch):
    (tmp_path / "CMakeLists.txt").write_text(CTESTS)
    subprocess.run(["cmake", "-B", "build"], cwd=tmp_path, check=True)
    monkeypatch.setattr(testing, "BUILD", tmp_path / "build")


def test_a_test_that_cannot_start_has_failed(ctests):
    tally = testing.Tally()
    testing.run_ctest(tally, [])
    assert str(tally) == "1 passed, 2 failed, 1 skipped"
    assert sorted(tally.failed) == ["03-epoll/fails", "unit/absent"]


def test_one_stage_alone(ctests):
    tally = testing.Tally()
    testing.run_ctest(tally, [Stage("03-epoll")])
    assert str(tally) == "1 passed, 1 failed, 0 skipped"


def test_finding_no_tests_is_a_failure(ctests):
    tally = testing.Tally()
    testing.run_ctest(tally, [Stage("04-libaio")])
    assert str(tally) == "0 passed, 1 failed, 0 skipped"


def test_pytests_results_are_counted(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\ndef test_a(): pass\ndef test_b(): 1 / 0\n"
        "def test_c(): pytest.skip('no tool')\ndef test_d(no_such_fixture): pass\n"
    )
    tally = testing.Tally()
    testing.run_and_count(tally, "pytest", [sys.executable, "-m", "pytest", tmp_path, "--junitxml"])
    assert tally == testing.Tally(1, ["test_b", "test_d"], [("test_c", "no tool")])


@pytest.mark.parametrize(("ci", "failed"), [("", 0), ("true", 1)])
def test_a_skipped_stage_is_named_and_fails_only_ci(monkeypatch, capsys, ci, failed):
    monkeypatch.setenv("CI", ci)
    tally = testing.Tally(4, [], [("05-io-uring/a", "")])
    assert testing.summarise(tally, {"05-io-uring": "blocked"}) == failed
    output = capsys.readouterr().out
    assert "Skipped stage 05-io-uring: blocked\n" in output
    assert output.endswith(f"4 passed, {failed} failed, 1 skipped\n")
