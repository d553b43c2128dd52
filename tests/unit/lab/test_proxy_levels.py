"""The lab own-proxy, against proxies that others wrote, and in each command."""

import json
import re
import subprocess
import sys

import pytest

from tools.lab import catalog, mistakes, starter
from tools.levels import runner
from tools.rig import building, launch, naming, ports
from tools.rig.ways import Setup
from tools.setup.paths import DOCS

LAB = catalog.find("own-proxy")
PROXIES = mistakes.SERVERS
slow = pytest.mark.slow("own-proxy")

# What the handout describes in its first level, and no more.
FIRST_PROXY = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    client = listener.accept()[0]
    with client, socket.create_connection(sys.argv[2].split(":")) as upstream:
        upstream.sendall(client.recv(9999))
        while piece := upstream.recv(9999):
            client.sendall(piece)
"""


@pytest.fixture
def first_proxy(tmp_path):
    path = tmp_path / "my proxy"
    path.write_text(f"#!{sys.executable}\n{FIRST_PROXY}")
    path.chmod(0o755)
    return path


@pytest.fixture
def failures(ladder, tmp_path):
    def run(*arguments):
        done = ladder("check", "--lab", LAB.name, "--json", tmp_path / "results.json", *arguments)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        cases = json.loads((tmp_path / "results.json").read_text())["cases"]
        return [case["name"] for case in cases if case["status"] in ("failed", "could not tell")]

    return run


def test_every_case_has_a_wrong_proxy_and_a_source():
    cases = runner.cases_of(LAB.levels)
    assert {mistake.case for mistake in mistakes.of(LAB)} == {case.name for case in cases}
    assert all(case.rule and re.match(r"RFC 911\d, |this lab", case.source) for case in cases)


def test_the_starter_speaks_of_a_proxy():
    text = b"".join(starter.starter(LAB).values()).lower()
    assert b"upstreams" in text and b"serve" not in text


def test_level_one_needs_nothing_from_a_later_level(failures, first_proxy):
    assert failures(first_proxy, "--level", "2") == ["2.request-hop-fields"]


def test_a_failure_shows_the_whole_head_that_the_upstream_sent(ladder, first_proxy):
    done = ladder("check", first_proxy, "--lab", LAB.name, "--tests", "2.reply-hop-fields")
    assert re.search(r"It replied 'HTTP/1.1 200 OK.*close.*X-Ho: 3", " ".join(done.stdout.split()))


def test_attach_plays_the_upstream_of_a_running_proxy(failures, first_proxy, tmp_path):
    program = building.built(naming.resolve(str(first_proxy)))
    with (
        ports.reserved() as port,
        launch.started(program, Setup(tmp_path, upstreams=(f"127.0.0.1:{port}",))) as proxy,
    ):
        flags = ["--attach", str(proxy.port), "--upstream", str(port), "--level", "2"]
        assert failures(*flags) == ["2.request-hop-fields"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "nginx", "--lab", "own-proxy"], "nginx is not a proxy"),
        (["check", "--attach", "1", "--lab", "own-proxy"], "--upstream PORT"),
        (["watch", "first", "--case", "own-proxy/via"], "is not a proxy"),
    ],
)
def test_bad_usage_is_named(ladder, arguments, message):
    done = ladder(*arguments)
    assert done.returncode == 2 and message in done.stderr


def listed_failures(proxy):
    rows = re.findall(rf"(?m)^\| {proxy}\b.*", (DOCS / "labs" / "own-proxy.md").read_text())
    assert rows
    return sorted(re.findall(r"`(\d\.[\w-]+)`", "".join(rows)))


@slow
@pytest.mark.parametrize(("name", "file"), [("nginx", "nginx-proxy.sh"), ("HAProxy", "haproxy.sh")])
def test_a_real_proxy_fails_only_what_the_handout_lists(failures, name, file):
    assert sorted(failures(PROXIES / file, "--all")) == listed_failures(name)


@slow
@pytest.mark.parametrize(
    ("name", "compiler", "file"),
    [("Go", ["go", "build"], "proxy.go"), ("C", ["cc", "-pthread"], "proxy.c")],
)
def test_a_proxy_without_a_cache_fails_only_what_is_listed(
    failures, tmp_path, name, compiler, file
):
    subprocess.run([*compiler, "-o", tmp_path / "proxy", PROXIES / file], check=True)
    assert sorted(failures(tmp_path / "proxy", "--level", "8", "--all")) == listed_failures(name)


@slow
def test_a_folder_is_checked_watched_handed_in_and_graded(ladder, folder_of, tmp_path):
    folder = folder_of(LAB.name)
    [wrong] = [one for one in mistakes.of(LAB) if one.title == "there is no Via"]
    for name, content in wrong.files.items():
        (folder / name).write_bytes(content)

    assert "FAILED   2.via" in ladder("check", folder, "--tests", "2.via").stdout
    results = tmp_path / "results.json"
    done = ladder("lab", "check", folder, "--checkpoints", "1-2", "--json", results)
    assert json.loads(results.read_text())["score"] == 50
    assert "--case own-proxy/2.via" in done.stdout

    done = ladder("watch", "--binary", folder, "--case", "via", "--out", tmp_path / "watch")
    assert "The case fails here: at the upstream, Via" in done.stdout
    page = (tmp_path / "watch" / "watch.html").read_text()
    assert "upstream 1 (connection 1) receives" in page and "send to upstream 1" in page

    (handed := tmp_path / "class").mkdir()
    subprocess.run([folder / "check", "--pack"], cwd=folder, check=True)
    (folder / "own-proxy-hand-in.zip").rename(handed / "Ida Holm.zip")
    flags = ["--lab", LAB.name, "--checkpoints", "1-2", "--out", tmp_path / "marks"]
    assert ladder("lab", "grade", handed, *flags).returncode == 0
    assert "Ida Holm.zip,own-proxy,50," in (tmp_path / "marks" / "marks.csv").read_text()
