"""Finding a student's work in what was handed in. Nothing here compiles."""

import io
import os
import shutil
import tarfile
import zipfile

import pytest

from tools.lab import catalog, handin, project, starter, submission

pytestmark = pytest.mark.skipif(not shutil.which("doxygen"), reason="labs need doxygen")

STAGE = "stages/03-epoll"
MINE = f"{STAGE}/server.cpp"


@pytest.fixture(scope="module")
def work():
    files = project.student_folder(catalog.find("epoll"))
    return files | {MINE: files[MINE] + b"// Mine.\n"}


@pytest.fixture
def read(tmp_path):
    def hand_in(files, name="Іван Петренко.zip"):
        return submission.read(saved(tmp_path / name, files), "epoll")

    return hand_in


def saved(path, files):
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    elif path.suffix in (".tgz", ".gz"):
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            for name, content in files.items():
                (entry := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    else:
        for name, content in files.items():
            (file := path / name.replace("\\", "/")).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    return path


def graded(work):
    return {name: work[name] for name in catalog.find("epoll").files}


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


SHAPES = {
    "as given": lambda work: work,
    "nested": lambda work: below("моя робота/epoll (1)", work),
    "flat": lambda work: {name.split("/")[-1]: text for name, text in graded(work).items()},
    "one file": lambda work: {"Server.CPP": work[MINE]},
    "windows": lambda work: {n: text.replace(b"\n", b"\r\n") for n, text in work.items()},
    "backslashes": lambda work: {name.replace("/", "\\"): text for name, text in work.items()},
    "macos": lambda work: below("lab", work) | {f"__MACOSX/lab/{MINE}": b"\0\5"},
    "with its grader": lambda work: below("lab", work | {f"grader/{MINE}": b"// Ours."}),
    "with a backup": lambda work: below("lab", work | below("old", work | {MINE: b"// Old."})),
    "with libraries": lambda work: work | {f"vendor/{n}/server.cpp": b"" for n in range(300)},
}


@pytest.mark.parametrize("name", ["a folder", "Іван.ZIP", "lab.tar-1.gz"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_files(read, work, shape, name):
    found = read(SHAPES[shape](work), name)
    assert (found.problem, graded(found.files)) == ("", graded(work))


def test_an_archive_in_a_folder_is_opened_unless_there_are_two(read, work, tmp_path):
    packed = saved(tmp_path / "inner.zip", work).read_bytes()
    assert read({"a.zip": packed}, "one").files == graded(work)
    assert "several archives" in read({"a.zip": packed, "b.zip": packed}, "two").problem


@pytest.mark.parametrize("folder", [f"lab/{STAGE}/", ""])
def test_files_of_the_students_own_are_placed_beside_the_labs(read, work, folder):
    files = {folder + name.split("/")[-1]: text for name, text in graded(work).items()}
    own = {"util.hpp": b"// One.", "more/util.cpp": b"// Two."}
    found = read(files | {folder + name: text for name, text in own.items()} | {"a.txt": b""})
    assert found.files == graded(work) | below(STAGE, own)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda work: below("v1", work) | below("v2", work | {MINE: b""}), "not clear which"),
        (lambda work: work | {"../outside.hpp": b""}, "leads out"),
        (lambda work: work | {"/tmp/outside.hpp": b""}, "leads out"),
        (lambda work: work | {MINE: b" " * (2 << 20)}, "larger than 1 MiB"),
        (lambda work: work | {f"{STAGE}/{n}.hpp": b"" for n in range(201)}, "more than 200"),
        (lambda work: work | {f"{n}.bin": bytes(1 << 20) for n in range(33)}, "32 MiB"),
        (lambda _: {"report.pdf": b"%PDF"}, "is missing"),
    ],
)
@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_what_cannot_be_graded_gets_a_reason(read, work, change, reason, name, tmp_path):
    assert reason in read(change(work), name).problem
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.zip", "a.tgz", "a.rar"])
def test_a_damaged_or_unknown_archive_gets_a_reason(tmp_path, work, name):
    whole = saved(tmp_path / name.replace("rar", "zip"), work).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    problem = submission.read(tmp_path / name, "epoll").problem
    assert ("not a folder, a zip" if name == "a.rar" else "cannot be unpacked") in problem


