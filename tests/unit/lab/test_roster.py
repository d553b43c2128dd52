"""Reading a class list, and telling whose a submission is. Nothing is graded here."""

import csv
import zipfile

import openpyxl
import pytest

from tools.lab import downloads, roster
from tools.lab.matching import Matcher
from tools.setup.errors import UsageError


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8", match=None):
        (path := tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return roster.read(path, match)

    return from_text


def labels(listed):
    return [student.label for student in listed.students]


@pytest.mark.parametrize(
    ("encoding", "delimiter", "before"),
    [
        ("utf-8", ",", ""),
        ("utf-8-sig", ";", "sep=;\r\n"),
        ("utf-16", "\t", ""),
        ("cp1251", ";", ""),
    ],
)
def test_a_roster_reads_as_spreadsheets_save_it(tmp_path, encoding, delimiter, before):
    rows = [["Прізвище", "Email"], ["Петренко, Іван", "i@u.example"], ["Шевченко Олена", ""]]
    with (path := tmp_path / "list.csv").open("w", encoding=encoding, newline="") as file:
        file.write(before)
        csv.writer(file, delimiter=delimiter).writerows([*rows, ["", ""]])
    found = [(student.name, student.ids) for student in roster.read(path).students]
    assert found == [("Петренко, Іван", ("i@u.example",)), ("Шевченко Олена", ())]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["François Lefèvre", "Hélène Côté"]),
        ("cp1252", ["Søren Åberg", "João Silva", "Bo Wu"]),
        ("cp1250", ["Łukasz Wójcik", "Małgorzata Dąbrowska", "Paweł Zieliński"]),
        ("cp1251", [f"Студент {number}" for number in range(80)]),
        ("cp1254", ["Ayşe Yılmaz", "Çağrı Öztürk"]),  # noqa: RUF001
        ("gbk", ["王伟", "李娜", "张敏"]),
        ("utf-8", ["मीना वर्मा", "मोना वर्मा"]),
        ("utf-8", [*(f"{'a' * 200} {number}" for number in range(1500)), "Zoë"]),
    ],
)
def test_names_keep_their_spelling(read, encoding, names):
    assert labels(read("\n".join(["Name", *names]), encoding)) == names


def test_the_teacher_is_told_of_a_guess_and_only_of_a_guess(read, capsys):
    names = ["José Muñoz", "Zoë Müller"]  # In cp1250 the same bytes are letters too.
    assert len(read("\n".join(names), "cp1252").students) == 2
    assert 'save it as "CSV UTF-8"' in capsys.readouterr().err
    assert labels(read("\n".join(names))) == names
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "Ida Holm,ida@student.example\nSid Rao,sid@u.example",
        "Sid,Rao\nIda,Holm",
        "Networks 2,,\nAutumn term,,\n\nName,ID,Group\nIda Holm,4001,A\nSid Rao,4002,A",
        "Hálózatok,\nHallgató,Azonosító\nIda Holm,4001\nSid Rao,4002",
        "Name;Degree\nHolm, Ida;MSc, year 1\nRao, Sid;MSc, year 2",
        "Holm, Ida;MSc, year 1\nRao, Sid;MSc, year 2",
        "Name\nHolm, Ida\nRao, Sid",
        "#,Surname,First name,Full name\n1,Holm,Ida,Ida Holm\n2,Rao,Sid,Sid Rao",
        "Name,Vorname\nHolm,Ida\nName,Vorname\nRao,Sid\nTotal,2\nPrinted on 3 May 2026,",
        'ID, Name\n4001, "Holm, Ida"\n4002, "Rao, Sid"\n4001.0, "Holm, Ida"',
        "ID,Student\n,    Points Possible\n301,Ida Holm\n302,Sid Rao",
    ],
)
def test_every_student_is_found_and_nothing_else(read, text):
    names = sorted(sorted(roster.words(student.name)) for student in read(text).students)
    assert names == [["holm", "ida"], ["rao", "sid"]]


def test_a_first_column_of_logins_counts_whatever_its_title(read):
    assert read("Handle,Name\nida-h,Ida Holm\nsr,Sid Rao").students[0].ids == ("ida-h",)


