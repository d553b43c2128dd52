import pytest

from tools.bench import answer, busy, report, scoreboard_chart, terminal
from tools.bench.results import OWN_PAGE, Cell, Results, SuiteResults
from tools.bench.scoreboard import COLUMNS, WITH_CACHE, WITHOUT_CACHE, Scoreboard
from tools.setup.stages import all_stages

RATE, AB_CPU, MEMORY, *_, ECHO = COLUMNS


def suite(*measured, notes=()):
    """From triples of a contender, a load and the runs."""
    cells = [Cell(name, {"load": load}, runs) for name, load, runs in measured]
    return SuiteResults("overview", complete=True, cells=cells, notes=list(notes))


def two_stages(column, first, second, **more):
    runs = [{column.metric: values, **more} for values in (first, second)]
    return suite(("02-thread-pool", column.load, runs[0]), ("03-epoll", column.load, runs[1]))


@pytest.mark.parametrize(
    ("column", "second", "mark"),
    [
        (AB_CPU, [50, 51, 49], "+"),
        (AB_CPU, [200, 210, 190], "-"),
        (RATE, [200, 210, 190], "+"),
        (AB_CPU, [90, 90, 90], ""),
        (AB_CPU, [30, 50, 150], ""),
        (AB_CPU, [50], ""),
    ],
)
def test_only_a_clear_change_is_marked(column, second, mark):
    board = Scoreboard(two_stages(column, [100, 100, 100], second))
    assert (board.mark("02-thread-pool", column), board.mark("03-epoll", column)) == ("", mark)


def test_a_rate_that_the_load_generator_set_is_not_marked():
    board = Scoreboard(two_stages(RATE, [100] * 3, [200] * 3, load_bound=[1] * 3))
    assert board.mark("03-epoll", RATE) == "" and not board.table().best
    [row] = answer.table(Results({"overview": board.results})).rows
    assert row[1:] == ["unknown", "n/a", "The load generator was the limit"]


def test_the_answer_has_the_load_the_figure_and_the_margin():
    results = suite(
        ("01-thread-per-connection", "ab", {"rate": [10, 10, 10]}),
        ("02-thread-pool", "ab", {"rate": [50, 50, 50]}),
        ("03-epoll", "ab", {"rate": [99, 101, 98]}),
        ("nginx", "ab", {"rate": [100, 100, 100]}),
        ("binary:mine", "ab", {"rate": [900, 900, 900]}),
    )
    results.cells[-1].case["file"] = OWN_PAGE
    assert answer.table(Results({"overview": results})).rows == [
        [
            "Requests/s under ab (ab; 3 rounds)",
            "nginx",
            "100",
            "Not clearly ahead of 03; 2.00x better than 02",
        ]
    ]
    assert Scoreboard(results).table().best == {(3, 1)}


def test_each_step_has_a_sentence_and_the_cache_is_a_step_of_its_own():
    board = Scoreboard(
        suite(
            ("nginx", "ab", {"cpu_us": [1] * 3}),
            ("05-io-uring", "ab", {"cpu_us": [40] * 3}),
            (WITH_CACHE, "ab", {"cpu_us": [20] * 3}),
            (WITHOUT_CACHE, "ab", {"cpu_us": [20] * 3}),
            ("05-io-uring", "echo", {"p50_us": [10] * 3}),
            (WITH_CACHE, "echo", {"p50_us": [30] * 3}),
        )
    )
    assert board.rows == ["05-io-uring", WITHOUT_CACHE, WITH_CACHE, "nginx"]
    assert board.steps() == [
        "06 without its cache, against 05, is better in CPU under ab (0.50x), "
        "but worse in the broker's round trip (3.00x).",
        "06-io-uring-tuned, against 06 without its cache, is not clearly different.",
    ]
    assert board.columns == [RATE, AB_CPU, ECHO]


def test_a_busy_machine_gets_a_warning_in_place_of_verdicts(capsys):
    results = two_stages(MEMORY, [100] * 3, [10] * 3)
    results.notes = [f"{busy.WARNING}: very."]
    board = Scoreboard(results)
    assert board.mark("03-epoll", MEMORY) == "" and board.steps() == []
    terminal.show_suite(results)
    assert busy.WARNING in capsys.readouterr().out
    assert busy.WARNING in report.to_html(Results({"overview": results}))


def test_the_whole_ladder_fits_100_columns(capsys):
    names = [*(stage.name for stage in all_stages()), WITHOUT_CACHE, "nginx"]
    measured = []
    for load in {column.load for column in COLUMNS}:
        for number, name in enumerate(names):
            runs = {column.metric: [(10_000, 99_000)[number % 2]] * 3 for column in COLUMNS}
            measured.append((name, load, runs | {"load_bound": [1] * 3}))
    terminal.show_suite(suite(*measured))
    printed = capsys.readouterr().out
    assert "99,000 -" in printed and max(map(len, printed.splitlines())) <= 100


def test_the_narrow_picture_has_the_figures_and_their_marks():
    board = Scoreboard(two_stages(MEMORY, [100] * 3, [10] * 3))
    assert "10.0 +" in scoreboard_chart.draw(board, narrow=True)
