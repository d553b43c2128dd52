"""./ladder watch on real servers."""

import json
import re
import shlex
import shutil
import socket
from itertools import groupby
from pathlib import Path

import pytest

from tests.unit.tools.truth import untruths
from tools.rig import building, naming
from tools.rig.recording import model
from tools.rig.server import raise_descriptor_limit
from tools.setup import build, stages
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS, ROOT
from tools.watch import lanes, page, perfetto, still
from tools.watch.command import recorded
from tools.watch.findings import findings
from tools.watch.scenes import IDLE_CLIENTS, SCENES

slow = pytest.mark.slow("scenes")
PLAIN_SCENES = ["slow-client", "crowd", "burst"]
WHOLE_REQUEST = "[*iter(client.makefile('rb').readline, b'\\r\\n')]"


def watch(typed, scene="slow-client"):
    server = naming.resolve(str(typed))
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    if server.stage and server.kind != "lab":
        build.require(server.stage)
        if reason := building.why_not(server.stage):
            pytest.skip(f"{server.stage}: {reason}")
    recording = recorded(server, scene)
    assert untruths(recording) == []
    return recording


def told(recording):
    return " ".join([*recording.problems, *(finding.text for finding in findings(recording))])


def client(recording, name):
    return next(one for one in recording.clients if one.name == name)


def check(recording, scene):
    """What holds for every server that works."""
    assert recording.problems == []
    askers = [one for one in recording.clients if one.role == "client"]
    if scene == "proxy":  # Its slow client never has the whole reply, and the upstream must wait.
        askers.remove(client(recording, "slow"))
        steps = [one.name for one in recording.events if one.who == "upstream 1"]
        assert steps.count("must wait") == 2
    assert askers and {one.outcome for one in askers} <= {"status 200", "7 bytes"}
    for one in askers:
        assert any(e.subject == one.name and "bytes" in e.result for e in recording.events)
    assert [e.text for e in recording.events if re.search("See man 2|do this", e.meaning)] == []
    assert findings(recording)
    drawn = {id(mark.event) for lane in lanes.lanes(recording) for mark in lane.marks}
    assert [one.text for one in findings(recording) if id(one.event) not in drawn] == []
    show = model.Show(scene, [], "", [recording])
    check_nesting(json.loads(perfetto.to_json(show)))


def check_nesting(trace):
    """Perfetto drops a slice that begins inside another of its thread and ends outside it."""
    slices = [entry for entry in trace["traceEvents"] if entry["ph"] == "X"]
    assert slices
    slices.sort(key=lambda entry: (entry["tid"], entry["ts"], -entry["dur"]))
    for _, lane in groupby(slices, lambda entry: entry["tid"]):
        ends = []
        for entry in lane:
            ends = [end for end in ends if end > entry["ts"]]
            assert entry["dur"] >= 0 and all(entry["ts"] + entry["dur"] <= end for end in ends)
            ends.append(entry["ts"] + entry["dur"])


def test_the_first_server_keeps_the_quick_clients_waiting():
    check(recording := watch("First"), "slow-client")
    assert client(recording, "quick 1").answered > client(recording, "slow").asked
    assert re.match(r"Quick 1 and quick 2 .* blocked in recvfrom\(slow\)", told(recording))


def test_stage_01_pays_with_a_thread_for_each_client():
    check(recording := watch("1"), "slow-client")
    assert client(recording, "quick 2").answered < client(recording, "slow").asked
    assert "other threads served them" in told(recording)
    assert "started 3 threads for 3 clients" in told(recording)
    for clone in (call for call in recording.calls if call.name.startswith("clone")):
        served = {name for e in recording.events if e.who == clone.result for name in e.clients}
        assert [*served] == clone.clients


@pytest.mark.parametrize("typed", ["5", "4 --SKETCH"])
def test_a_proactor_leaves_the_slow_client_to_the_kernel(typed):
    check(recording := watch(typed), "slow-client")
    assert recording.thread_count == 1
    assert re.search(r"\(slow\) was waiting in the kernel.* One call, io_", told(recording))


