"""`bench load` against servers whose behaviour is known. These need the build's load-generator.

A busy machine only makes times longer, so each test of a time asks for a lower bound.
"""

import re
import signal
import socketserver
import threading
import time
from dataclasses import replace

import psutil
import pytest

from tools.bench import busy, compare, doubts, output, report, runner, tables
from tools.bench.contenders import Contender
from tools.bench.progress import Progress
from tools.bench.results import LOAD, Cell, Results, SuiteResults
from tools.bench.sweep import experiments, generator, knee, protocol
from tools.bench.sweep.flags import CLOSED, Design
from tools.rig import building, naming
from tools.rig.server import Server
from tools.setup.errors import UsageError

FILES = {"--request": b"ask\n", "--reply": b"done\n"}
LINE_SERVER = """#!/usr/bin/env python3
import socket, sys

listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    client, _ = listener.accept()
    for line in client.makefile():
        client.sendall(b"done\\n")
"""


@pytest.fixture
def measure(bench):
    """Runs a load once on a server that answers its nth line with `answer(n, line)`."""

    def run(answer, rate, connections=1, milliseconds=200, depth=1, **more):
        count, one_at_a_time = 0, threading.Lock()

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                nonlocal count
                for line in self.rfile:
                    with one_at_a_time:
                        count += 1
                        reply = answer(count, line)
                    if reply is None:
                        return
                    self.wfile.write(reply)

        levels = {"rate": [rate], "connections": [connections], "depth": [depth]}
        design = Design(levels, milliseconds, **{"files": FILES, **more})
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
            server.handle_error = lambda *_: None  # A client that gives up resets its connection.
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                return run_once(
                    bench, design, Contender("known", remote=Server(*server.server_address))
                )
            finally:
                server.shutdown()

    return run


def run_once(bench, design, contender):
    [(case, point, those)] = experiments.cases(bench, design, [contender])
    experiment = experiments.experiment(design, case, replace(point, timeout=1), those, False)
    results = SuiteResults(LOAD)
    runner.run_suite(bench, [replace(experiment, rounds=1)], results, Progress(1))
    return results.cells[0]


def after(seconds, reply=b"done\n"):
    time.sleep(seconds)
    return reply


def figure(cell, metric):
    [value] = cell.values(metric)
    return value


def test_latency_counts_from_when_a_request_was_due(measure):
    # Request n of 60 is due near n * 3.3 ms, and cannot be answered before n * 5 ms.
    cell = measure(lambda *_: after(0.005), rate=300)
    assert figure(cell, "p10_us") >= 5000 and figure(cell, "max_us") >= 100_000
    assert figure(cell, "rate") <= 200 and figure(cell, "waited") > 50


def test_a_slow_server_with_no_queue_serves_all_that_is_offered(measure):
    cell = measure(lambda *_: after(0.15), rate=10, milliseconds=100)
    assert figure(cell, "rate") == 10


def test_a_closed_loop_keeps_connections_times_depth_under_way(measure):
    cell = measure(lambda *_: after(0.001), CLOSED, connections=2, depth=4)
    assert figure(cell, "in_system") == 8 and figure(cell, "rate") <= 1000


def test_a_percentile_without_enough_samples_is_not_given(measure):
    cell = measure(lambda *_: b"done\n", rate=500, connections=4)
    assert figure(cell, "samples") == 100 and figure(cell, "p90_us") > 0
    table = tables.of_case([cell], ["p95_us", "p999_us"])
    assert table.rows == [["known", "too few", "too few"]] and "10,000 for p99.9" in table.notes[0]


@pytest.mark.parametrize(
    ("tenth", "reason"),
    [
        (b"dome\n", r'wrong at byte 2: expected "done\\n" and got "dome\\n"'),
        (b"done\r\n", r'got "done\\r\\n"'),
        (b"done\ndone\n", r'also sent "done\\n"'),
        (b"", r"1 of \d+ requests never got a reply"),
        (None, "closed a connection before a whole reply"),
    ],
)
def test_one_bad_reply_voids_the_cell(measure, tenth, reason):
    cell = measure(lambda n, _: tenth if n == 10 else b"done\n", rate=200, connections=2)
    assert re.search(reason, cell.void)


def test_requests_without_a_reply_make_the_latency_a_lower_bound(measure):
    overloaded = measure(lambda *_: after(0.02), rate=500)
    assert figure(overloaded, "unsent") >= 75 and tables.entry(overloaded, "p50_us")[0] == "≥"
    impatient = measure(lambda *_: after(0.02), rate=50, connections=2, patience_ms=10)
    assert (figure(impatient, "gave_up"), figure(impatient, "rate")) == (100, 0)
    assert tables.figure(impatient, "mean_us").startswith("at least")


