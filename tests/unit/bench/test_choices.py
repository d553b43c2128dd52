import pytest

from tools.bench import command, machine
from tools.bench.choices import choose, parse_url
from tools.bench.suites import SUITES
from tools.bench.suites.keepalive import thread_counts
from tools.bench.trial import is_load_bound
from tools.rig.server import Server
from tools.setup.arguments import Parser
from tools.setup.errors import UsageError


def chosen(*words):
    parser = Parser()
    command.add_arguments(parser)
    return choose(parser.parse_args(words))


def peers(*words):
    choices = chosen(*words)
    return [peer.name for peer in choices.peers_in(choices.suites[0])]


def test_quick_alone_is_the_overview_and_no_word_is_everything():
    assert [suite.name for suite in chosen("--quick").suites] == ["overview"]
    assert [suite.name for suite in chosen().suites] == list(SUITES)


def test_peers_come_only_when_asked_for():
    assert peers("--quick") == ["nginx"]
    assert peers("--quick", "--peers", "none") == peers("http") == []
    assert peers("broker", "--peers") == ["zeromq", "rabbitmq", "nats"]
    assert peers("Keep-Alive", "--peers", "H2O,", "nginx") == ["nginx", "h2o"]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["--stages", "6"], ["06-io-uring-tuned"]),
        (["--stages", "6", "--variants"], ["06-io-uring-tuned", "06-io-uring-tuned --spin 200"]),
    ],
)
def test_named_stages_come_without_their_variants_unless_asked(bench, words, names):
    choices = chosen("broker", *words)
    bench.stages, bench.variants = choices.stages, choices.variants
    assert [each.name for each in SUITES["broker"].plan(bench)[0].contenders] == names
    assert chosen("broker").variants


def test_a_stage_may_have_flags():
    choices = chosen("http", "--stages", "2", "2 --queue mutex", "3 --sketch", "nginx")
    assert [stage.number for stage in choices.stages] == [2]
    assert list(choices.added) == ["02-thread-pool --queue mutex", "03-epoll sketch"]
    assert [peer.name for peer in choices.peers] == ["nginx"]


def test_stages_as_people_type_them():
    stages = chosen("http", "--stages", "5,Epoll", "stages/03-epoll/").stages
    assert [stage.name for stage in stages] == ["03-epoll", "05-io-uring"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["htp"], "no suite 'htp'"),
        (["--peers", "http"], "put the suite before"),
        (["http", "--peers", "nats"], "not a peer here"),
        (["http", "--rounds", "0"], "1 to 100"),
        (["http", "--binary", "/"], "not a program"),
        (["idle", "--url", "127.0.0.1:1"], "--url works with"),
        (["http", "--url", "https://127.0.0.1/"], "without TLS"),
        (["http", "--url", "http://me:secret@127.0.0.1/"], "or a password"),
        (["http", "--url", "127.0.0.1:port"], "not a URL"),
    ],
)
def test_mistakes_are_named(words, message):
    with pytest.raises(UsageError, match=message):
        chosen(*words)


def test_urls_as_people_type_them():
    assert parse_url("localhost:8080") == (Server("localhost", 8080), "/")
    assert parse_url(" HTTP://[::1]/a b%20é?x=1#y ") == (Server("::1", 80), "/a%20b%20%C3%A9?x=1")


@pytest.mark.parametrize(
    ("threads", "cores", "server", "load"),
    [
        (1, [[0]], (0,), (0,)),
        (1, [[0, 1]], (0,), (1,)),
        (1, [[0, 2], [1, 3]], (0,), (1, 3)),
        (2, [[4], [5], [6]], (4, 5), (6,)),
        (4, [[0], [1]], (0, 1), (0, 1)),
    ],
)
def test_server_and_load_are_apart_whenever_they_can_be(threads, cores, server, load):
    assert machine.place(threads, cores) == machine.Placement(server, load)


def test_the_thread_sweep_ends_at_the_last_core():
    assert [thread_counts(n) for n in (1, 2, 6)] == [[1], [1, 2], [1, 2, 4, 6]]


def test_the_load_is_the_limit_when_it_runs_out_of_cpu_first():
    assert is_load_bound(98, 60, shared=False)
    assert is_load_bound(60, 38, shared=True)
    assert not is_load_bound(60, 38, shared=False)
    assert not is_load_bound(90, 99, shared=False)