def test_an_archive_that_swells_is_refused(read, work, monkeypatch):
    monkeypatch.setattr(handin, "MAX_UNPACKED_BYTES", 1 << 20)
    assert "would unpack" in read({"build/zeros": bytes(2 << 20)} | work, "a.tgz").problem


SERVER = {"run.sh": b"#!/bin/sh\n", "server.py": b"# Mine.\n"}


@pytest.fixture
def read_own(tmp_path):
    def hand_in(files, name="a.tgz"):
        return submission.read(saved(tmp_path / name, below("me", SERVER | files)), "own-server")

    return hand_in


@pytest.mark.parametrize("name", ["a folder", "a.zip"])
def test_a_whole_program_keeps_what_it_may_need_and_no_clutter(read_own, name):
    needed = {
        ".env": b"A=1\n",
        ".cargo/config.toml": b"",
        "head.txt": b"HTTP/1.1 200 OK\r\n",
        "target/Server.java": b"",
        "src/build/Reply.java": b"",
        "vendor/a/.cargo-checksum.json": b"",
        "vendor/a/build/make.sh": b"\r\n",
        "vendor/large.jar": bytes(2 << 20),
        ".venv/pyvenv.cfg": b"",
        ".venv/lib/python3.12/site-packages/fast.so": b"\x7fELF",
        "rust/Cargo.toml": b"",
    }
    clutter = ["build/a.o", ".git/HEAD", "rust/target/a.d", ".venv/bin/activate", "._run.sh"]
    clutter += ["grader/tools/lab/grader.py", "grader/tools/lab/files/run.sh"]
    work = read_own(needed | dict.fromkeys(clutter, b"x") | {"server": b"\x7fELF"}, name)
    assert work.files == SERVER | needed
    assert work.refused == ("server is a compiled program",)


def test_libraries_that_are_too_large_cost_only_themselves(read_own, monkeypatch):
    monkeypatch.setattr(handin, "MAX_LIBRARY_BYTES", 100)
    work = read_own({"vendor/a": bytes(60), "node_modules/b": bytes(70)})
    assert set(work.files) == {*SERVER, "vendor/a"}
    assert work.refused[0].startswith("node_modules does not fit")


@pytest.mark.parametrize("name", ["build.sh", "Build.sh", ".env", "tools/make"])
def test_a_script_from_windows_is_as_good_as_any(read_own, name):
    work = read_own({name: b"\xef\xbb\xbf#!/bin/sh\r\ntrue\r\n"})
    assert work.files[name.lower()] == b"#!/bin/sh\ntrue\n"


def test_any_name_can_be_written_and_packed(read_own, tmp_path, monkeypatch):
    names = [os.fsdecode(b"r\xe9sum\xe9"), "é" * 200, "a/" * 3000 + "b", "server.py/a", "-\n\x1b"]
    work = read_own(dict.fromkeys([*names, "é\0"], b""))
    assert SERVER.items() <= work.files.items()
    starter.write(tmp_path / "room", work.files)
    monkeypatch.chdir(tmp_path)
    assert submission.read(submission.pack(work), "own-server").files == work.files


def test_pack_makes_an_archive_with_the_work_and_little_else(ladder, work, tmp_path):
    folder = saved(tmp_path / "lab", work | {f"{STAGE}/own.hpp": b"", "build/a.o": b""})
    for _ in range(2):
        assert ladder("lab", "check", "--pack", cwd=folder).returncode == 0
    archive = folder / "epoll-hand-in.zip"
    assert submission.read(archive).files == submission.read(folder).files
    with zipfile.ZipFile(archive) as packed:
        assert set(packed.namelist()) == {*graded(work), f"{STAGE}/own.hpp", "lab.json"}
