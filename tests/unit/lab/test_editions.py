"""Folders that earlier versions made, and today's launcher checks."""

import json
import os
import shutil
import subprocess

import pytest

from tools.lab import editions, report, submission
from tools.lab.cases import Failure
from tools.lab.grader import Outcome
from tools.setup.errors import UnavailableError, UsageError
from tools.setup.paths import ROOT

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("doxygen", "patch", "git"))), reason="needs doxygen, patch and git"
)
grades = pytest.mark.skipif(
    "LADDER_TEST_GRADER" not in os.environ, reason="the grader's tests run in .ci/run labs"
)
slow = pytest.mark.skipif(os.environ.get("LADDER_TEST_GRADER") != "full", reason="needs --full")

FIRST = editions.EARLIER[1]
SAMPLE = "parser"
THE_REST = """framing threads pool epoll libaio io-uring tuned broadcast bottomless control-z
dozing-writer holes hot-when-full late-crash missing-error never-idle slow-leak slow-typist
sudden-death unlucky-sizes works-on-x86 wrong-number"""


@pytest.fixture
def old_folder(tmp_path):
    """Makes a folder with an earlier edition's own launcher."""
    try:
        releases = {n: editions.checkout(each.commit) for n, each in editions.EARLIER.items()}
    except UnavailableError as error:
        pytest.skip(str(error))

    def make(name, solved=False, edition=1):
        release = releases[edition]
        folder = tmp_path / f"old {name}"
        environment = {**os.environ, "LADDER_BUILD": str(release / "build")}
        command = [release / "ladder", "lab", "start", name, folder]
        subprocess.run(command, env=environment, check=True)
        for file in json.loads((folder / "lab.json").read_text())["yours"] if solved else ():
            # With a comment, or the grader would use its own object and compile nothing.
            if (solution := (release / file).read_text()) != (folder / file).read_text():
                (folder / file).write_text(solution + "// Solved.\n")
        return folder

    return make


def score(ladder, folder, *flags):
    results = folder.parent / "marks" / f"{folder.name}.json"
    done = ladder("lab", "check", folder, "--slow", "--json", results, *flags)
    assert done.returncode in (0, 1), done.stderr
    marks = json.loads(results.read_text())["score"]
    assert (done.returncode == 0) == (marks == 100)
    return marks, done.stdout


@grades
@pytest.mark.parametrize(
    "name", [SAMPLE, *(pytest.param(name, marks=slow) for name in THE_REST.split())]
)
def test_a_solved_folder_of_the_first_edition_gets_full_marks(ladder, old_folder, name):
    marks, output = score(ladder, old_folder(name, solved=True))
    assert marks == 100, output


@slow
def test_a_solved_folder_of_the_second_edition_gets_full_marks(ladder, old_folder):
    marks, output = score(ladder, old_folder("tuned", solved=True, edition=2))
    assert marks == 100, output


@grades
def test_an_unsolved_one_gets_none(ladder, old_folder):
    marks, output = score(ladder, old_folder(SAMPLE), "--lab", SAMPLE)
    assert marks == 0
    assert "is not written yet" in output


@slow
@pytest.mark.parametrize("name", ["broadcast", "epoll"])
def test_the_stand_in_for_a_system_without_xenium_gives_full_marks_too(old_folder, name):
    top = editions.checkout(FIRST.commit_without_package)
    command = [top / "ladder", "lab", "check", old_folder(name, solved=True), "--slow"]
    subprocess.run(command, env={**os.environ, "LADDER_BUILD": str(top / "build")}, check=True)


@pytest.mark.parametrize(
    ("missing", "commit"), [([], FIRST.commit), ([FIRST.package], FIRST.commit_without_package)]
)
def test_the_stand_in_grades_only_without_the_package(old_folder, monkeypatch, missing, commit):
    started = []
    monkeypatch.setattr(editions.packages, "ensure", lambda *_, **__: missing)
    monkeypatch.setattr(os, "execvpe", lambda _, command, __: started.append(command[1]))
    editions.hand_over(1, [])
    assert started == [str(editions.checkout(commit) / "ladder")]


@grades
def test_old_and_new_folders_go_each_to_its_own_grader(ladder, old_folder, folder_of):
    """Each lacks a file, so that neither grader has anything to build."""
    old, new = old_folder("holes"), folder_of("holes")
    for folder in (old, new):
        (folder / "stages/03-epoll/epoll.cpp").unlink()

    def graded_by(folder, *flags):
        assert "epoll.cpp is missing" in score(ladder, folder, "--lab", "holes", *flags)[1]
        results = json.loads((folder.parent / "marks" / f"{folder.name}.json").read_text())
        return results["extra_data"].get("edition", editions.UNMARKED)

    assert (graded_by(old), graded_by(new)) == (1, editions.CURRENT)
    assert graded_by(old, "--edition", str(editions.CURRENT)) == editions.CURRENT
    (old / "lab.json").unlink()
    assert graded_by(old, "--edition", "1") == 1


@pytest.mark.parametrize(("is_clone", "remedy"), [(False, "git clone"), (True, "--unshallow")])
def test_without_the_commit_it_says_what_to_do_and_gives_no_marks(tmp_path, is_clone, remedy):
    copy, folder, results = tmp_path / "copy", tmp_path / "old", tmp_path / "results.json"
    shutil.copytree(ROOT / "tools", copy / "tools")
    shutil.copy(ROOT / "ladder", copy)
    if is_clone:
        subprocess.run(["git", "init", "--quiet", copy], check=True)
    folder.mkdir()
    (folder / "lab.json").write_text('{"format": 1, "lab": "epoll", "sha256": {}}')
    results.write_text("an earlier student's marks")
    done = subprocess.run(
        [copy / "ladder", "lab", "check", folder, "--json", results],
        env={**os.environ, "LADDER_BUILD": str(copy / "build")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, results.read_text()) == (69, "")
    assert "4e24132" in done.stderr
    assert remedy in done.stderr


def test_a_later_or_damaged_edition_is_refused(folder_of):
    folder = folder_of("holes")
    manifest = json.loads((folder / "lab.json").read_text())
    assert submission.edition_of(folder) == editions.CURRENT
    for edition, message in [(99, "edition 99"), (0, "damaged"), ("1", "damaged")]:
        (folder / "lab.json").write_text(json.dumps(manifest | {"edition": edition}))
        with pytest.raises(UsageError, match=message):
            submission.edition_of(folder)
            submission.read(folder)


def test_a_failure_without_a_manifest_names_the_edition_that_was_assumed(folder_of):
    folder = folder_of("holes")

    def notes():
        work = submission.read(folder, "holes")
        failed = Outcome(work.lab.checkpoints[0], failures=(Failure("The build", "", ""),))
        return " ".join(report.notes(work, [failed], work.lab.checkpoints))

    assert "--edition" not in notes()
    (folder / "lab.json").unlink()
    assert "--edition" in notes()
