"""Starting servers that are not ours, and finding their ports."""

import pytest

from tools.rig import building, launch, naming, site
from tools.rig.script import fetch
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, UsageError

SERVE = "client.recv(999); reply(client, open('index.html', 'rb').read())"
# Like node --inspect, it opens its port first, and refuses a request for a page.
DEBUGGER = """
import threading
def refuse(debugger=socket.create_server(("127.0.0.1", 0))):
    while True:
        debugger.accept()[0].sendall(b"HTTP/1.0 400 Bad Request\\r\\n\\r\\n")
threading.Thread(target=refuse).start()
threading.Event().wait(0.3)
listener = socket.create_server(("127.0.0.1", {port}))
"""


def page_of(typed):
    program = building.built(naming.resolve(str(typed)))
    with site.temporary() as served, launch.started(program, Setup(served.root)) as server:
        return fetch(server, "/")


@pytest.mark.parametrize("port", ["int(sys.argv[1])", "0"], ids=["given port", "own port"])
def test_a_debuggers_port_is_not_taken_for_the_servers(own_server, monkeypatch, port):
    monkeypatch.setattr(launch, "ELSEWHERE_SECONDS", 0.05)
    assert page_of(own_server(SERVE, DEBUGGER.format(port=port))) == site.INDEX


@pytest.fixture
def folder(own_server, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "BUILD", tmp_path / "ours")
    folder = own_server(SERVE).parent
    (folder / "build.sh").write_text("mkdir build && cp 'my server' build/server\r\n")
    (folder / "run.sh").write_text('exec "$(dirname "$0")/build/server" "$@"\n')
    return folder


def test_a_folder_is_built_in_a_copy_and_again_after_a_change(folder):
    before = {path: path.read_bytes() for path in folder.rglob("*")}
    assert page_of(folder) == site.INDEX
    assert {path: path.read_bytes() for path in folder.rglob("*")} == before
    (folder / "build.sh").write_text("false\n")
    with pytest.raises(FailedError, match=r"build\.sh failed"):
        page_of(folder)


def test_no_link_lets_a_build_change_the_users_files_or_miss_a_change(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "check.sh").write_text("true\n")
    (folder / "linked").symlink_to(outside)
    with (folder / "build.sh").open("a") as script:
        script.write("touch linked/made; sh linked/check.sh\n")
    assert page_of(folder) == site.INDEX and not (outside / "made").exists()
    (outside / "check.sh").write_text("false\n")
    with pytest.raises(FailedError, match=r"build\.sh failed"):
        page_of(folder)


def test_a_server_may_go_into_the_background(folder):
    (folder / "run.sh").write_text('setsid "$(dirname "$0")/build/server" "$@" &\n')
    assert page_of(folder) == site.INDEX


def test_a_folder_without_a_server_is_named(tmp_path):
    with pytest.raises(UsageError, match="holds no server"):
        naming.resolve(str(tmp_path))
