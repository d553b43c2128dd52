"""A student's own-server folder goes through every command, with no adapter."""

import json
import re
import shutil

import pytest

from tools.setup.paths import ROOT

pytestmark = pytest.mark.slow("own-server")
SCRIPTS = {
    "server.py": ("", 'exec python3 "$(dirname "$0")/server.py" "$@"'),
    "server.c": ("mkdir build; cc -O2 -o build/s server.c", 'exec "$(dirname "$0")/build/s" "$@"'),
}


@pytest.mark.parametrize("source", SCRIPTS)
def test_all_five_commands_take_the_folder(ladder, tmp_path, source):
    folder = tmp_path / "my server"
    assert ladder("lab", "start", "own-server", folder).returncode == 0
    for name in (source, "session.h"):
        shutil.copy(ROOT / "tests" / "levels" / name, folder)
    for name, text in zip(("build.sh", "run.sh"), SCRIPTS[source], strict=True):
        (folder / name).write_text(text)

    def output(*words):
        done = ladder(*words, "--binary", folder)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "0 failed, 0 not run" in output("check", "--level", "2")
    assert "send the" in output("trace", "file")
    assert "Waits: slow" in output("watch", "--out", tmp_path / "watch")
    assert re.search(r"Total +\d", output("profile", "--out", tmp_path / "flame.svg"))
    output("bench", "--quick", "--stages", "3", "--rounds", "1", "--out", tmp_path / "bench")
    [suite] = json.loads((tmp_path / "bench" / "results.json").read_text())["suites"]
    own = [cell for cell in suite["cells"] if cell["contender"] == "binary:my server"]
    assert {cell["case"]["load"]: cell["unable"] for cell in own if not cell["runs"]} == {
        "echo": "this server has no broker"
    }
    assert len(own) == 5 and str(tmp_path) not in json.dumps(suite)
