"""./ladder check --level, against servers that others wrote and some that are wrong."""

import json
import os
import re
import subprocess
import sys

import pytest

from tools.lab import catalog, mistakes, starter
from tools.levels import reading
from tools.levels.runner import SERVER_LEVELS as LEVELS
from tools.rig import building, launch, naming
from tools.rig.ways import Setup
from tools.setup.paths import DOCS, ROOT

SERVERS = ROOT / "tests" / "levels"
slow = pytest.mark.slow("own-server")


@pytest.fixture
def check(ladder, tmp_path):
    def run(*arguments):
        done = ladder("check", "--json", tmp_path / "results.json", *arguments)
        assert done.returncode in (0, 1), done.stderr
        results = json.loads((tmp_path / "results.json").read_text())
        failed = {c["name"]: c["message"] for c in results["cases"] if c["status"] == "failed"}
        assert (done.returncode == 1) == bool(failed)
        return results["level"], failed

    return run


@pytest.fixture
def script(tmp_path):
    def write(text):
        path = tmp_path / "my server"
        path.write_text(f"#!{sys.executable}\n{text}")
        path.chmod(0o755)
        return path

    return write


ONE_PAGE = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client:
        client.recv(9999)
        client.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\nHello")
"""


def test_level_one_needs_nothing_from_a_later_level(check, script):
    assert check(script(ONE_PAGE), "HTTP", "--level", "1") == (1, {})
    level, failed = check(script(ONE_PAGE), "--level", "2")
    assert (level, list(failed)) == (1, ["2.file"])


# As the book's first server does, it waits for one client to close before it takes the next.
ONE_AT_A_TIME = (SERVERS / "threads.py").read_text().replace(").start()", ").run()")


def test_three_levels_need_only_one_client_at_a_time(check, script):
    assert check(script(ONE_AT_A_TIME), "--level", "3") == (3, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("raise SystemExit('no such luck\\033[2J')", "exited with 1, and said: no such luck"),
        (ONE_PAGE.replace("client.recv(9999)", "1 / 0"), "ZeroDivisionError"),
        (ONE_PAGE.replace("HTTP/1.1 200 OK", "Hello"), "must start like"),
        (ONE_PAGE.replace("OK", "OK\\r\\nContent-Length: 9"), "the last 4 of 9 bytes"),
        (ONE_PAGE.replace("OK", "OK\\r\\nContent-Length: 3"), "after the end of the body came"),
    ],
    ids=["no listener", "crash", "no status", "short body", "long body"],
)
def test_a_failure_says_what_the_server_did(check, script, text, message):
    [said] = check(script(text), "--level", "1")[1].values()
    assert message in said and "\033" not in said


# It shares a core with a busy child, and gets a tenth of it for its last 0.1 s of work.
SLOW_CRASH = """
import os, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client:
        if client.recv(9999):
            break
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
if os.fork() == 0:
    while True:
        pass
os.nice(10)
end = time.process_time() + 0.1
while time.process_time() < end:
    pass
