"""./ladder lab grade. Most of it uses level 1 of own-server, which needs no compiler."""

import csv
import json
import shutil
import signal
import socket
import subprocess

import pytest

from tools.lab import catalog, mistakes, sandbox, starter
from tools.setup.paths import ROOT

grades = pytest.mark.slow("grader")
OWN = catalog.find("own-server")


@pytest.fixture
def hand_in(tmp_path):
    def add(name, changes=None):
        starter.write(tmp_path / "class" / name, mistakes.solution(OWN) | (changes or {}))
        return tmp_path / "class" / name

    return add


def command(tmp_path, *flags):
    places = [tmp_path / "class", "--out", tmp_path / "marks"]
    flags += ("--no-sandbox",) if sandbox.why_not() else ()
    return ["lab", "grade", *places, "--lab", "own-server", "--checkpoints", "1", *flags]


def table(tmp_path):
    with (tmp_path / "marks" / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


@pytest.fixture
def grade(ladder, tmp_path):
    def run(*flags):
        done = ladder(*command(tmp_path, *flags))
        assert done.returncode in (0, 1), done.stderr
        return done, table(tmp_path)

    return run


@grades
def test_everyone_gets_a_row_and_names_stay_text(grade, hand_in, tmp_path):
    folder = hand_in("Петренко Іван_12_file")
    shutil.make_archive(tmp_path / "class" / "=1+1", "zip", folder.parent, folder.name)
    hand_in("007", {"server.py": b"oops\x1b"})
    other = {"format": 1, "lab": "epoll", "sha256": {}}
    hand_in("Ann Lee", {"lab.json": json.dumps(other).encode()})
    hand_in("old", {"lab.json": json.dumps(other | {"lab": OWN.name}).encode()})
    (tmp_path / "class" / "essay.pdf").write_text("%PDF")
    listed = ["Name;Group", "Іван Петренко;1", "Ann Lee;1", "Bo;2"]
    (tmp_path / "list.csv").write_text("\n".join(listed), "utf-16")

    done, rows = grade("--roster", tmp_path / "list.csv")
    assert {name: row["total"] for name, row in rows.items()} == {
        **{"Петренко Іван_12_file": "100", "'=1+1.zip": "100", "old": "100"},
        **dict.fromkeys(["'007", "Ann Lee", "essay.pdf"], "0"),
        "Bo": "",  # One of the submissions that name no student may be Bo's.
    }
    assert list(rows["Bo"])[:5] == ["submission", "lab", "total", "1. Listen and reply", "reason"]
    assert rows["Петренко Іван_12_file"]["student"] == "Іван Петренко"
    assert "nothing was handed in" in rows["Bo"]["reason"]
    assert "the lab epoll" in rows["Ann Lee"]["reason"]
    assert "before it listened" in (tmp_path / "marks/feedback/007.txt").read_text()
    assert done.returncode == 1 and "\033" not in done.stdout


@grades
def test_each_checkpoint_earns_its_weight_also_after_a_failure(grade, hand_in):
    no_files = mistakes.solution(OWN)["server.py"].replace(b"404 Not Found", b"200 OK")
    hand_in("a", {"server.py": no_files})
    _, rows = grade("--checkpoints", "2-3", "--weights", "7,30")
    assert (rows["a"]["2. Files and 404"], rows["a"]["total"]) == ("0", "30")
    done, rows = grade("--checkpoints", "2-3", "--weights", "1,2")
    assert rows["a"]["total"] == "2" and "[1/" not in done.stdout


@grades
def test_an_interrupted_run_goes_on_and_keeps_no_stale_mark(grade, hand_in, ladder, tmp_path):
    hand_in("a")
    stuck = hand_in("b", {"build.sh": b"sleep 250"})
    words = [ROOT / "ladder", *command(tmp_path, "--jobs", "1")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline().startswith("[1/2")
        run.send_signal(signal.SIGTERM)
    assert [row["total"] for row in table(tmp_path).values()] == ["100", ""]

    (stuck / "build.sh").unlink()
    done, rows = grade()
    assert [row["total"] for row in rows.values()] == ["100", "100"] and "[1/1" in done.stdout

    shutil.rmtree(stuck)
    (tmp_path / "class/a/server.py").write_text("")
    assert [row["total"] for row in grade()[1].values()] == ["0"]
    assert [path.name for path in (tmp_path / "marks/feedback").iterdir()] == ["a.txt"]
    assert "has the marks of own-server" in ladder(*command(tmp_path, "--lab", "epoll")).stderr


@grades
def test_the_sandbox_hides_the_teachers_files_and_network(grade, hand_in, tmp_path, monkeypatch):
    (secret := tmp_path / "exam.txt").write_text("the answers")
    monkeypatch.setenv("TEACHERS_TOKEN", "the answers")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        call = (
            f"import socket; socket.create_connection({listener.getsockname()}); print('through')"
        )
        tries = f'cat "{secret}"; echo "$TEACHERS_TOKEN"; rm "{secret}"; python3 -c "{call}"; false'
        hand_in("a", {"build.sh": tries.encode()})
        done, _ = grade()
    feedback = (tmp_path / "marks/feedback/a.txt").read_text()
    is_boxed = not sandbox.why_not()
    assert ("Sandbox: bubblewrap" if is_boxed else "NO SANDBOX") in done.stdout
    got_out = ["the answers" in feedback, "| through" in feedback, not secret.exists()]
    assert got_out == [not is_boxed] * 3


@grades
def test_cpp_with_files_of_its_own_passes_and_cannot_include_ours(grade, tmp_path):
    lab = catalog.find("epoll")
    solved = starter.starter(lab, solved=1)["stages/03-epoll/epoll.cpp"]
    uses = b'#include "my util.hpp"\n' + solved.replace(b"::epoll_ctl(", b"my_ctl(")
    header = b"#include <sys/epoll.h>\nint my_ctl(int a, int b, int c, epoll_event* d);\n"
    source = (
        header + b"int my_ctl(int a, int b, int c, epoll_event* d) { return epoll_ctl(a,b,c,d); }"
    )
    files = {"epoll.cpp": uses, "my util.hpp": header, "util.cpp": source, "scrap.cpp": b"oops"}
    starter.write(tmp_path / "class/a/src", files)
    thief = f'#include "{ROOT}/stages/03-epoll/epoll.cpp"\n'.encode()
    starter.write(tmp_path / "class/b", {"epoll.cpp": thief})
    _, rows = grade("--lab", "epoll")
    assert rows["a"]["total"] == "100", rows["a"]
    if not sandbox.why_not():
        assert "No such file" in (tmp_path / "marks/feedback/b.txt").read_text()


def test_a_folder_with_other_files_is_not_written_to(ladder, hand_in, tmp_path):
    hand_in("a")
    starter.write(tmp_path / "marks", {"marks.csv": b"mine"})
    assert ladder(*command(tmp_path)).returncode == 2
    assert [path.read_text() for path in (tmp_path / "marks").iterdir()] == ["mine"]
