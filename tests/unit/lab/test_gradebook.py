"""./ladder lab grade, from a site's download to its gradebook. Only the levels are left out: a
submission's run.sh lists the checkpoints that it passes."""

import argparse
import csv
import io
import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest

from tools.lab import catalog, grade, grader, marks, sandbox, starter, submission
from tools.lab.cases import Failure
from tools.setup import environment
from tools.setup.errors import UnavailableError, UsageError

OWN = catalog.find("own-server")
TWO = ("--checkpoints", "1-2")


class Class:
    def __init__(self, top):
        self.folder, self.out, self.top = top / "lab-submissions", top / "marks", top
        self.graded = []  # The run.sh of each submission that the last run graded.

    def hand_in(self, name, passes="1 2", day=None):
        """As a zip archive, a folder or one file, by the end of its name."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("run.sh", passes)
        else:
            (path := path if path.suffix else path / "run.sh").parent.mkdir(exist_ok=True)
            path.write_text(passes)
        if day:
            os.utime(path, (day * 86_400,) * 2)

    def grade(self, *flags, roster=None, name="list.csv"):
        if roster is not None:
            (self.top / name).write_bytes(roster if isinstance(roster, bytes) else roster.encode())
            flags += ("--roster", self.top / name)
        grade.add_arguments(parser := argparse.ArgumentParser())
        words = (self.folder, "--lab", OWN.name, "--out", self.out, *flags)
        self.graded.clear()
        return grade.run(parser.parse_args(list(map(str, words))))

    def table(self, name="marks.csv"):
        with (self.out / name).open(encoding="utf-8-sig", newline="") as file:
            return {row["submission"]: row for row in csv.DictReader(file)}

    def totals(self):
        return {name: row["total"] for name, row in self.table().items()}

    @property
    def gradebook(self):
        return (self.out / "gradebook.csv").read_bytes()


@pytest.fixture
def course(tmp_path, monkeypatch):
    made = Class(tmp_path)

    def check(self, checkpoint, go_on=False):
        script = self._files.get("run.sh", b"").decode()
        made.graded += [script] if checkpoint.number == 1 else []
        if "cargo" in script and "HAS_CARGO" not in os.environ:
            raise UnavailableError("cargo is not installed")
        if {str(checkpoint.number), checkpoint.title} & set(script.split()):
            return grader.Outcome(checkpoint, ("a case",))
        return grader.Outcome(checkpoint, failures=(Failure("a case", "it is wrong", ""),))

    monkeypatch.setattr(grader.Grader, "check", check)
    monkeypatch.setattr(grader, "prepare", lambda *_: None)
    monkeypatch.setattr(sandbox, "why_not", lambda: "")
    monkeypatch.setattr(environment, "enter", lambda *_: None)
    return made


def test_canvas(course):
    book = (
        "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (8),Lab 1: own server (9),Final Score\n"
        ",,,,,,Manual Posting,\n"
        "    Points Possible,,,,,5.00,15.00,(read only)\n"
        '"Holm, Ida",301,0071,ih,A,4.00,{},80.00\n'
        '"Holm, Ida",302,0072,ih2,A,3.00,{},60.00\n'
        '"Peña, Raúl",303,0073,rp,B,,{},\n'
        '"Rao, Sid",304,0074,sr,B,,EX,\n'
        "=Eve,305,0075,e,B,,{},\n"
    )
    course.hand_in("holmida_301_999_lab.zip", "")
    course.hand_in("holmida_301_1000_lab-1.zip", "1")
    course.hand_in("holmida_301_1001_report.pdf")
    course.hand_in("holmida_LATE_302_303_lab.zip")
    course.hand_in("peñaraúl_303_20_run-2.sh", "2")
    course.hand_in("peñaraúl_303_21_server.py", "")
    assert course.grade(*TWO, roster=book.format(*[""] * 4)) == 0
    assert course.gradebook.decode() == book.format("7.5", "15", "7.5", "0")
    assert sorted(course.graded) == ["1", "1 2", "2"]
    earlier = course.table()["holmida_301_999_lab.zip"]
    assert (earlier["total"], earlier["student"]) == ("", "Holm, Ida (301)")
    assert "holmida_301_1000_lab-1.zip" in earlier["reason"]


@pytest.mark.parametrize(
    ("book", "half"),
    [
        (
            '\ufeffIdentifier,"Full name",Status,Grade,"Maximum grade"\n'
            'Participant 71,"Ida Holm",,{},25.00\nParticipant 72,"Ida Holm",,{},25.00\n',
            "12.5",
        ),
        (
            "Azonosító,Teljes név,Pont,Maximális pont\n"
            'Résztvevő71,Ida Holm,{},"25,00"\nRésztvevő72,Ida Holm,{},"25,00"\n',
            '"12,5"',
        ),
    ],
)
def test_moodle(course, book, half):
    course.hand_in("Ida Holm_71_assignsubmission_file/lab.zip", "1")
    course.hand_in("Ida Holm_71_assignsubmission_onlinetext/onlinetext.html")
    course.hand_in("Ida Holm_72_assignsubmission_file_run.sh")
    assert course.grade(*TWO, roster=book.format("", "")) == 0
    written, expected = course.gradebook.decode(), book.format(half, "25")
    assert list(csv.reader(io.StringIO(written))) == list(csv.reader(io.StringIO(expected)))


def test_blackboard(course):
    book = (
        '"Last Name"\t"First Name"\t"Username"\t"Total [Total Pts: up to 90 Score] |5"\t'
        '"Lab_1 [Total Pts: 40 Score] |6"\t"Lab 2 [Total Pts: 50 Score] |7"\r\n'
        '"Holm"\t"Ida"\t"i_holm"\t""\t"{}"\t""\r\n"Holm"\t"Bo"\t"holm"\t""\t"{}"\t""\r\n'
    )
    for time, passes in (("2026-03-01-23-59-00", "1 2"), ("2026-03-02-08-00-00", "2")):
        course.hand_in(f"Lab_1_i_holm_attempt_{time}.txt", "Name: Ida Holm (i_holm)\n")
        course.hand_in(f"Lab_1_i_holm_attempt_{time}_my_lab.zip", passes)
    given = book.format("Needs Grading", "").encode("utf-16")
    assert course.grade(*TWO, roster=given, name="gc.xls") == 0
    assert (course.out / "gradebook.xls").read_bytes() == book.format(20, 0).encode("utf-16")
    assert list(course.totals().values()) == ["", "20", "0"]


def test_github_classroom(course):
    book = '"identifier","github_username","github_id","name"{}\n'
    book += '"s01","Ida-H","9001",""{}\n"s02","h","9002","Sid Rao"{}\n"s03","","",""{}\n'
    course.hand_in("lab-ida-h")
    course.hand_in("lab-bo-h")
    assert course.grade(*TWO, roster=book.format(*[""] * 4)) == 1
    assert course.gradebook.decode() == book.format(',"own-server"', ',"100"', ',""', ',""')
    assert list(course.table("matches.csv")) == ["lab-bo-h"]


def test_a_workbook_comes_back_with_its_formulas(course):
    workbook = openpyxl.Workbook()
    for row in (["Networks"], ["Name", "ID", "Lab 1", "Sum"], ["Ida Holm", "007", 3, "=C3+1"]):
        workbook.active.append(row)
    workbook.save(content := io.BytesIO())
    course.hand_in("Ida Holm", "1")
    flags = (*TWO, "--weights", "2.25,1", "--column", "lab 1")
    assert course.grade(*flags, roster=content.getvalue(), name="list.xlsx") == 0
    rows = list(openpyxl.load_workbook(course.out / "gradebook.xlsx").active.values)
    assert rows[2:] == [("Ida Holm", "007", 2.25, "=C3+1")]


def test_marks_of_other_work_are_not_overwritten(course):
    course.hand_in("Ida Holm")
    book = "Student,ID,Own server quiz (8){}\nPoints Possible,,5.00{}\nIda Holm,301,4.00{}\n"
    course.grade(*TWO, roster=book.format("", "", ""))
    assert course.gradebook.decode() == book.format(",own-server", ",100", ",100")
    with pytest.raises(UsageError, match="cannot go into"):
        course.grade("--column", "ID", roster=book.format("", "", ""))


def test_the_teacher_settles_what_is_not_certain(course):
    book = "Name{}\nRaúl Peña{}\nIda Holm{}\nSid Rao{}\nBo Ek{}\nAl Ek{}\n"
    roster = book.format(*[""] * 6)
    course.hand_in("Raul Pena.zip")
    course.hand_in("=team.zip", "2")
    course.hand_in("Ida Holm.zip", "1", day=9)
    course.hand_in("Ida Holm final.zip", "1 2", day=9)
    assert course.grade(*TWO, roster=roster) == 1
    assert course.gradebook.decode() == book.format(",own-server", *[","] * 5)
    assert course.table("matches.csv")["Raul Pena.zip"]["could be"] == "Raúl Peña"

    answers = "submission;student\nRaul Pena.zip;{}\nIda Holm final.zip;Nobody\n"
    answers += "'=team.zip;Bo Ek\n'=team.zip;Al Ek\n"
    (course.out / "matches.csv").write_text(answers.format("Raul"), "utf-16")
    with pytest.raises(UsageError, match="'Raul' fits no student"):
        course.grade(*TWO, roster=roster)
    (course.out / "matches.csv").write_text(answers.format("peña, raúl"), "utf-16")
    for _ in range(2):
        assert course.grade(*TWO, roster=roster) == 0 and not course.graded
        filled = book.format(",own-server", ",100", ",50", ",0", ",50", ",50")
        assert course.gradebook.decode() == filled


@pytest.mark.parametrize(("first", "second"), [((3, ""), (2, " v2")), ((3, " (1)"), (3, ""))])
def test_the_latest_of_plain_files_counts(course, first, second):
    for (day, end), passes in ((first, "1"), (second, "1 2")):
        course.hand_in(f"Ida Holm{end}.zip", passes, day)
    assert course.grade(*TWO, roster="Name\nIda Holm\n") == 0
    assert course.gradebook == b"Name,own-server\nIda Holm,50\n"


def test_could_not_tell_is_no_mark_and_is_tried_again(course, monkeypatch):
    course.hand_in("Ida Holm", "cargo 1 2")
    course.hand_in("Sid Rao", "1")
    roster = "Name\nIda Holm\nSid Rao\n"
    assert course.grade(*TWO, roster=roster) == 1
    assert course.table()["Ida Holm"]["reason"] == "could not tell: cargo is not installed"
    assert course.gradebook == b"Name,own-server\nIda Holm,\nSid Rao,50\n"
    monkeypatch.setenv("HAS_CARGO", "1")
    assert course.grade(*TWO, roster=roster) == 0 and course.graded == ["cargo 1 2"]
    assert course.totals() == {"Ida Holm": "100", "Sid Rao": "50"}


def test_a_link_to_itself_does_not_stop_the_class(course):
    course.hand_in("Ida Holm")
    (course.folder / "loop").symlink_to("loop")
    assert course.grade(*TWO) == 1
    assert course.totals() == {"Ida Holm": "100", "loop": ""}


def test_regrading_keeps_the_marks_as_they_were(course):
    course.hand_in("a", "1")
    course.hand_in("b", "2")
    course.grade(*TWO)
    course.grade(*TWO, "--regrade-one", "b")
    assert course.graded == ["2"]
    course.grade(*TWO, "--regrade", "--weights", "50,7")
    assert sorted(course.graded) == ["1", "2"]
    assert course.table("earlier/2/marks.csv")["b"]["total"] == "50"
    assert ["had 50" in row["reason"] for row in course.table().values()] == [False, True]


def test_without_a_sandbox_nothing_runs_unless_the_teacher_says(course, monkeypatch):
    course.hand_in("a")
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "why_not", lambda: "bubblewrap is not installed")
        with pytest.raises(UnavailableError, match=r"(?s)bubblewrap is not.*--no-sandbox"):
            course.grade(*TWO)
        assert not course.graded and not course.out.exists()
        course.grade(*TWO, "--no-sandbox")
    assert course.table()["a"]["sandbox"] == "none"
    course.grade(*TWO)
    assert course.table()["a"]["sandbox"] == "bubblewrap"


@pytest.fixture
def released(course):
    """A marks folder that commit 1020728 wrote, for a right and a wrong server."""
    for name in ("Ida Holm", "Sid Rao"):
        course.hand_in(name, "1 2 3 4 5 6 7 8", day=1)
    shutil.copytree(folder := Path(__file__).with_name("marks-format-1"), course.out)
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_released_marks_folder_resumes_with_the_levels_that_it_had(course, released, monkeypatch):
    added = replace(OWN.checkpoints[0], number=len(OWN.checkpoints) + 1)
    grown = replace(OWN, checkpoints=(*OWN.checkpoints, added))
    monkeypatch.setattr(catalog, "find", lambda _: grown)
    assert course.grade() == 0 and len(course.graded) == 2
    assert {name: (course.out / "earlier/1" / name).read_bytes() for name in released} == released
    assert course.totals() == {"Ida Holm": "100", "Sid Rao": "100"}
    assert ["before it was" in row["reason"] for row in course.table().values()] == [False, True]
    assert course.grade() == 0 and not course.graded
    course.grade("--checkpoints", f"1-{added.number}")
    assert int(course.totals()["Ida Holm"]) < 100


def test_a_released_mark_stays_where_this_version_can_give_none(course, released, monkeypatch):
    monkeypatch.setattr(submission, "why_not_checkable", lambda _: "it needs commit 1020728")
    before = course.totals()
    for _ in range(2):
        assert course.grade("--regrade") == 0 and course.totals() == before
    course.hand_in("Sid Rao", "changed")
    assert course.grade() == 1 and course.totals() == before | {"Sid Rao": ""}


def test_a_case_earns_its_weight_when_its_checkpoint_fails(course):
    course.hand_in("a", "1 2.missing")
    course.hand_in("b", "1")
    course.grade(*TWO, "--weights", "0.1, 30, 2.missing = 0.2")
    assert course.totals() == {"a": "0.3", "b": "0.1"}
    assert list(marks.scheme(OWN, "1-2", "2.missing=5").weights.values()) == [48, 47, 5]


@pytest.mark.parametrize(
    ("checkpoints", "weights"),
    [
        *((wrong, None) for wrong in ("0", "99", "1,1", "3-1", "")),
        *(("1", wrong) for wrong in ("7,5", "-1", "", "1.234", "nan", "1,2.missing=1")),
        *(("2", wrong) for wrong in ("2.mising=1", "2.missing=101", "2.missing=1,2.missing=2")),
    ],
)
def test_a_bad_scheme_is_refused(checkpoints, weights):
    with pytest.raises(UsageError):
        marks.scheme(OWN, checkpoints, weights)


def test_flags_are_for_the_teacher_and_change_no_mark(course):
    course.hand_in("a")
    starter.write(course.folder / "a", {"server.py": b"import http.server\n"})
    assert course.grade(*TWO) == 0
    row = course.table()["a"]
    assert (row["total"], row["flags"]) == ("100", "server.py uses an HTTP library: http.server")
    assert "library" not in (course.out / "feedback/a.txt").read_text()
    assert json.loads((course.out / "grading.json").read_text())["format"] == 2