def test_idle_threads_share_a_lane():
    check(recording := watch("1", "crowd"), "crowd")
    assert recording.threads[-1].copies == IDLE_CLIENTS
    assert len(recording.threads) < 10


def test_every_client_of_a_burst_is_accepted_once():
    check(recording := watch("3", "burst"), "burst")
    taken = [call.result for call in recording.calls if call.name == "accept4" and call.clients]
    assert sorted(taken) == sorted(one.name for one in recording.clients)
    assert recording.thread_count == 4
    said = told(recording)
    assert re.search(r"first client, 1 thread woke: thread \d\..* other 8 clients, \d thread", said)


def test_a_wake_up_for_a_client_that_leaves_is_not_counted_against_the_listener():
    for recording in model.load(model.RECORDED / "burst.json").recordings:
        counts = re.findall(r"(\d+) wake-ups? for a new connection", told(recording))
        woken = [call for call in recording.calls if call.sleep and "listener" in call.result]
        assert sum(map(int, counts)) == len(woken) > 0


def test_a_request_crosses_the_brokers_threads():
    check(recording := watch("1", "broker"), "broker")
    assert "The first woke the second with futex()" in told(recording)


def test_a_file_is_named_and_its_folder_is_not():
    check(recording := watch("5", "cold-file"), "cold-file")
    assert "read(cold.bin) = 16,384 bytes" in [event.with_result for event in recording.events]
    assert "ladder-watch" not in model.Show("cold-file", [], "", [recording]).to_json()


@slow
@pytest.mark.parametrize(
    ("chapter", "problem"),
    [
        ("00", r"blocked in recvfrom\(slow\)"),
        ("01", r"blocked in pread64\(cold.bin\).*the disk"),
        ("02", r"100 threads only sleep"),
        ("03", r"every poll lists them all again"),
        ("04", r"blocked in sendfile\(cold.bin\).*the disk"),
        ("05", r"blocked in io_submit.*the disk"),
        ("06", r"A receive ends with its message"),
    ],
)
def test_a_chapters_first_command_shows_its_problem_every_time(chapter, problem):
    [text] = map(Path.read_text, DOCS.glob(f"stages/{chapter}-*.md"))
    _, command, before, after, *option = shlex.split(text.split("```sh\n")[1].split("\n")[0])
    assert command == "watch"
    for _ in range(5):
        assert re.search(problem, told(watch(before, *option[1:])))
        assert not re.search(problem, told(watch(after, *option[1:])))


@slow
@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("stage", stages.all_stages(), ids=str)
def test_every_stage_plays_every_scene(stage, scene):
    check(watch(stage, scene), scene)


@slow
@pytest.mark.parametrize("case", ["3.two-pieces", "5.slow-reader"])
@pytest.mark.parametrize("typed", ["1", "3", "5"])
def test_a_case_that_passes_is_told_in_order(typed, case):
    assert watch(typed, case).failure == ""


@slow
@pytest.mark.parametrize("scene", PLAIN_SCENES)
@pytest.mark.parametrize("typed", ["poll", *(f"{stage} --sketch" for stage in stages.all_stages())])
def test_every_sketch_plays_the_plain_scenes(typed, scene):
    check(watch(typed, scene), scene)


@slow
def test_a_labs_folder_is_built_and_only_read(ladder, tmp_path):
    folder = tmp_path / "my lab"
    assert ladder("lab", "start", "epoll", folder).returncode == 0
    before = sorted(folder.rglob("*"))
    try:
        said = told(watch(folder))
    except LadderError as error:  # It may end before we have seen it listen.
        said = str(error)
    assert "is not written yet" in said
    for source in stages.resolve("epoll").folder.glob("[ces][!k]*.?pp"):
        shutil.copy(source, folder / source.relative_to(ROOT))
    check(watch(folder), "slow-client")
    assert sorted(folder.rglob("*")) == before


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("tools.rig.script.PATIENCE_SECONDS", 1)
    monkeypatch.setattr("tools.rig.script.SETTLE_SECONDS", 0.1)


