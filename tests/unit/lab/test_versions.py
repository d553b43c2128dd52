"""Folders that another version made, and the grader that each folder has."""

import json
import shutil
import subprocess

import pytest

from tools.lab import project, submission

pytestmark = pytest.mark.skipif(
    not (shutil.which("doxygen") and shutil.which("patch")), reason="labs need doxygen and patch"
)
OWN_FILE = "stages/03-epoll/epoll.cpp"


def made_with_another(folder, name, **keys):
    manifest = json.loads((folder / "lab.json").read_text()) | keys
    manifest["sha256"][name] = project.digest(b"other code")
    (folder / "lab.json").write_text(json.dumps(manifest))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("lab", "name", "fits"),
    [
        ("holes", OWN_FILE, False),
        ("holes", "common/net/session.hpp", False),
        ("holes", "common/net/gone.hpp", False),
        ("holes", "common/net/socket.cpp", True),
        ("own-server", "run.sh", True),
    ],
)
def test_a_folder_fits_unless_its_starter_or_a_header_was_different(folder_of, lab, name, fits):
    work = submission.read(made_with_another(folder_of(lab), name))
    assert (not submission.why_not_checkable(work)) == fits


@pytest.mark.parametrize(
    ("keys", "commit"), [({"format": 1}, "1020728"), ({"commit": "abc1234"}, "abc1234")]
)
def test_an_older_folder_is_left_alone_and_its_grader_is_not_run(ladder, folder_of, keys, commit):
    folder = made_with_another(folder_of("holes"), OWN_FILE, **keys)
    for script in ("check", "grader/ladder"):
        (folder / script).write_text(f'#!/bin/sh\ntouch "{folder}/was run"\n')
    before = contents(folder)
    done = ladder("lab", "check", folder)
    assert done.returncode == 69
    assert f"checkout {commit}\n" in done.stderr
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["own-server", "epoll", "long-goodbye"])
def test_a_folders_own_grader_takes_it_and_is_not_handed_in(folder_of, name):
    folder = folder_of(name)
    subprocess.run([folder / "check", "--pack"], cwd=folder, check=True)
    packed = submission.read(folder / f"{name}-hand-in.zip")
    assert packed.untouched and not submission.why_not_checkable(packed)
    assert set(packed.files) <= {*packed.lab.files, "build.sh"}
