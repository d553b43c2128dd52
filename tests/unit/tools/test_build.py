import subprocess

import pytest

from tools.rig import building
from tools.setup import build, packages
from tools.setup.errors import LadderError
from tools.setup.stages import Stage


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A CMake project that counts how often it is configured."""
    source = tmp_path / "my source"
    source.mkdir()
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\n"
        'file(APPEND "${PROJECT_BINARY_DIR}/runs" x)\n'
        "add_custom_target(good touch made)\nadd_custom_target(bad ls no-such-file)\n"
    )
    monkeypatch.setattr(build, "ROOT", source)
    monkeypatch.setattr(packages, "ensure", lambda *_: [])
    return source


def test_cmake_runs_again_only_when_the_libraries_change(project, monkeypatch):
    folder = project / "build"
    build.configure(folder=folder)
    build.configure(folder=folder)
    assert (folder / "runs").read_text() == "x"
    monkeypatch.setattr(packages, "missing", lambda _: ["something-else"])
    build.configure(folder=folder)
    assert (folder / "runs").read_text() == "xx"


def test_a_folder_from_plain_cmake_keeps_its_settings(project):
    folder = project / "build"
    subprocess.run(["cmake", "-B", "build", "-DMINE=1"], cwd=project, check=True)
    generator = build.cached("CMAKE_GENERATOR", folder)
    build.configure(folder=folder)
    build.build(["good"], folder)
    assert (folder / "made").exists()
    assert build.cached("CMAKE_GENERATOR", folder) == generator
    assert build.cached("MINE", folder) == "1"


def test_a_moved_checkout_still_builds(project, monkeypatch):
    build.configure(folder=project / "build")
    moved = project.rename(project.with_name("moved"))
    monkeypatch.setattr(build, "ROOT", moved)
    build.configure(folder=moved / "build")
    build.build(["good"], moved / "build")
    assert (moved / "build/made").exists()


def test_a_stage_gets_the_library_that_it_needs():
    assert build.libraries([Stage("03-epoll")]) == []
    assert build.libraries([Stage("07-coroutines")]) == ["liburing-dev"]


def test_a_failed_build_shows_why(project, capfd):
    build.configure(folder=project / "build")
    with pytest.raises(LadderError, match="build failed"):
        build.build(["bad"], project / "build")
    assert "no-such-file" in capfd.readouterr().err


@pytest.mark.parametrize(("gib", "jobs"), [(0.3, 1), (3.5, 3), (64, 8)])
def test_jobs_fit_both_memory_and_cores(monkeypatch, gib, jobs):
    monkeypatch.delenv("CMAKE_BUILD_PARALLEL_LEVEL", raising=False)
    monkeypatch.setattr(build.os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(build, "available_memory", lambda: int(gib * 2**30))
    assert build.job_count() == jobs


@pytest.mark.parametrize(("limit", "expected"), [("max\n", 8192), ("5000\n", 5000)])
def test_a_containers_memory_limit_counts(tmp_path, limit, expected):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemTotal: 99 kB\nMemAvailable:    8 kB\n")
    (tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/memory.max").write_text(limit)
    assert build.available_memory(tmp_path) == expected


def test_a_stage_needs_only_its_own_library():
    assert build.libraries([Stage("03-epoll")]) == []
    assert build.libraries([Stage("05-io-uring"), Stage("06-io-uring-tuned")]) == ["liburing-dev"]


def why_not(folder, script):
    (folder / "bin").mkdir()
    program = folder / "bin/ladder-07-new"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return building.why_not(Stage("07-new"), folder)


def test_a_stage_that_listens_can_run(tmp_path):
    assert why_not(tmp_path, "echo listening on 127.0.0.1:1; exec sleep 600") is None


def test_status_69_gives_the_stages_own_reason(tmp_path):
    assert why_not(tmp_path, "echo ladder-07-new: blocked >&2; exit 69") == "blocked"


def test_a_crash_is_a_fault_and_not_a_reason_to_skip(tmp_path):
    with pytest.raises(LadderError, match="exited with 3"):
        why_not(tmp_path, "exit 3")


def test_an_unbuilt_stage_gives_cmakes_reason(tmp_path):
    (tmp_path / "left-out").mkdir()
    (tmp_path / "left-out/07-new.txt").write_text("install libnew-dev\n")
    assert building.why_not(Stage("07-new"), tmp_path) == "install libnew-dev"


def test_a_build_passes_on_warnings_and_no_routine_line(fake_program, tmp_path, capsys):
    lines = ["[100%] Built target a", "Linking CXX b", "Built target b", "b.cpp:1: warning: odd"]
    fake_program("cmake", "\n".join(f"echo '{line}'" for line in lines))
    build.build(["b"], tmp_path)
    assert capsys.readouterr().err == "b.cpp:1: warning: odd\n"
