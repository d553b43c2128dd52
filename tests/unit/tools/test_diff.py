import subprocess

import pytest

from tools import cli, diff, stages
from tools.book import side_by_side


@pytest.fixture
def two_stages(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "ROOT", tmp_path)
    files = {
        "01-old/server.cpp": "namespace stage01 {\nvoid run() {\n  poll();\n}\n}\n",
        "02-new/server.cpp": "namespace stage02 {\r\nvoid run() {\r\n  a<b>();\r\n}\r\n}\r\n",
        "01-old/main.cpp": 'Program p("01-old");\n',
        "02-new/main.cpp": 'Program p("02-new");\n',
        "01-old/gone.hpp": "int x;\n",
        "02-new/added.hpp": "int y;\nint z;\n",
        "01-old/CMakeLists.txt": "",
        "02-new/CMakeLists.txt": "",
    }
    for name, text in files.items():
        path = tmp_path / "stages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return stages.all_stages()


def test_names_and_line_ends_are_not_changes(two_stages):
    assert [(f.name, f.state, f.added, f.removed) for f in diff.compare(*two_stages)] == [
        ("main.cpp", "same", 0, 0),
        ("server.cpp", "changed", 1, 1),
        ("added.hpp", "new", 2, 0),
        ("gone.hpp", "gone", 0, 1),
    ]


@pytest.mark.parametrize("typed", ["server.cpp", "Server", "stages/02-new/server.cpp"])
def test_one_file(two_stages, capsys, typed):
    assert cli.main(["diff", "1", "new", typed]) == 0
    output = capsys.readouterr().out
    assert (
        "@@ -1,5 +1,5 @@\n namespace stage02 {\n void run() {\n-  poll();\n+  a<b>();\n" in output
    )
    assert output.endswith("Lines: 1 added, 1 removed, 4 the same.\n")


def test_colour_on_request(two_stages, capsys):
    cli.main(["diff", "1", "2", "--color", "always"])
    assert "\033[31m-  poll();\033[0m\n" in capsys.readouterr().out


def test_an_unknown_file_lists_the_real_ones(two_stages, capsys):
    assert cli.main(["diff", "1", "2", "nope.cpp"]) == 2
    assert "main.cpp, server.cpp" in capsys.readouterr().err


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