def test_an_open_quotation_mark_does_not_hide_the_rest_of_the_class(read):
    with pytest.raises(UsageError, match="row 2 is not closed"):
        read('Name,ID\n"Holm, Ida,4001\nSid Rao,4002\n')


def test_blackboard_names_without_their_receipts(tmp_path):
    names = [f"Lab_1_{user}_attempt_2026-03-01-10-00-00_a.zip" for user in ("holm", "i_holm")]
    found = downloads.uploads([tmp_path / name for name in names])
    assert [upload.account for upload in found] == ["holm", "i_holm"]


def test_match_names_columns_that_are_not_found(read):
    text = "Tutor,Pupil,Seat\nAnn Ek,Ida Holm,7\nBo Ek,Sid Rao,8"
    found = [(one.name, one.ids) for one in read(text, match="pupil, SEAT").students]
    assert found == [("Ida Holm", ("7",)), ("Sid Rao", ("8",))]
    with pytest.raises(UsageError, match="no column 'Desk'; it has Tutor, Pupil, Seat"):
        read(text, match="Pupil,Desk")


def test_a_workbook_is_read_from_the_sheet_that_has_the_class(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read this before you mark"])
    sheet = workbook.create_sheet()
    for row in (["Name", "ID"], ["Ida Holm", 4001.0]):
        sheet.append(row)
    workbook.save(path := tmp_path / "list.xlsx")
    assert [(one.name, one.ids) for one in roster.read(path).students] == [("Ida Holm", ("4001",))]

    with zipfile.ZipFile(path, "w") as damaged:
        damaged.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(UsageError, match="cannot be read as a workbook"):
        roster.read(path)


CLASS = """No.,Name,ID,Email
1,Ida Holm,4001,ida@u.example
2,Ida Holm Berg,4002,ihb7@u.example
3,Li Li,4003,ll@u.example
4,Li Wen-Bo,4004,wen.bo@u.example
5,"Peña, Raúl",004005,rp@u.example
6,Sid Rao,4006,sr1@u.example
7,Sid Rao,2026,sr2@u.example
"""


# The student's number in CLASS if it is certain, or else a list that starts with those offered.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("HOLM_ida.zip", 1),
        ("Ida Holm (3).zip", 1),
        ("IdaHolm-epoll-v2.tar.gz", 1),
        ("Ida Holm Berg_lab3", 2),
        ("ihb7_my_server.zip", 2),
        ("li li.tgz", 3),
        ("wen.bo@u.example.zip", 4),
        ("Pen\u0303a Rau\u0301l", 5),
        ("4005_anything.zip", 5),
        ("Sid Rao 4006.zip", 6),
        ("2027_03_01_Li Li.zip", 3),
        ("holmida_77_4003_Li Li.zip", 1),
        ("Ida Holm_4003_assignsubmission_file", 1),
        ("Ida.zip", [1]),
        ("Li Wen.zip", [4]),
        ("Raul Pena.zip", [5]),
        ("Sid Rao.zip", [6, 7]),
        ("Ida Holm Smith.zip", [1]),
        ("Ida Holm and Li Li.zip", [1, 3]),
        ("Ida Holm 4003.zip", [1, 3]),
        ("Ida 4003.zip", [1, 3]),
        ("Raul Pena 4005.zip", 5),
        ("Raul Pena 4006.zip", [6, 5]),
        ("smithjo_4003_9_lab.zip", [3]),
        ("Jo Smith 2026.zip", [7]),
        ("hw_1_4006_a.zip", [6]),
        ("3.zip", []),
    ],
)
def test_a_match_is_certain_or_only_offered(read, tmp_path, name, expected):
    listed = read(CLASS)
    (upload,) = downloads.uploads([tmp_path / name])
    match = Matcher(listed, [upload], "epoll").match(upload)
    if isinstance(expected, int):
        assert match.student == listed.students[expected - 1]
    else:
        assert match.student is None
        assert [one.rows[0] for one in match.offers][: len(expected)] == expected