@pytest.mark.parametrize(
    ("serve", "expected"),
    [
        ("client.recv(999); client.recv(999)", r"no reply.*still blocked in recvfrom\(warm-up\)"),
        ("client.recv(999); sum(iter(int, 1))", r"spins in its own code: after recvfrom\(warm-up"),
        ("sum(iter(os.getppid, 0))", r"spins: getppid\(\)"),
        ("client.recv(999); sys.exit('oh no')", "exited with 1, and said: oh no"),
        ("client.recv(999); os.abort()", r"was killed \(Aborted\)"),
    ],
)
@pytest.mark.usefixtures("impatient")
def test_a_broken_server_gives_a_recording_that_shows_where(own_server, serve, expected):
    assert re.search(expected, told(watch(own_server(serve))))


def test_a_server_that_never_sleeps_is_still_seen_to_serve(own_server):
    start = """
import select
real = socket.create_server(("127.0.0.1", 0))
class listener:
    def accept():
        while not select.select([real], [], [], 0)[0]: pass
        return real.accept()"""
    recording = watch(own_server(f"{WHOLE_REQUEST}; reply(client)", start), "burst")
    assert {one.outcome for one in recording.clients} == {"status 200"}
    assert any(call.text == "sendto(alone)" for call in recording.calls)


@pytest.mark.usefixtures("impatient")
def test_the_log_has_a_limit(own_server, monkeypatch):
    monkeypatch.setattr("tools.rig.recording.tracer.MAX_LOG_BYTES", 200_000)
    recording = watch(own_server("pass", start="sum(iter(os.getppid, 0))"))
    assert {call.name for call in recording.calls} == {"getppid"}
    assert "never listened" in told(recording) and "own code" not in told(recording)


def test_a_server_that_reads_only_once_is_found_out(own_server):
    recording = watch(own_server("client.recv(999); reply(client)"))
    assert "answered slow before its request was complete" in told(recording)


def test_a_server_that_never_listens_gives_its_last_calls(own_server, monkeypatch):
    monkeypatch.setattr("tools.rig.launch.START_SECONDS", 2)
    recording = watch(own_server("pass", start="os.read(os.pipe()[0], 1)"))
    assert re.search(r"never listened.*blocked in read\(pipe\)", told(recording))


def test_a_server_may_take_no_arguments_and_fork(own_server):
    start = "assert len(sys.argv) == 1; listener = socket.create_server(('127.0.0.1', 0))"
    serve = f"client.close() if os.fork() else ({WHOLE_REQUEST}, reply(client), os._exit(0))"
    assert "started 3 children for 3 clients" in told(watch(own_server(serve, start)))


def test_a_case_ends_at_its_failure_and_the_check_gives_the_command(ladder, own_server, tmp_path):
    program = own_server(f"{WHOLE_REQUEST}; reply(client)")
    said = ladder("check", program, "--level", "2").stdout
    words = shlex.split(re.search(r"Watch it fail: \./ladder (.*)", said)[1])
    shown = ladder(*words, "--out", tmp_path).stdout
    assert re.search("The case fails here: .*the body has 2 bytes", shown)
    assert 'class="band failure"' in (tmp_path / "watch.html").read_text()
    passing = watch(program, "1.head")
    assert (passing.failure, passing.is_complete) == ("", True)


@slow
@pytest.mark.parametrize("typed", ["1", "5"])
def test_a_case_with_thousands_of_connections_shows_a_sample(typed):
    raise_descriptor_limit()
    recording = watch(typed, "8.few-threads")
    assert ("threads" in recording.failure) == (typed == "1") and recording.is_complete
    assert sum(one.copies for one in recording.clients) >= (200 if typed == "1" else 10_000)
    assert len(recording.clients) <= 11 and len(recording.threads) <= 16
    assert len(recording.events) < 20_000 and recording.gap
    last = recording.clients[-2].name
    assert any(event.subject == last for event in recording.events)


def test_a_server_that_ends_at_once_says_why(own_server):
    with pytest.raises(LadderError, match=r"exited with 1, and said: no luck"):
        watch(own_server("pass", start="sys.exit('no luck')"))


