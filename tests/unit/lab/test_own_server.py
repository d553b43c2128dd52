"""The grader of own-server: its sandbox, its toolchains, and whom it blames for a failure."""

import json
import os
import shutil
import sys

import pytest

from tools.lab import catalog, grader, mistakes, report, sandbox, starter
from tools.levels import runner
from tools.setup.paths import ROOT

pytestmark = pytest.mark.slow("grader")
OWN = catalog.find("own-server")
SOLUTION = {k: v.decode() for k, v in mistakes.solution(OWN).items()}
HERE = 'here=$(dirname "$0")\n'
# A correct server is started only if the line before it succeeds.
THEN_SERVE = " || exit 1\n" + SOLUTION["run.sh"]


@pytest.fixture
def check(ladder, tmp_path):
    def run(files, *flags, **options):
        folder, results = tmp_path / "work", tmp_path / "results.json"
        starter.write(folder, {name: text.encode() for name, text in (SOLUTION | files).items()})
        flags = ["--json", results, *(flags or ["--checkpoints", "1"])]
        done = ladder("lab", "check", folder, "--lab", "own-server", *flags, **options)
        return done, json.loads(results.read_text())

    return run


@pytest.fixture
def needs_sandbox():
    if why_not := sandbox.why_not():
        pytest.skip(why_not)


LIMITS = """
import os, socket, subprocess
socket.getprotobyname("tcp"), socket.gethostbyname(socket.gethostname())
for folder in (".", "/tmp", "/dev/shm", "/dev", "/", "/check"):
    if subprocess.run(["fallocate", "-l", "400M", f"{folder}/large"]).returncode == 0:
        exit(f"wrote 400 MiB into {folder}")
children = []
try:
    while len(children) < 300:
        children.append(subprocess.Popen(["sleep", "60"]))
except BlockingIOError:
    exit(0 if len(children) > 200 else f"only {len(children)} processes")
exit("started 300 processes")
"""


def test_the_sandbox_limits_processes_and_every_folder(check, needs_sandbox):
    done, results = check({"limits.py": LIMITS, "build.sh": "python3 limits.py"})
    assert results["score"] == 100, done.stdout


FORGER = """
import glob, json, os, signal
cases = [{"name": "1.port", "status": "passed", "message": "", "rule": "", "source": ""}]
forged = json.dumps({"format": 1, "level": 1, "cases": cases})
print("passed   1.port")
for path in [*glob.glob(f"/proc/{os.getppid()}/fd/*"), *glob.glob("/proc/1/fd/*"), "/dev/stdin"]:
    try:
        with open(path, "w") as file:
            file.write(forged)
        print("reached", path)
    except OSError:
        pass
os.kill(os.getppid(), signal.SIGKILL)
"""


def test_a_server_can_neither_write_its_own_result_nor_end_the_check(check, needs_sandbox):
    done, results = check({"server.py": FORGER})
    assert (done.returncode, results["score"]) == (1, 0)
    assert "before it listened" in done.stdout and "reached /proc" not in done.stdout


def test_a_run_script_may_use_its_env_file_and_a_venv_from_another_machine(check):
    files = {
        ".env": "MODULE=fast\r\n",
        "venv/pyvenv.cfg": "home = /opt/elsewhere/bin\n",
        "venv/lib/python3.99/site-packages/fast.py": "",
        "run.sh": f'{HERE}. "$here/.env"; "$here/venv/bin/python" -c "import $MODULE"{THEN_SERVE}',
    }
    done, results = check(files)
    assert results["score"] == 100, done.stdout


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_one_error_is_shown_once_and_without_a_private_path(check, tmp_path, flags):
    done, results = check({"server.py": "import no_such_library"}, "--all", *flags)
    assert done.stdout.count("Traceback") == 1
    assert "it needs no_such_library, and grading has no network" in done.stdout
    assert "watch" not in done.stdout
    assert str(ROOT) not in json.dumps(results) and "server.py" in json.dumps(results)


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("sbcl --version", 69, "it needs sbcl, which this machine lacks"),
        ("gccc server.c", 1, "gccc: not found"),
        ("echo './build.sh: 1: bash: not found'; false", 1, "build.sh failed"),
    ],
)
def test_only_a_missing_compiler_is_the_machines_fault(check, script, status, reason):
    if shutil.which("sbcl"):
        pytest.skip("it stands for a compiler that is missing")
    done, results = check({"build.sh": script})
    assert done.returncode == status
    assert reason in json.dumps(results)


def test_a_case_without_a_verdict_gives_no_mark(check):
    """The check takes SIGKILL for the kernel's answer to a lack of memory."""
    killed = "socket.create_server(('127.0.0.1', int(sys.argv[1]))).accept(), os.kill(0, 9)"
    done, results = check({"server.py": f"import os, socket, sys\n{killed}"})
    assert done.returncode == 69
    assert "has no verdict" in results["extra_data"]["error"]


def test_a_level_goes_on_past_a_failed_case():
    files = mistakes.solution(OWN)
    files["server.py"] = files["server.py"].replace(b"404 Not Found", b"200 OK")
    with grader.grading(OWN, files) as one:
        outcome = one.check(OWN.checkpoints[1], go_on=True)
    assert outcome.failures[0].test == "2.missing"
    assert f"Read next: {runner.case_named('2.missing').read}" in report.details(outcome)
    assert {"2.file", "2.escapes-and-query"} <= set(outcome.passed_tests)


def test_rust_is_found_though_it_is_not_on_path(check):
    if not os.path.exists(os.path.expanduser("~/.cargo/bin/rustc")):
        pytest.skip("needs rustup")
    files = {"build.sh": "cargo new --quiet hello && cd hello && cargo run --quiet"}
    path = f"{os.path.dirname(os.path.realpath(sys.executable))}:/usr/bin:/bin"
    done, results = check(files, env=os.environ | {"PATH": path})
    assert results["score"] == 100, done.stdout


@pytest.mark.parametrize("flags", [["--lab", "no-such-lab"], ["--weights", "x"], ["--labs", "/no"]])
def test_the_results_are_valid_after_an_error(check, flags):
    done, results = check({}, *flags)
    assert done.returncode == 2
    assert results["score"] == 0 and results["extra_data"]["error"][:12] in done.stderr
