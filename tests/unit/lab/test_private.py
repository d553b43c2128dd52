"""--labs DIR, with the example that docs/labs/teaching.md gives."""

import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from tools.lab import catalog, private, project, starter
from tools.setup.paths import ROOT

pytestmark = pytest.mark.skipif(
    not (shutil.which("doxygen") and shutil.which("patch")), reason="labs need doxygen and patch"
)
slow = pytest.mark.slow("grader")
EXAMPLE = ROOT / "tests" / "private-labs"


def test_private_labs_and_hunts_are_listed_only_with_the_flag(ladder):
    listed, public = ladder("lab", "list", "--labs", EXAMPLE).stdout, ladder("lab", "list").stdout
    assert set(listed.split()) - set(public.split()) >= {"ranges", "short-range"}


def test_an_export_has_no_trace_of_the_hidden_tests(ladder, tmp_path):
    ladder("lab", "export", "parser", "--labs", EXAMPLE, cwd=tmp_path).check_returncode()
    with tarfile.open(tmp_path / "parser.tar.gz") as archive:
        everything = b"".join(archive.extractfile(each).read() for each in archive)
    assert b"TEST(Ranges" in everything and b"HiddenRanges" not in everything


def test_a_hidden_file_stays_out_of_a_folder_wherever_it_lies(tmp_path, monkeypatch):
    monkeypatch.setattr(private, "BUILD", tmp_path / "build")
    hidden = ["tools/levels/hidden_cases.py", "tools/lab/hidden_notes.py"]
    starter.write(mine := tmp_path / "my labs", dict.fromkeys(hidden, b""))
    top = private.copy_with(mine)
    monkeypatch.setattr(project, "ROOT", top)
    lab = catalog.find("own-server")
    files = project.exported(replace(lab, source=top / lab.source.relative_to(ROOT)))
    assert "grader/tools/levels/runner.py" in files
    assert not [name for name in files if "hidden_" in name]


def test_the_copy_follows_the_teachers_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(private, "BUILD", tmp_path / "build")
    starter.write(mine := tmp_path / "my labs", {"tests/a.cpp": b"a\r\n", "tests/b.cpp": b"b"})
    top = private.copy_with(mine)
    (mine / "tests/b.cpp").unlink()
    assert private.copy_with(mine) == top
    assert [path.read_bytes() for path in top.glob("tests/?.cpp")] == [b"a\n"]


def test_a_folder_with_nothing_in_its_place_is_refused(ladder, tmp_path):
    (tmp_path / "mine.ini").touch()
    assert "tools/lab/labs" in ladder("lab", "list", "--labs", tmp_path).stderr


@slow
def test_the_example_is_sound_and_its_hidden_test_costs_marks(ladder, folder_of, tmp_path):
    done = ladder("lab", "verify", "short-range", "ranges", "--times", "1", "--labs", EXAMPLE)
    assert done.returncode == 0, done.stdout
    folder = folder_of("parser", solved=len(catalog.find("parser").checkpoints))
    path = folder / "common/http/range.cpp"
    right = "{Status::partial_content, *first,"
    wrong = "{Status::partial_content, *first == 5'000'000'000 ? 0 : *first,"
    path.write_text(path.read_text().replace(right, wrong))
    for flags, score in (([], 16), (["--labs", EXAMPLE], 0)):
        results = tmp_path / "results.json"
        ladder("lab", "check", folder, "--checkpoint", "6", "--json", results, *flags)
        assert json.loads(results.read_text())["score"] == score
