"""The installed files, the CMake package and the .deb files, as another project meets them."""

import re
import shutil

import pytest

from tools.setup import build
from tools.setup.paths import BUILD, ROOT

slow = pytest.mark.slow("packages")


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def assert_nothing_of_ours_in_the_compile_command(commands):
    (command,) = (line for line in commands.splitlines() if re.search(r" -c .*/call\.cpp", line))
    assert not re.search(r" -[WODI]", command), command
    assert re.findall(r'-isystem (?:"[^"]*|\S*)/([^/" ]+)', command) == ["include"], command


def test_the_programs_are_installed_and_no_test_or_tool(prefix, built_stages, run):
    assert names_in(prefix / "bin") == {"ladder-mq", *(stage.target for stage in built_stages)}
    for program in (prefix / "bin").iterdir():
        assert "--help" in run(program, "--help")


def test_the_headers_keep_to_their_folder_and_include_only_each_other(prefix):
    include = prefix / "include"
    assert names_in(include) == {"ladder"}
    assert names_in(include / "ladder") - {"uring"} == {
        "app",
        "client",
        "net",
        "stages.hpp",
        "sync",
        "tls",
    }
    assert not (include / "ladder/client/core").exists()
    for header in include.rglob("*.hpp"):
        for name in re.findall(r'#include "(.*)"', header.read_text()):
            assert (include / name).exists(), f"{header} includes {name}"


def test_the_package_names_neither_the_checkout_nor_the_build(prefix):
    files = list(prefix.rglob("*.cmake"))
    assert files
    for file in files:
        assert not [folder for folder in (ROOT, BUILD) if f"{folder}/" in file.read_text()], file


def test_find_package_gives_libraries_that_work(prefix, outside):
    outside.append("find_package(ladder REQUIRED COMPONENTS client sync)\n")
    outside.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_nothing_of_ours_in_the_compile_command(outside.build())
    outside.check_programs(prefix)


def test_a_protocol_from_outside_runs_on_every_stage_that_it_links(
    prefix, key_value, built_stages, run
):
    key_value.append("add_executable(one main.cpp)\ntarget_link_libraries(one ladder::stage03)\n")
    key_value.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    key_value.build()
    run(key_value.binary / "key-value-test")
    shipped = [stage.name for stage in built_stages if stage.number <= 7]
    assert key_value.check_key_value("key-value") == shipped
    assert key_value.check_key_value("one") == ["03-epoll"]


def test_a_project_that_asks_for_this_release_accepts_a_later_one(prefix, outside, tmp_path):
    later = shutil.copytree(prefix, tmp_path / "later")
    (version_file,) = later.rglob("ladder-config-version.cmake")
    version_file.write_text(re.sub(r'"\d+\.\d+\.\d+"', '"7.2.0"', version_file.read_text()))
    outside.append('message(STATUS "Found ladder ${ladder_VERSION}")\n')
    assert "Found ladder 7.2.0" in outside.configure(f"-DCMAKE_PREFIX_PATH={later}")


def test_a_missing_dependency_matters_only_to_who_asks_for_it(prefix, outside):
    outside.hidden += ("PkgConfig", "OpenSSL")
    outside.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    outside.append("find_package(ladder REQUIRED COMPONENTS uring)\n")
    assert "There is no ladder::uring" in outside.configure(status=1)


@pytest.fixture
def repository(run, tmp_path):
    """A repository of the files as they are now, committed or not."""
    repository = tmp_path / "ladder.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-C", ROOT]
    run(*git, "add", "CMakeLists.txt", "common", "docs", "stages", "tests", "tools")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test")
    return repository


@slow
def test_fetch_content_gives_the_stages_even_without_openssl(
    repository, outside, built_stages, run
):
    shutil.copytree(ROOT / "docs/examples/key_value", outside.source / "key_value")
    outside.append("add_subdirectory(key_value)\n")
    outside.hidden = ("OpenSSL",)
    outside.configure(f"-DLADDER_URL=file://{repository}")
    assert "common/http/" not in outside.build()
    assert outside.check_key_value("key_value/key-value") == [stage.name for stage in built_stages]
    flags = ["epoll", "--tls-cert", "a", "--tls-key", "b"]
    assert "without TLS" in run(outside.binary / "key_value/key-value", *flags, status=69)


@slow
def test_fetch_content_builds_only_libraries_and_leaves_the_parent_alone(
    prefix, repository, outside, run, tmp_path
):
    outside.configure(f"-DLADDER_URL=file://{repository}")
    commands = outside.build()
    assert_nothing_of_ours_in_the_compile_command(commands)
    assert not re.search("common/(app|http)/|/stages/", commands)
    outside.check_programs(prefix)
    assert build.cached("CMAKE_BUILD_TYPE", outside.binary) == ""
    assert not names_in(outside.binary) & {"bin", "compile_commands.json", "CPackConfig.cmake"}
    run("cmake", "--install", outside.binary, "--prefix", tmp_path / "parent")
    assert not (tmp_path / "parent").exists()


@slow
def test_the_debs_hold_what_is_installed_and_name_what_it_needs(prefix, run, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    needs = {}
    for deb in tmp_path.glob("*.deb"):
        name = run("dpkg-deb", "--field", deb, "Package").strip()
        depends = run("dpkg-deb", "--field", deb, "Depends")
        needs[name] = {need.split()[0] for need in depends.split(",")}
        run("dpkg-deb", "--extract", deb, tmp_path / "root")

    def files(folder):
        return sorted(path.name for path in folder.rglob("*") if path.is_file())

    assert files(tmp_path / "root/usr") == files(prefix)
    assert needs.keys() == {"io-ladder", "io-ladder-dev"}
    libraries = {f"lib{name}-dev" for name in ("aio", "ck", "fmt", "ssl", "uring")}
    assert needs["io-ladder-dev"] == {*libraries, "pkg-config"}
    for library in ("libaio", "libfmt", "libqt6network", "libstdc++", "liburing"):
        assert any(need.startswith(library) for need in needs["io-ladder"]), library


@slow
def test_a_build_of_libraries_alone_needs_no_cli11_and_makes_the_dev_package(run, tmp_path):
    options = ["-DLADDER_PROGRAMS=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"]
    run("cmake", "-S", ROOT, "-B", tmp_path, *options, "-DCMAKE_BUILD_TYPE=None")
    run("cmake", "--build", tmp_path, "--parallel", str(build.job_count()))
    run("cpack", "--config", tmp_path / "CPackConfig.cmake")
    (deb,) = (tmp_path / "packages").glob("*.deb")
    assert run("dpkg-deb", "--field", deb, "Package") == "io-ladder-dev\n"
    assert "libfmt-dev" in run("dpkg-deb", "--field", deb, "Depends")
