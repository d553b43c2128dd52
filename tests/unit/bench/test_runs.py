"""The harness at work on real processes. These need the build's http-probe."""

import re
from functools import partial

import pytest

from tools.bench import contenders, loads, runner
from tools.bench.contenders import Contender
from tools.bench.plan import Experiment
from tools.bench.progress import Progress
from tools.bench.results import SuiteResults
from tools.bench.suites import idle, runs
from tools.rig import building, launch, naming, site
from tools.rig.server import Server
from tools.rig.ways import Setup
from tools.setup.errors import UnavailableError


def run(bench, *experiments, results=None):
    results = results or SuiteResults("test", seed=1)
    runner.run_suite(bench, list(experiments), results, Progress(1))
    return results


def add(bench, programs):
    for name, path in programs.items():
        subject = naming.resolve(str(path))
        bench.add(name, subject, building.built(subject))


def probe(trial):
    with runs.serving(trial, "4K", connections=2) as (server, resource):
        trial.measure(server, loads.probe(server, resource, requests=20))


def test_a_students_server_is_measured_and_no_path_is_stored(bench, fake_server, tmp_path):
    add(bench, {"binary:mine": fake_server()})
    [cell] = run(bench, Experiment({}, bench.contenders("http"), probe, 2, 1)).cells
    assert cell.void is None and cell.runs["requests"] == [20, 20]
    for metric in ("cpu_us", "load_cpu_us", "peak_mib", "switches", "p99_us"):
        assert [value > 0 for value in cell.runs[metric]] == [True, True], metric
    assert "None' http --port PORT --threads 1 --root SCRATCH/site" in cell.commands["server"]
    assert "--port PORT" in cell.commands["load"] and str(tmp_path) not in str(cell.commands)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("404", "404 Not Found"), ("one bit", "wrong body"), ("crash", "exited with 3.*out of luck")],
)
def test_a_fault_voids_that_cell_alone(bench, fake_server, capsys, fault, reason):
    add(bench, {"bad": fake_server(fault), "good": fake_server()})
    bad, good = run(bench, Experiment({}, bench.contenders("http"), probe, 1, 1)).cells
    assert re.search(reason, bad.void) and good.values("cpu_us")
    assert "VOID: bad" in capsys.readouterr().err


def test_every_http_server_gets_one_port_so_that_time_wait_stays_bounded(bench, fake_server):
    def note_port(trial):
        with runs.serving(trial, "4K", connections=1) as (server, _):
            trial.figures["port"] = server.port

    add(bench, {"one": fake_server(), "other": fake_server()})
    cells = run(bench, Experiment({}, bench.contenders("http"), note_port, 2, 1)).cells
    assert [cell.values("port") for cell in cells] == [[bench.http_port] * 2] * 2


def test_a_load_that_a_server_cannot_take_has_a_reason_and_is_not_void(bench, fake_server):
    add(bench, {"first": fake_server("hangs up")})
    [cell] = run(bench, Experiment({}, bench.contenders("http"), runs.wrk("4K", 0.1), 2, 1)).cells
    assert (cell.void, cell.runs) == (None, {}) and "second request" in cell.unable


@pytest.mark.parametrize("is_stage", [False, True])
def test_a_lost_pipelined_request_is_a_fault_only_in_a_stage(
    bench, fake_server, monkeypatch, is_stage
):
    monkeypatch.setattr(runs, "ASK_SECONDS", 0.2)
    subject = naming.resolve(str(fake_server("no pipelining")))
    program = building.built(subject)
    contender = Contender("lossy", program, naming.resolve("03") if is_stage else subject)
    [cell] = run(bench, Experiment({}, [contender], runs.wrk("1K", 0.1, depth=4), 1, 1)).cells
    assert "4 pipelined requests" in (cell.void if is_stage else cell.unable)


KEEP_ALIVE = """
def serve(client):
    for line in client.makefile("rb"):
        if line == b"\\r\\n":
            client.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nhi")
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
"""