def test_the_command_writes_both_files_and_leaves_nothing_running(ladder, own_server, tmp_path):
    start = f"""
listener = socket.create_server(("127.0.0.1", 0))
open({str(tmp_path / "port")!r}, "w").write(str(listener.getsockname()[1]))
if os.fork() == 0: os.setsid(); os.read(os.pipe()[0], 1)"""
    program = own_server(f"{WHOLE_REQUEST}; reply(client)", start)
    words = ["3", "--binary", program.name, "--scene", "Slow_Client", "--out", "my page"]
    for _ in range(2):  # The second run replaces the files of the first.
        result = ladder("watch", *words, cwd=program.parent)
        assert result.returncode == 0
    assert re.search(r"^my server: 2 threads, \d+ system calls", result.stdout, re.MULTILINE)
    out = program.parent / "my page"
    assert (out / "watch.html").read_text().count('class="server"') == 2
    check_nesting(json.loads((out / "trace.json").read_text()))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int((tmp_path / "port").read_text())))


@pytest.mark.parametrize("name", ["watch.html", "trace.json"])
def test_a_file_that_is_not_ours_is_kept(ladder, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert ladder("watch", "3", "--out", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a stage"),
        (["3", "--scene", "storm"], "slow-client"),
        (["3", "--sketch", "--scene", "broker"], "03-epoll sketch has one page"),
        (["3 --accept 'shared"], "quotation"),
        (["3 --accept nobody"], "nobody"),
        (["first", "--scene", "broker"], "has one page"),
        (["3 --sketch --threads 2"], "takes no flags"),
        (["--binary", "absent"], "no file or folder absent"),
        (["--binary", ROOT / "README.md"], "not a program"),
        (["3", "--out", ROOT / "README.md"], "not a folder"),
        (["3", "--record", "../x"], "letters"),
        (["3", "--case", "5.slow-raeder"], "try 5.slow-reader"),
        (["3"] * 13, "12 servers"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(ladder, arguments, words):
    result = ladder("watch", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr


def test_text_from_a_program_stays_text(own_server):
    markup = "</script><u>'\\\""
    program = own_server(f'client.recv(999); reply(client, b"{markup}"); sys.exit("{markup}")')
    program = program.rename(program.with_name("<u>"))
    show = model.Show("slow-client", [str(program)], "", [watch(program)])
    for text in (page.document(show), still.draw(show)):
        assert "&lt;u&gt;" in text and "<u>" not in text


@pytest.mark.parametrize("path", sorted(model.RECORDED.glob("*.json")), ids=lambda path: path.stem)
def test_the_books_pictures_are_those_of_its_recordings(path):
    show = model.load(path)
    assert show.to_json() == path.read_text()
    assert still.draw(show) == path.with_suffix(".svg").read_text(), "run ./ladder docs fill"
    for recording in show.recordings:
        assert untruths(recording) == []
        check(recording, show.scene)
    if show.scene == "cold-file":  # Or a reader would blame a server for the disk's delay.
        waits = [client(recording, "cold").wait for recording in show.recordings]
        assert max(waits) < 1.5 * min(waits), "the disk's delays differ; record it again"


def test_the_check_finds_a_read_that_comes_before_its_client():
    recording = model.load(model.RECORDED / "first.json").recordings[0]
    read = next(one for one in recording.calls if one.text == "recvfrom(slow)")
    step = next(one for one in recording.events if one.name == "starts")
    step.start = step.end = read.end + 1
    assert any("recvfrom(slow) = 16 bytes" in line for line in untruths(recording))


def test_a_page_with_a_scene_has_its_picture_too():
    used = []
    for path in DOCS.rglob("*.md"):
        text = re.sub(r"(?ms)^```.*?^```", "", path.read_text())
        names = re.findall(r"(?m)^<!-- \{\{ scene (\S+) \}\}", text)
        assert names == re.findall(r"scenes/(\S+)\.svg\)", text) and len(names) <= 1
        used += names
    assert "first" in used