def test_refusals_and_slow_requests_are_counted_apart(measure):
    def answer(_n, line):
        return after(0.03) if line == b"slow\n" else b"done\n"

    slow = FILES | {"--slow-request": b"slow\n", "--slow-reply": b"done\n"}
    cell = measure(answer, 200, connections=4, milliseconds=500, files=slow, slow_one_in=50)
    assert figure(cell, "samples") == 98 and figure(cell, "slow_mean_us") >= 30_000
    refusing = FILES | {"--refusal": b"do not\n"}
    cell = measure(lambda n, _: b"do not\n" if n % 4 else b"done\n", 40, 1, 500, files=refusing)
    assert (figure(cell, "refused"), figure(cell, "samples")) == (75, 5)


def test_a_generator_that_falls_behind_says_so(measure):
    def answer(n, _line):
        if n == 6:  # The first five open the connections.
            [ours] = [p for p in psutil.Process().children() if p.name() == generator.TARGET]
            ours.send_signal(signal.SIGSTOP)
            threading.Timer(0.3, ours.send_signal, [signal.SIGCONT]).start()
        return b"done\n"

    cell = measure(answer, rate=100, connections=4, milliseconds=400)
    assert tables.entry(cell, "p50_us").endswith(doubts.LATE)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(None, None), ("404", "404 Not"), ("one bit", "at byte 4095"), ("crash", "exited with 3")],
)
def test_http_replies_are_checked(bench, fake_server, fault, reason):
    subject = naming.resolve(str(fake_server(fault)))
    bench.add("mine", subject, building.built(subject))
    cell = run_once(bench, Design({"rate": [100], "connections": [2]}, 100), bench.added[0])
    assert reason in cell.void if reason else figure(cell, "requests") == 10


@pytest.mark.parametrize("depth", [1, 4])
def test_a_peer_is_told_whether_the_load_is_pipelined(bench, fake_server, depth):
    told = []
    program = building.built(naming.resolve(str(fake_server())))
    program.ways.insert(0, lambda setup, _folder: told.append(setup.pipelined))
    design = Design({"rate": [100], "connections": [1], "depth": [depth]}, 100)
    run_once(bench, design, Contender("peer", program))
    assert told == [depth > 1]


def test_a_program_with_its_own_protocol_is_given_a_port(bench, tmp_path):
    (path := tmp_path / "server").write_text(LINE_SERVER)
    path.chmod(0o755)
    contender = protocol.contender("mine", naming.resolve(str(path)), "", bench)
    cell = run_once(bench, Design({"rate": [100], "connections": [1]}, 100, files=FILES), contender)
    assert figure(cell, "requests") == 10 and str(tmp_path) not in str(cell.commands)


def curve(*medians, served=10_000, lag=1):
    return [
        Cell(
            "a <b>",
            {"offered": rate},
            {"p50_us": [us], "lag_p50_us": [lag], "rate": [min(rate, served)], "samples": [rate]},
        )
        for rate, us in zip((100, 200, 300, 400), medians, strict=True)
    ]


def test_the_knee():
    assert str(knee.find(curve(10, 90, 20, 31))) == "between 300 and 400"
    assert str(knee.find(curve(10, 10, 10, 10, served=200))) == "between 200 and 300"
    assert str(knee.find(curve(10, 10, 20, 30))) == "over 400: not reached"
    assert str(knee.find(curve(10, 10, 20, 90, lag=40))) == "over 300: the generator fell behind"


def test_rounds_that_disagree_widen_the_knee():
    cells = curve(10, 10, 10, 90)
    cells[2].runs |= {"p50_us": [10, 90, 90], "rate": [300] * 3}
    assert str(knee.find(cells)) == "between 200 and 400"
    cells[1].runs["p50_us"] = [90]
    assert str(knee.find(cells)) == "between 100 and 400"
    cells[1].runs["p50_us"] = [10]
    assert str(knee.find(cells[:3])) == "over 200, and then too noisy to tell"


def test_two_loads_are_compared_by_their_speed_and_with_their_warnings():
    runs = {"share_used": [25], "share_missed": [0], "rate": [9], "p50_us": [9], "cpu_us": [9]}
    cells = [Cell("mine", {"offered": 100, "share": 25}, runs)]
    a, b = (SuiteResults(LOAD, cells=cells, notes=notes) for notes in ([], [busy.WARNING]))
    (_, both), *found = compare.compare(Results({LOAD: a}), Results({LOAD: b}))
    assert both.notes == [f"B: {busy.WARNING}"]
    shown = [title.rpartition(": ")[2] for title, _ in found]
    assert shown == ["Requests/s", "Median latency, µs", "Server CPU per request, µs"]


def test_a_second_experiment_does_not_replace_the_first(tmp_path):
    output.save(tmp_path, SuiteResults(LOAD, complete=True, cells=curve(10, 10, 10, 10)))
    with pytest.raises(UsageError, match="another --out"):
        output.check(tmp_path, [LOAD], quick=False)


def test_the_report_has_the_curve_the_distribution_and_the_command():
    suite = SuiteResults(LOAD, flags=["--stages", "3 --file read"], cells=curve(10, 10, 20, 90))
    page = report.to_html(Results({LOAD: suite}))
    for text in ("last rate clearly before the knee", "Latency, by percentile", "a &lt;b&gt;"):
        assert text in page
    assert "./ladder bench load --stages &#x27;3 --file read&#x27;" in page