def test_a_server_that_forks_for_each_client_is_known_to(bench, own_server):
    serve = "client.close() if os.fork() else (serve(client), os._exit(0))"
    add(bench, {"forks": own_server(serve, KEEP_ALIVE)})
    assert bench.added[0].forks and contenders.MANY not in bench.added[0].lacks


def test_a_server_that_would_starve_most_connections_gets_no_such_load(bench, own_server):
    serve = "with __import__('contextlib').suppress(OSError): serve(client)"
    add(bench, {"pool": own_server(serve, KEEP_ALIVE + "os.fork(); os.fork()")})
    assert "only 4 of 100" in bench.added[0].lacks[contenders.MANY] and not bench.added[0].forks


def test_an_unavailable_server_gives_its_reason(bench, fake_server):
    with pytest.raises(UnavailableError, match=r"^io_uring is blocked here$"):
        add(bench, {"ring": fake_server("blocked")})


def test_a_server_started_elsewhere_has_no_cpu_figure(bench, fake_server, tmp_path):
    site.add(tmp_path / "theirs", "page", b"hello")
    theirs = building.built(naming.resolve(str(fake_server())))

    def measure(trial):
        with runs.serving(trial, "url", connections=2) as (server, resource):
            trial.measure(server, loads.probe(server, resource, requests=20))

    with launch.started(theirs, Setup(tmp_path / "theirs")) as server:
        bench.remote = Server(server.host, server.port), "/page"
        [cell] = run(bench, Experiment({}, bench.contenders("http"), measure, 1, 1)).cells
    assert cell.values("rate") and not cell.values("cpu_us")


@pytest.mark.parametrize(("fault", "void"), [(None, None), ("hangs up", "closed 5 of 5")])
def test_idle_connections_must_stay_open(bench, fake_server, fault, void):
    def hold(trial):
        resource = bench.resource("4K")
        with (
            trial.serve(Setup(root=bench.root)) as server,
            idle.idle_connections(server, resource, 5) as connections,
        ):
            trial.figures["held"] = len(connections)
            for connection in connections if fault else ():
                connection.rest()

    add(bench, {"server": fake_server(fault)})
    [cell] = run(bench, Experiment({}, bench.contenders("http"), hold, 1, 1)).cells
    assert void in cell.void if void else cell.values("held") == [5]


def record(order, trial):
    order.append(trial.contender.name)
    trial.figures["rate"] = 1


def test_each_round_has_everyone_once_in_a_new_order(bench):
    order = []
    run(bench, Experiment({}, [*map(Contender, "abcde")], partial(record, order), 4, 1))
    rounds = ["".join(order[start : start + 5]) for start in range(0, 20, 5)]
    assert all(sorted(each) == list("abcde") for each in rounds) and len(set(rounds)) > 1


@pytest.mark.parametrize(("used", "void"), [([25, 40, 25], None), ([40, 25, 40], "about 40%")])
def test_a_cell_is_void_if_half_of_its_rounds_had_another_share(bench, used, void):
    rounds = iter(used)

    def report(trial):
        got = next(rounds)
        trial.figures |= {"share_used": got, "share_missed": float(got != trial.share)}

    [cell] = run(bench, Experiment({"share": 25}, [Contender("a")], report, 3, 1)).cells
    assert void in cell.void if void else cell.void is None


def test_the_loads_own_words_are_kept_from_the_median_round(bench):
    rates = iter([30, 50, 10, 40, 20])

    def report(trial):
        trial.figures["rate"] = rate = next(rates)
        trial.quoted = [f"rate {rate}"]

    [cell] = run(bench, Experiment({}, [Contender("a")], report, 5, 1)).cells
    assert cell.quoted == ["rate 30"]


def test_an_interruption_keeps_the_finished_cells(bench):
    def interrupt(trial):
        raise KeyboardInterrupt

    results = SuiteResults("test")
    finished = Experiment({"step": 1}, [Contender("a")], partial(record, []), 3, 1)
    cut_short = Experiment({"step": 2}, [Contender("a")], interrupt, 3, 1)
    with pytest.raises(KeyboardInterrupt):
        run(bench, finished, cut_short, results=results)
    assert [cell.runs for cell in results.cells] == [{"rate": [1, 1, 1]}]
    assert not results.complete