sys.exit("last words")
"""


def test_a_crash_is_reported_though_the_server_must_wait_for_a_cpu(check, script):
    [said] = check(script(SLOW_CRASH), "--level", "1")[1].values()
    assert "last words" in said


def test_a_machine_with_too_few_descriptors_gives_no_verdict(tmp_path):
    flags = ["--tests", "8.few-threads", "--json", tmp_path / "results.json"]
    command = ["prlimit", "--nofile=500", ROOT / "ladder", "check", SERVERS / "server.py", *flags]
    if os.geteuid() == 0:
        command = ["setpriv", "--bounding-set=-sys_resource", *command]
    assert subprocess.run(command, capture_output=True).returncode == 69
    [case] = json.loads((tmp_path / "results.json").read_text())["cases"]
    assert case["status"] == "could not tell" and "ulimit" in case["message"]


def test_every_case_has_a_wrong_server():
    wrong = {mistake.case for mistake in mistakes.of(catalog.find("own-server"))}
    assert wrong == {case.name for level in LEVELS for case in level.cases}


@pytest.mark.parametrize(("seconds", "passes"), [(0.001, False), (0.05, True)])
def test_a_server_that_polls_fails_and_one_with_a_timer_passes(check, script, seconds, passes):
    ticking = f"listener.settimeout({seconds})\nwhile True:\n"
    ticking += "    try: held = listener.accept()\n    except TimeoutError: pass"
    server = script(ONE_PAGE.partition("while")[0] + ticking)
    failed = check(server, "--tests", "4.waits-without-spinning")[1]
    assert [("it polls" in message) for message in failed.values()] == ([] if passes else [True])


def test_a_sure_symptom_chooses_the_reading(ladder, script):
    wrong = ONE_PAGE.replace("Hello", "").replace("client.recv(9999)", "client.recv(9999); END")
    for ending, read in (("os.abort()", reading.BAD_MEMORY), ("continue", reading.HTTP)):
        server = script("import os" + wrong.replace("END", ending))
        assert f"Read next: {read}\n" in ladder("check", server, "--level", "1").stdout


def test_all_reading_is_in_the_book():
    texts = [text for name, text in vars(reading).items() if name.isupper()]
    places = re.findall(r'"([^"]+)" in the book \(docs/(\S+)\)', "\n".join(map(str, texts)))
    assert len(places) > 20
    for heading, page in places:
        assert f"# {heading}\n" in (DOCS / page).read_text()


def test_mechanism_threads_takes_pythons_and_not_a_loop(check):
    flags = ["--level", "4", "--tests", "1.head", "--mechanism", "threads"]
    assert check(SERVERS / "threads.py", *flags)[1] == {}
    assert "epoll" in check(SERVERS / "server.py", *flags)[1]["mechanism"]


def test_attach_uses_a_running_server_and_leaves_it_and_its_folder(check, script, tmp_path):
    (site := tmp_path / "my site").mkdir()
    # The handout asks for no index.html but that of the top folder.
    text = (SERVERS / "threads.py").read_text().replace("path.is_dir()", 'target == "/"')
    program = building.built(naming.resolve(str(script(text))))
    with launch.started(program, Setup(site)) as server:
        assert check("--attach", str(server.port), "--serves", site, "--level", "2")[1] == {}
        results = json.loads((tmp_path / "results.json").read_text())
        assert [c["name"] for c in results["cases"] if c["status"] != "passed"] == ["1.port"]
        assert server.process.status() is None and not list(site.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--level", "10"], "invalid choice"),
        (["--level", "1"], "either a program"),
        (["--attach", "70000"], "1 to 65535"),
        (["--attach", "1", "--level", "2"], "--serves"),
        (["true", "broker", "--level", "1"], "http only"),
        (["true", "--level", "1", "--tests", "7.*"], "no case"),
    ],
)
def test_bad_usage_is_named(ladder, arguments, message):
    done = ladder("check", *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_the_list_has_every_case_with_its_rule(ladder):
    listed = " ".join(ladder("check", "--list").stdout.split())
    for case in (case for level in LEVELS for case in level.cases):
        assert case.rule and re.match(r"RFC \d+, |this lab$", case.source)
        assert f"{case.name} {case.rule[:15]}" in listed


def listed_failures(server):
    [row] = re.findall(rf"(?m)^\| {server}.*", (DOCS / "labs" / "own-server.md").read_text())
    return re.findall(r"`(\d\.[\w-]+)`", row)


@slow
def test_nginx_fails_only_what_the_handout_lists(check):
    assert list(check("nginx", "--all")[1]) == listed_failures("nginx")


@slow
def test_go_fails_only_what_the_handout_lists(check, tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "go", SERVERS / "files.go"], check=True)
    assert list(check(tmp_path / "go", "--all")[1]) == listed_failures("Go")


@slow
def test_a_thread_for_each_connection_reaches_level_seven(check):
    level, failed = check(SERVERS / "threads.py", "--all")
    assert (level, list(failed)) == (7, listed_failures(".* with a thread for each"))


@slow
@pytest.mark.parametrize("server", ["server.c", "uring.c"])
def test_the_servers_that_the_wrong_ones_are_made_from_pass(check, ladder, tmp_path, server):
    starter.write(folder := tmp_path / "server", mistakes.own_solution(server))
    if "no io_uring" in ladder("check", folder, "--tests", "1.head").stdout:
        pytest.skip("this system gives no io_uring")
    assert check(folder) == (len(LEVELS), {})


@slow
def test_a_stage_passes_every_level(check):
    assert check("3", "--mechanism", "epoll") == (len(LEVELS), {})


@slow
def test_the_whole_suite_caps_memory_too(ladder, script):
    greedy = script("import time\nheld = b'x' * (900 << 20)\ntime.sleep(60)")
    done = ladder("check", "--all", greedy, "http")
    assert done.returncode == 1 and "768 MiB" in done.stdout
