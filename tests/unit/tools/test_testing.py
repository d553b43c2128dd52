import argparse
import re
import subprocess
import sys

import pytest

from tools.commands import testing
from tools.setup import build, packages
from tools.setup.paths import ROOT
from tools.setup.stages import Stage

CTESTS = """
cmake_minimum_required(VERSION 3.22)
project(p NONE)
enable_testing()
add_test(NAME 03-epoll/passes COMMAND true)
add_test(NAME 03-epoll/fails COMMAND false)
add_test(NAME 05-io-uring/skips COMMAND sh -c "exit 77")
add_test(NAME unit/absent COMMAND /no/such/program)
set_tests_properties(05-io-uring/skips PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME 03-epoll/stressed CONFIGURATIONS stress
         COMMAND sh -c "seq 999; echo measured: $LADDER_STRESS_SEED $LADDER_STRESS_QUICK")
set_tests_properties(03-epoll/stressed PROPERTIES LABELS stress)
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


def test_the_quick_form_keeps_one_mode_of_each_stage():
    kept = ["00-qt-baseline/default/http", "03-epoll/threads=4/broker", "03-epoll/tls/http"]
    others = ["03-epoll/threads=1/http", "03-epoll/threads=4,file=read/http"]
    assert [name for name in kept + others if not re.search(testing.OTHER_MODES, name)] == kept


def test_a_service_is_left_out_but_not_its_unit_tests():
    kept = ["unit/http", "03-epoll/threads=4/broker", "03-epoll/sketch"]
    others = ["03-epoll/tls/http", "03-epoll/threads=4/http-timeouts", "03-epoll/threads=1/broker"]
    _, pattern = testing.leaving_out(True, "http")
    assert [name for name in kept + others if not re.search(pattern, name)] == kept


def test_finding_no_tests_is_a_failure(ctests):
    tally = testing.Tally()
    testing.run_ctest(tally, [Stage("04-libaio")])
    assert str(tally) == "0 passed, 1 failed, 0 skipped"


@pytest.mark.parametrize(("quick", "seed"), [(True, None), (False, None), (False, 0), (True, 7)])
def test_stress_runs_alone_with_the_seed_that_it_prints(ctests, monkeypatch, capsys, quick, seed):
    for name in ("LADDER_STRESS_SEED", "LADDER_STRESS_QUICK"):
        monkeypatch.setenv(name, "stale")
    tally = testing.Tally()
    testing.run_stress(tally, [], quick, seed)
    testing.summarise(tally, {})
    output = capsys.readouterr().out
    printed = int(re.search(r"--seed (\d+)", output)[1])
    assert seed in (None, printed)
    assert output.endswith(
        f"03-epoll/stressed: {printed} {int(quick)}\n1 passed, 0 failed, 0 skipped\n"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seed", "0"], "add --stress"),
        (["--stress", "--seed", "-1"], "from 0 to"),
        (["--stress", "--seed", str(2**32)], "from 0 to"),
        (["--stress", "--only", "python"], "in C++"),
        (["--stress", "--without", "HTTP"], "does not go with"),
    ],
)
def test_stress_flags_that_make_no_sense_are_refused(ladder, arguments, words):
    result = ladder("test", *arguments)
    assert result.returncode == 2
    assert words in result.stderr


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


def test_every_program_that_a_test_would_skip_without_is_installed(monkeypatch):
    asked = []

    def configure(_stages, required, optional, options):
        asked.extend([*required, *optional])
        raise KeyboardInterrupt

    monkeypatch.setattr(build, "configure", configure)
    parser = argparse.ArgumentParser()
    testing.add_arguments(parser)
    with pytest.raises(KeyboardInterrupt):
        testing.run(parser.parse_args([]))

    files = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("tests/**/CMakeLists.txt")]
    text = "".join(file.read_text() for file in files)
    looked_for = set(re.findall(r'(?:not shutil\.which\("|command -v )([\w+-]+)', text))
    assert {"doxygen", "spin"} <= looked_for
    assert looked_for <= {packages.PROGRAMS.get(name, name) for name in asked + build.TOOLCHAIN}
