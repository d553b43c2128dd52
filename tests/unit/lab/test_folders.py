"""What a student is given. Nothing here compiles."""

import json
import posixpath
import re
import shutil
import tarfile
from functools import cache

import pytest

from tools.lab import catalog, handin, marks, mistakes, project, report, starter, submission
from tools.setup.errors import UsageError
from tools.setup.paths import DOCS, ROOT

pytestmark = pytest.mark.skipif(
    not (shutil.which("doxygen") and shutil.which("patch")), reason="labs need doxygen and patch"
)

LABS = [lab for lab in catalog.all_labs() if not lab.bug]
HUNTS = [lab for lab in catalog.all_labs() if lab.bug]


def each(labs):
    return pytest.mark.parametrize("lab", labs, ids=lambda lab: lab.name)


def code_of(text):
    return "".join(re.sub("//.*", "", text).split())


@each(LABS)
def test_an_export_has_every_task_and_no_solution(lab):
    files = {name: content.decode() for name, content in project.exported(lab).items()}
    everything = code_of("\n".join(files.values()))
    for task in (task for point in lab.checkpoints for task in point.tasks):
        for copy in (task.file, f"grader/{task.file}"):
            assert f'not_written("{task.name}");' in files[copy]
        body = code_of((ROOT / task.file).read_text()[starter.body_of(task)])
        assert body not in everything, task.symbol
    stages = {name.split("stages/")[1][:2] for name in files if re.search(r"stages/\d", name)}
    assert stages == ({lab.stage.name[:2]} if lab.stage else set())


@each(LABS + HUNTS)
def test_a_folder_has_all_that_it_includes(lab):
    files = project.student_folder(lab)
    for name, content in files.items():
        for header in re.findall(r'^#include "(.*)"', content.decode(), re.MULTILINE):
            assert {f"common/{header}", f"{posixpath.dirname(name)}/{header}"} & files.keys(), name


@cache
def solutions_of(lab):
    """Each function that is long enough not to be in other code by chance."""
    tasks = (task for point in lab.checkpoints for task in point.tasks)
    bodies = {t.symbol: code_of((ROOT / t.file).read_text()[starter.body_of(t)]) for t in tasks}
    return {symbol: body for symbol, body in bodies.items() if len(body) > 40}


@each(LABS + HUNTS)
def test_no_folder_gives_away_a_later_lab(lab):
    everything = code_of(b"\n".join(project.exported(lab).values()).decode())
    for later in catalog.labs_after(lab):
        assert not [name for name, body in solutions_of(later).items() if body in everything]


def test_the_term_hands_out_nothing_before_the_labs_that_it_solves():
    weeks = {}
    for week, row in re.findall(r"(?m)^\| (\d+) \|(.*)", (DOCS / "labs/teaching.md").read_text()):
        for name in re.findall(r"[`[]([a-z0-9-]+)[]`]", row):
            weeks.setdefault(name, int(week))
    for lab in LABS + HUNTS:
        for solved in set(LABS) - {lab, *catalog.labs_after(lab)}:
            assert weeks[solved.name] < weeks[lab.name], (solved.name, lab.name)


@each(LABS)
def test_its_wrong_solutions_still_fit_the_source(lab):
    wrong = mistakes.of(lab)
    assert len(wrong) >= 3
    assert all(mistake.files != mistakes.solution(lab) for mistake in wrong)


@each(LABS)
def test_the_handout_follows_the_checkpoints(lab):
    handout = (DOCS / "labs" / f"{lab.name}.md").read_text()
    sections = dict(re.findall(r"^## (\d.*)\n((?:(?!## ).*\n)*)", handout, re.MULTILINE))
    assert list(sections) == [report.heading(point) for point in lab.checkpoints]
    assert 3 <= len(sections) <= (9 if lab.is_own else 6)
    assert f"{{{{ handin {lab.name} }}}}" in handout
    for point in lab.checkpoints:
        for task in point.tasks:
            assert f"{task.name.split('::')[-1]}`" in sections[report.heading(point)]
    assert sum(marks.scheme(lab).weights.values()) == 100
    assert not re.search(r"^\?\?\?|\{\{", project.student_folder(lab)["README.md"].decode(), re.M)


@each(HUNTS)
def test_a_bug_still_applies_and_its_export_keeps_the_secret(lab):
    assert starter.starter(lab) != starter.as_checked_out(lab)
    assert lab.bug.fails_with
    files = project.exported(lab)
    assert b"rig.conclude" in files["symptom.py"]
    for name in lab.files:
        assert files[f"grader/{name}"] == files[name]
    everything = " ".join(b" ".join(files.values()).decode().split())
    assert lab.bug.cause not in everything
    assert "@@ -" not in files[f"grader/tests/bugs/{lab.name}.patch"].decode()
    row = f"| `{lab.name}` | {lab.stage.name[:2]} | {lab.title} |"
    assert row in (DOCS / "labs" / "bug-hunts.md").read_text()


def test_start_and_export_never_overwrite(ladder, tmp_path):
    (tmp_path / "work").write_text("mine")
    for command in (["start", "holes", "."], ["start", "holes", "work"]):
        assert ladder("lab", *command, cwd=tmp_path).returncode == 2
    assert ladder("lab", "export", "holes", "--out", "work", cwd=tmp_path).returncode == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("work", "mine")]


def test_an_archive_unpacks_into_one_folder_with_its_own_grader(ladder, tmp_path):
    assert ladder("lab", "export", "Late_Crash", cwd=tmp_path).returncode == 0
    with tarfile.open(tmp_path / "late-crash.tar.gz") as archive:
        assert {name.split("/")[0] for name in archive.getnames()} == {"late-crash"}
        assert archive.getmember("late-crash/check").mode == 0o755


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(UsageError, match="try io-uring"):
        catalog.find("iouring")


def test_line_ends_are_no_change_and_other_files_are_not_taken(folder_of):
    folder = folder_of("holes")
    clean = submission.read(folder)
    for path in folder.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert submission.read(folder) == clean
    assert clean.untouched

    (folder / "common/net/socket.cpp").write_text("// mine")
    changed = submission.read(folder)
    assert changed.files == clean.files
    assert changed.ignored == ("common/net/socket.cpp",)


def test_a_missing_huge_or_borrowed_file_is_a_problem(folder_of):
    folder = folder_of("holes")
    name = "stages/03-epoll/connection.cpp"
    (folder / name).write_bytes(b" " * (handin.MAX_FILE_BYTES + 1))
    assert "larger than" in submission.read(folder).problem
    (folder / name).unlink()
    assert "missing" in submission.read(folder).problem
    (folder / name).symlink_to(ROOT / name)
    assert "leads out" in submission.read(folder).problem


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (json.dumps({"format": 3}), "has format 3"),
        (json.dumps({"format": 2, "commit": "x; rm y", "lab": "holes", "sha256": {}}), "damaged"),
        ("[]", "damaged"),
        ("{", "damaged"),
    ],
)
def test_a_bad_manifest_is_refused_unless_the_teacher_names_the_lab(folder_of, manifest, message):
    folder = folder_of("holes")
    (folder / "lab.json").write_text(manifest)
    with pytest.raises(UsageError, match=message):
        submission.read(folder)
    assert submission.read(folder, "epoll").lab.name == "epoll"
