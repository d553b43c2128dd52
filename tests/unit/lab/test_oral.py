"""The questions that ./ladder lab grade writes for an oral exam."""

import csv

import pytest

from tools.lab import mistakes, sandbox, starter

FIRST = b"""
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client, client.makefile("rb") as lines:
        while lines.readline().strip():
            pass
        client.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\nHello")
"""
SHY = b"import sys\nif 'TracerPid:\\t0' not in open('/proc/self/status').read(): sys.exit('no')\n"


@pytest.mark.slow("grader")
def test_the_answers_come_from_each_server_and_change_no_mark(ladder, tmp_path):
    python = mistakes.own_solution("server.py")
    servers = {
        "epoll": mistakes.own_solution("server.c"),
        "first": python | {"server.py": FIRST},
        "shy": python | {"server.py": SHY + FIRST},
    }
    for name, files in servers.items():
        starter.write(tmp_path / "class" / name, files)
    flags = ["--lab", "own-server", "--checkpoints", "1", "--out", tmp_path / "marks"]
    done = ladder(
        "lab", "grade", tmp_path / "class", *flags, *["--no-sandbox"] * bool(sandbox.why_not())
    )
    assert done.returncode == 0, done.stdout + done.stderr
    with (tmp_path / "marks" / "marks.csv").open(encoding="utf-8-sig") as table:
        assert [row["total"] for row in csv.DictReader(table)] == ["100"] * 3

    epoll, first, shy = ((tmp_path / f"marks/oral/{name}.txt").read_text() for name in servers)
    assert "could not be recorded" in shy and "\n1. " not in shy
    if "ptrace" in epoll:
        pytest.skip("this system forbids ptrace")
    assert "1 thread in epoll_" in epoll and "sendto(client 1) = EAGAIN" in epoll
    assert "ECONNRESET" in epoll and "close(file)" in epoll
    assert "1 thread in recvfrom(client 1)" in first and "16 MiB" not in first
    assert all("\n3. " in page and "\n4. " not in page for page in (epoll, first))
    assert "recvfrom" not in (tmp_path / "marks/feedback/first.txt").read_text()
