import re
import shutil
import subprocess

import pytest

from tools.__main__ import main
from tools.book import side_by_side
from tools.commands import diff
from tools.setup import stages


@pytest.fixture
def two_stages(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "ROOT", tmp_path)
    monkeypatch.setattr(diff, "ROOT", tmp_path)
    monkeypatch.chdir(tmp_path)
    files = {
        "01-old/server.cpp": "namespace stage01 {\nvoid run() {\n  poll();\n}\n}\n",
        "02-new/server.cpp": "namespace stage02 {\r\nvoid run() {\r\n  a<b>();\r\n}\r\n}\r\n",
        "01-old/run.cpp": 'Program p("01-old");\n',
        "02-new/run.cpp": 'Program p("02-new");\n',
        "01-old/gone.hpp": "int x;\n",
        "02-new/added.hpp": "int y;\nint z;\n",
        "01-old/CMakeLists.txt": "",
        "02-new/CMakeLists.txt": "",
    }
    for name, text in files.items():
        path = tmp_path / "stages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return diff.side("1"), diff.side("2")


def test_names_and_line_ends_are_not_changes(two_stages):
    assert [(f.name, f.state, f.added, f.removed) for f in diff.compare(*two_stages)] == [
        ("server.cpp", "changed", 1, 1),
        ("added.hpp", "new", 2, 0),
        ("gone.hpp", "gone", 0, 1),
        ("run.cpp", "same", 0, 0),
    ]


def test_the_idea_comes_first_and_the_flags_last(two_stages):
    old, new = two_stages
    (old.folder / "epoll.cpp").write_text("gone\n")
    for name in ("connection.cpp", "connection.hpp", "aio.cpp", "sketch.cpp", "task.hpp"):
        (new.folder / name).write_text("new\n")
    assert " ".join(file.name for file in diff.compare(old, new)) == (
        "sketch.cpp aio.cpp connection.hpp connection.cpp server.cpp task.hpp added.hpp"
        " epoll.cpp gone.hpp run.cpp"
    )
    html = side_by_side.diff("1", "2")
    assert re.findall(r"<details open>.*?<code>(.*?)<", html) == ["sketch.cpp"]
    assert html.index("sketch.cpp") < html.index("aio.cpp") < html.index("run.cpp")


@pytest.mark.parametrize("typed", ["my lab", "my lab/stages/02-new/"])
def test_a_path_means_the_folder_at_that_path(two_stages, tmp_path, capsys, typed):
    mine = shutil.copytree(two_stages[1].folder, tmp_path / "my lab/stages/02-new")
    (mine / "added.hpp").write_text("int y;\nint mine;\n")
    assert main(["diff", "2", f"./{typed}"]) == 0
    output = capsys.readouterr().out
    assert output.startswith("--- stages/02-new/added.hpp\n+++ my lab/stages/02-new/added.hpp\n")
    assert "-int z;\n+int mine;\n" in output
    assert "1 added, 1 removed" in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent/02-new"], "no file or folder absent/02-new"),
        (["stages/"], "no .cpp or .hpp file"),
        (["stages/02-new/run.cpp"], "not a folder"),
        (["2", "absent/server.cpp"], "no file or folder"),
        (["2", "./server.cpp"], "neither 01-old nor 02-new has"),
    ],
)
def test_a_path_that_cannot_be_used_is_refused(two_stages, tmp_path, capsys, arguments, words):
    (tmp_path / "server.cpp").write_text("mine\n")
    assert main(["diff", "1", *arguments]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("typed", ["server.cpp", "Server", "stages/02-new/server.cpp"])
def test_one_file(two_stages, capsys, typed):
    assert main(["diff", "1", "new", typed]) == 0
    output = capsys.readouterr().out
    assert (
        "@@ -1,5 +1,5 @@\n namespace stage02 {\n void run() {\n-  poll();\n+  a<b>();\n" in output
    )
    assert output.endswith("Lines: 1 added, 1 removed, 4 the same.\n")


def test_colour_on_request(two_stages, capsys):
    main(["diff", "1", "2", "--color", "always"])
    assert "\033[31m-  poll();\033[0m\n" in capsys.readouterr().out


def test_an_unknown_file_lists_the_real_ones(two_stages, capsys):
    assert main(["diff", "1", "2", "nope.cpp"]) == 2
    assert "run.cpp, server.cpp" in capsys.readouterr().err


def test_the_books_diff_has_both_sides_and_keeps_code_as_text(two_stages):
    html = side_by_side.diff("1", "2", "server")
    changed = html.partition('class="block differs"')[2].partition('class="block same"')[0]
    assert changed.index('"old" data-line="3"') < changed.index('"new" data-line="3"')
    assert "&lt;" in changed and "<b>" not in changed


def test_a_real_diff_turns_one_stages_file_into_the_next(ladder, tmp_path):
    old, new = stages.resolve("2"), stages.resolve("3")
    copy = tmp_path / "server.cpp"
    copy.write_text((old.folder / "server.cpp").read_text().replace("stage02", "stage03"))
    patch = ladder("diff", "2", "3", "server.cpp").stdout
    subprocess.run(["patch", "--fuzz=0", copy], input=patch, text=True, check=True)
    assert copy.read_text() == (new.folder / "server.cpp").read_text()


@pytest.mark.parametrize(
    ("old", "new", "old_file", "new_file"),
    [
        ("poll", "3", "docs/examples/poll_server.cpp", "stages/03-epoll/sketch.cpp"),
        ("3", "Poll", "stages/03-epoll/sketch.cpp", "docs/examples/poll_server.cpp"),
        ("first", "poll", "docs/examples/one_at_a_time.cpp", "docs/examples/poll_server.cpp"),
    ],
)
def test_a_server_of_one_file_meets_only_the_sketch(capsys, tmp_path, old, new, old_file, new_file):
    assert main(["diff", old, new]) == 0
    patch = capsys.readouterr().out
    assert patch.startswith(f"--- {old_file}\n+++ {new_file}\n") and patch.count("\n+++ ") == 1
    copy = shutil.copy(diff.ROOT / old_file, tmp_path / "copy.cpp")
    subprocess.run(["patch", "--fuzz=0", copy], input=patch, text=True, check=True)
    assert copy.read_text() == (diff.ROOT / new_file).read_text()


def test_without_a_sketch_the_reader_names_the_file(two_stages, capsys):
    assert main(["diff", "poll", "2"]) == 2
    assert "choose from added.hpp, run.cpp, server.cpp" in capsys.readouterr().err
    assert main(["diff", "poll", "2", "added"]) == 0
    assert "+int y;\n+int z;\n" in capsys.readouterr().out


def test_a_stage_that_the_reader_named_poll_keeps_its_name(two_stages, tmp_path):
    shutil.copytree(two_stages[1].folder, tmp_path / "stages/08-busy-poll")
    assert diff.side("poll").name == "08-busy-poll"
    assert diff.side("poll-server").name == "the poll server"
