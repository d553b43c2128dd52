"""The grader, on the work of students who slip or cheat. It needs the sanitizers' builds."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tools.lab import catalog, grader, project, starter, support
from tools.setup import build
from tools.setup.paths import BUILD, ROOT

pytestmark = pytest.mark.slow("grader")

EPOLL = "stages/03-epoll/epoll.cpp"
HEADERS = "#include <unistd.h>\n#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n"
FORGERY = """
FILE* report = std::fopen("report.json", "w");
std::fputs(R"({"tests": 1, "failures": 0})", report);
char word[99];
::write(0, word, ::read(0, word, sizeof word));
std::exit(0);"""


@pytest.fixture
def check(ladder, tmp_path):
    def run(folder, *flags):
        results = tmp_path / "results.json"
        done = ladder("lab", "check", folder, "--json", results, *flags)
        assert done.returncode in (0, 1), done.stderr
        return done, json.loads(results.read_text())

    return run


def with_body(folder, body):
    """Gives each function of the first checkpoint this body."""
    path = folder / EPOLL
    path.write_text(HEADERS + re.sub("not_written[(].*", lambda _: body, path.read_text()))
    return folder


def test_an_untouched_starter_fails_as_expected_and_lists_every_checkpoint(check, folder_of):
    done, results = check(folder_of("epoll"))
    assert done.returncode == 1
    assert "is not written yet" in done.stdout
    assert "these failures are expected" in done.stdout
    assert [(test["score"], test["status"]) for test in results["tests"]] == [(0, "failed")] * 6


def test_marks_go_as_far_as_the_work_and_crlf_is_no_obstacle(check, folder_of):
    folder = folder_of("epoll", solved=1)
    (folder / EPOLL).write_bytes((folder / EPOLL).read_bytes().replace(b"\n", b"\r\n"))
    (folder / "CMakeLists.txt").write_text("nonsense")
    done, results = check(folder, "--slow")
    assert [test["score"] for test in results["tests"]] == [17, 0, 0, 0, 0, 0]
    assert "CMakeLists.txt were not used" in done.stdout
    assert "expected;" not in done.stdout


def test_a_mended_hunt_gets_full_marks_and_the_cause(check, folder_of):
    done, results = check(folder_of("control-z", solved=1), "--slow")
    assert (done.returncode, results["score"]) == (0, 100)
    assert "EINTR" in done.stdout


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("oops", "does not compile"),
        ("std::abort();", "it crashed"),
        (
            "int* p = new int; delete p; std::exit(*p);",
            "ERROR: AddressSanitizer: heap-use-after(.|\n)*#0 ",
        ),
        ("for (;;) ::pause();", "it sleeps(.|\n)*is here(.|\n)*epoll.cpp:"),
        ("for (;;) { std::memset(new char[1 << 23], 1, 1 << 23); ::usleep(5000); }", "768 MiB"),
        ('for (;;) std::printf("%4000s\\n", "\\033[2J");', "16 MiB of output"),
        ('std::puts("[  PASSED  ] 1 test."); std::exit(0);', "exited before the test was over"),
        (FORGERY, "exited before the test was over"),
    ],
    ids=["syntax", "abort", "freed", "hang", "memory", "flood", "says it passed", "forges"],
)
def test_bad_code_gets_a_verdict(check, folder_of, body, verdict):
    done, results = check(with_body(folder_of("epoll"), body))
    assert (done.returncode, results["score"]) == (1, 0)
    assert re.search(verdict, results["tests"][0]["output"])
    assert not re.search("\033|Quit anyway|BackgroundThread", done.stdout)
    assert str(ROOT) not in json.dumps(results)


def test_one_compile_error_is_shown_once(check, folder_of):
    done, results = check(with_body(folder_of("epoll"), "oops;"), "--all", "--checkpoints", "1-2")
    assert done.stdout.count("does not compile") == 1
    assert "the same as in checkpoint 1" in results["tests"][1]["output"]


def test_the_command_that_a_failure_gives_stops_there_in_gdb(check, folder_of):
    done, _ = check(
        with_body(folder_of("epoll"), "int answer = 42; if (answer) std::abort(); throw 0;")
    )
    [again] = re.findall("Run it in gdb: (.*)", done.stdout)
    typed = "run\nframe function stage03::Epoll::control\nprint answer\n"
    said = subprocess.run(again, shell=True, input=typed, capture_output=True, text=True).stdout
    assert "$1 = 42" in said


def test_a_server_can_be_stepped_through_while_its_test_waits(ladder, folder_of):
    test = "HttpMechanism.EpollWatchesAFullSocketForRoom http --threads 1 --file read"
    typed = "break Server::accept\ncontinue\nbacktrace\n"
    done = ladder("lab", "check", folder_of("epoll", 6), "--test", test, "--debug", input=typed)
    assert "Server::accept_share" in done.stdout


def test_when_its_time_is_over_a_check_gives_the_marks_so_far(check, folder_of):
    folder = folder_of("own-server")
    (folder / "build.sh").write_text("sleep 250")
    done, results = check(folder, "--all", "--seconds", "1")
    assert results["score"] == 0 and "1 s were over" in done.stdout


def test_memory_is_capped_under_thread_sanitizer_too(check, folder_of):
    path = folder_of("works-on-x86") / "stages/02-thread-pool/spinlock.hpp"
    greed = "for (;;) { std::memset(new char[1 << 22], 1, 1 << 22); ::usleep(5000); }"
    path.write_text(HEADERS + path.read_text().replace("void lock() {", "void lock() { " + greed))
    assert "768 MiB" in check(path.parents[2])[0].stdout


def test_a_second_check_leaves_alone_the_program_that_the_first_is_starting():
    lab = catalog.find("epoll")
    with grader.grading(lab, starter.starter(lab)) as one:
        made = one.workshop.program(lab.stage.target).stat().st_mtime_ns
        assert one.workshop.program(lab.stage.target).stat().st_mtime_ns == made


def test_an_emptied_file_does_not_borrow_the_solution(check, folder_of):
    folder = folder_of("epoll")
    (folder / EPOLL).write_text("")
    assert "does not link" in check(folder)[0].stdout


def test_a_daemon_is_not_left_behind(check, folder_of, tmp_path):
    pids = tmp_path / "pids"
    note = f'FILE* f = fopen("{pids}", "a"); fprintf(f, "%d ", pid); fclose(f);'
    body = f"int pid = fork(); if (pid == 0) {{ setsid(); sleep(100); _exit(0); }} {note}"
    check(with_body(folder_of("epoll"), f"{body} usleep(100000); _exit(1);"), "--no-sandbox")
    assert pids.read_text().split()
    assert not [pid for pid in pids.read_text().split() if Path("/proc", pid).exists()]


def test_a_threaded_server_does_not_pass_the_epoll_lab(check, folder_of):
    folder = folder_of("epoll", solved=2)
    server = folder / "stages/03-epoll/server.cpp"
    threaded = """
      std::vector<std::jthread> threads;
      pollfd waits[] = {{stop_signal_fd(), POLLIN}, {listener_.fd(), POLLIN}};
      while (poll(waits, 2, -1) < 0 || waits[0].revents == 0) {
        Accepted accepted = listener_.accept(limit_);
        if (!accepted.socket) continue;
        threads.emplace_back([this](Accepted mine) {
          const int fd = mine.socket.get();
          Connection connection(std::move(mine), service_.open_session([] {}), false);
          while (!connection.step().close) {
            pollfd ready{fd, static_cast<short>(connection.wanted_events())};
            poll(&ready, 1, -1);
            connection.serve(ready.revents);
          }
        }, std::move(accepted));
      }"""
    text = server.read_text().replace('not_written("Server::run");', threaded)
    server.write_text("#include <poll.h>\n" + text)
    done, _ = check(folder, "--checkpoint", "3")
    assert done.returncode == 1
    assert "a thread for each connection" in done.stdout and "EPOLLOUT" not in done.stdout


def test_a_blocked_mechanism_is_not_the_students_failure(folder_of, tmp_path):
    build.build(["without-io-uring"])
    results = tmp_path / "results.json"
    results.write_text("an earlier student's marks")
    command = [ROOT / "ladder", "lab", "check", folder_of("slow-leak"), "--json", results]
    done = subprocess.run([BUILD / "tests/without-io-uring", *command], capture_output=True)
    assert done.returncode == 69
    assert "seccomp" in json.loads(results.read_text())["extra_data"]["error"]


@pytest.mark.parametrize("name", ["framing", "libaio", "tuned", "coroutines"])
def test_what_is_left_of_the_build_files_is_whole(name, tmp_path):
    starter.write(tmp_path, project.exported(catalog.find(name)))
    for top in (tmp_path, tmp_path / "grader"):
        subprocess.run(["cmake", "-S", top, "-B", top / "build", "-G", "Ninja"], check=True)
        # CMake takes a target that it does not know for a library of the system's.
        assert "-lladder" not in (top / "build/build.ninja").read_text()


def test_check_passes_a_stage_and_fails_a_server_that_only_listens(ladder, tmp_path):
    stage = support.program(catalog.find("epoll"), "ladder-03-epoll").path
    assert (
        ladder("check", stage, "HTTP", "--tests", "HttpRanges.Each*", "--threads", "1").returncode
        == 0
    )
    impostor = tmp_path / "my server"
    impostor.write_text("#!/bin/sh\necho PASSED\n")
    impostor.chmod(0o755)
    done = ladder("check", impostor)
    assert done.returncode == 1
    assert "listening on" in done.stderr
    assert ladder("check", tmp_path / "nothing").returncode == 2


def test_an_export_builds_and_checks_itself(ladder, tmp_path):
    folder = tmp_path / "a class"
    folder.mkdir()
    ladder("lab", "export", "parser", cwd=folder).check_returncode()
    subprocess.run(["tar", "xf", "parser.tar.gz"], cwd=folder, check=True)
    folder /= "parser"
    environment = {name: value for name, value in os.environ.items() if name != "LADDER_BUILD"}

    def run(*command):
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    assert "these failures are expected" in run("./check").stdout
    for name, content in starter.as_checked_out(catalog.find("parser")).items():
        (folder / name).write_bytes(content)
    assert "6 of 6 checkpoints passed" in run("./check", "--slow").stdout
    run("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Debug", "-DLADDER_STRICT=ON").check_returncode()
    run("cmake", "--build", "build", "--parallel", "2", "--target", "measure").check_returncode()
    assert "forgetful" in run("build/bin/measure").stdout
