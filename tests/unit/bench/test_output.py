import csv
import json
import re
from xml.etree import ElementTree

import pytest

from tools.bench import charts, compare, output, report, rerun, results, tables
from tools.bench.results import MissingResultError, Results
from tools.setup import stages
from tools.setup.errors import UsageError

CPU = {"03-epoll": [10, 11, 12], "nginx": [20, 22, 24]}


def test_results_come_back_as_they_were_saved(tmp_path, make_suite):
    suite = make_suite(CPU, commit="abc", skipped={"05-io-uring": "blocked"})
    output.save(tmp_path, suite)
    assert results.load(tmp_path).suite("keepalive") == suite


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format":4}', "has format 4"),
        (
            '{"format":1,"suites":[{"name":"x","cells":'
            '[{"contender":"a","case":{},"runs":{"rate":["9"]}}]}]}',
            "damaged",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_not_replaced(tmp_path, text, message):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        output.check(tmp_path, ["http"], quick=False)


def test_a_rerun_replaces_only_its_own_suite(tmp_path, make_suite):
    for name, commit in (("keepalive", "old"), ("http", "old"), ("keepalive", "new")):
        output.check(tmp_path, [name], quick=False)
        output.save(tmp_path, make_suite(CPU, name, commit=commit))
    stored = results.load(tmp_path).suites.values()
    assert [(s.name, s.commit) for s in stored] == [("http", "old"), ("keepalive", "new")]


def test_an_interrupted_rerun_keeps_both_runs(tmp_path, make_suite):
    output.save(tmp_path, make_suite(CPU, commit="old"))
    elsewhere = output.save(tmp_path, make_suite(CPU, commit="new", complete=False))
    assert results.load(tmp_path).suite("keepalive").commit == "old"
    assert results.load(elsewhere).suite("keepalive").commit == "new"


@pytest.mark.parametrize(
    ("suites", "quick"), [(["keepalive"], True), (["http", "keepalive"], False)]
)
def test_a_full_run_is_not_replaced_by_accident(tmp_path, make_suite, suites, quick):
    output.save(tmp_path, make_suite(CPU))
    with pytest.raises(UsageError, match="another --out"):
        output.check(tmp_path, suites, quick)


def test_someone_elses_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("my essay")
    for folder in (tmp_path, tmp_path / "report.html" / "inside"):
        with pytest.raises(UsageError, match="another --out"):
            output.check(folder, ["http"], quick=False)


def test_tables(make_suite):
    suite = make_suite(CPU)
    table = tables.of_case(suite.select(file="4K"), ["cpu_us", "syscalls"], against="nginx")
    assert table.rows == [
        ["03-epoll", "11.0 ±5%", "n/a", "0.50x"],
        ["nginx", "22.0 ±5%", "n/a", "baseline"],
    ]
    assert table.best == {(0, 1)} and "| **11.0 ±5%** |" in table.markdown()
    assert tables.across(suite.select("nginx"), "cpu_us", "file", spread=False).markdown() == (
        "| File | 4 KiB | 25 KiB |\n|:--|--:|--:|\n| nginx | 22.0 | 44.0 |\n"
    )
    assert tables.figure(suite.cell("nginx", file="25K"), "cpu_us") == "44.0 µs"


def test_a_table_says_what_cannot_be_trusted(make_suite):
    wild = make_suite({"a": [10, 96, 2000]}).select(file="4K")
    assert tables.of_case(wild, ["cpu_us"]).rows == [["a", "96.0 (too noisy)"]]
    once = tables.of_case(make_suite({"a": [1], "b": [2]}).select(file="4K"), ["cpu_us"], "b")
    assert once.rows[0] == ["a", "1.00", "no verdict (0.50x)"] and "one run" in once.notes[0]


def test_a_ratio_that_is_not_the_quotient_of_the_medians_is_explained(make_suite):
    def table(cpu_us):
        return tables.of_case(make_suite(cpu_us).select(file="4K"), ["cpu_us"], against="nginx")

    apart = table({"a": [24, 30, 48], "nginx": [20, 30, 40]})
    assert "1.20x" in apart.rows[0][-1] and "gives 1.00x for a" in apart.notes[0]
    assert table(CPU).notes == []


@pytest.mark.parametrize(
    ("shown", "flags"),
    [
        ([], " --peers nginx,h2o"),
        (["03-epoll", "05-io-uring"], ""),
        (["05-io-uring", "nginx"], " --stages 05 --peers nginx"),
        (["03-epoll --file read"], " --stages 03 --variants"),
    ],
)
def test_the_command_under_a_table_measures_everyone_in_it(make_suite, shown, flags):
    names = ["03-epoll", "03-epoll --file read", "05-io-uring", "nginx", "h2o"]
    suite = make_suite(dict.fromkeys(names, (1, 2, 3)))
    assert rerun.command(suite, suite.select(*shown)) == f"./ladder bench keepalive{flags}"


def test_the_command_has_the_rounds_and_leaves_out_whoever_was_left_out(make_suite):
    suite = make_suite({"03-epoll": [1]}, "overview", flags=["--rounds", "1"], narrowed=True)
    assert rerun.command(suite, suite.cells).endswith(
        "overview --rounds 1 --stages 03 --peers none"
    )


def test_asking_for_what_is_absent_or_ambiguous_is_an_error(make_suite):
    suite = make_suite(CPU)
    for ask in (
        lambda: suite.select("h2o", "nginx"),
        lambda: suite.cell("nginx"),
        lambda: tables.of_case(suite.cells, ["cpu_us"]),
        lambda: charts.lines(suite.cells, "cpu_us", "load"),
        lambda: charts.bars(suite.select(file="4K"), "rate"),
    ):
        with pytest.raises(MissingResultError):
            ask()


def test_every_stage_has_a_colour_and_a_marker_of_its_own():
    names = [stage.name for stage in stages.all_stages()]
    colours, markers = zip(*(charts.STYLES[name] for name in names), strict=True)
    assert len(set(colours)) == len(set(markers)) == len(names)


def test_a_contender_keeps_its_colour_whoever_else_is_charted(make_suite):
    suite = make_suite(CPU)
    alone = charts.bars(suite.select("nginx", file="4K"), "cpu_us", narrow=True)
    together = charts.lines(suite.cells, "cpu_us", "file")
    assert charts.style("nginx")[0] in alone and charts.style("nginx")[0] in together
    assert charts.style("03-epoll")[0] not in alone
    assert "currentColor" in together
    assert "µs" in "".join(ElementTree.fromstring(together).itertext())


def test_the_report_stands_alone_keeps_names_as_text_and_shows_voids(make_suite):
    name = "binary:<script>$a_$&"
    suite = make_suite({**CPU, name: [5, 5, 5]})
    suite.cell("03-epoll", file="4K").void = "got <b>404</b>"
    page = report.to_html(Results({"keepalive": suite}))
    assert "<svg" in page and "binary:&lt;script&gt;$a_$&amp;" in page
    assert "<script" not in page and "<b>" not in page
    assert not re.search(r"""(src|href)=["'](?!#)|url\((?!#)""", page)
    assert "Void cells: 1" in page and "got &lt;b&gt;404" in page


def test_the_csv_has_no_figure_for_a_void_cell(make_suite):
    suite = make_suite(CPU)
    suite.cell("03-epoll", file="4K").void = "wrong, body"
    rows = list(csv.DictReader(report.to_csv(Results({"keepalive": suite})).splitlines()))
    assert [(row["median"], row["void"]) for row in rows[:2]] == [("", "wrong, body"), ("22", "")]


def test_compare_matches_cells_and_warns_of_another_machine(make_suite):
    a = make_suite({"nginx": [10, 11, 12], "h2o": [1, 1, 1]}, machine={"cpu": "one"})
    b = make_suite(CPU, machine={"cpu": "other"})
    (_, runs), (_, first), _ = compare.compare(Results({a.name: a}), Results({b.name: b}))
    assert runs.rows == [["cpu", "one", "other"]] and "machines differ" in runs.notes[0]
    assert first.rows == [["nginx", "11.0 ±5%", "22.0 ±5%", "0.50x"]]
    with pytest.raises(UsageError, match="share no"):
        compare.compare(Results({a.name: a}), Results({"idle": b}))


def test_compare_gives_no_ratio_between_different_shares_of_a_core(make_suite):
    a, b = make_suite(CPU), make_suite(CPU)
    for cell in a.cells:
        cell.case["share"] = 25
    _, (_, first), _ = compare.compare(Results({a.name: a}), Results({b.name: b}))
    assert first.headings == ["Contender", "A, 25% of a core", "B, no limit on CPU"]
    assert first.notes == [compare.OTHER_SHARE_NOTE]


@pytest.mark.parametrize(("number", "more"), [(1, {}), (2, {"unable": None})])
def test_an_older_format_opens_whole(tmp_path, number, more):
    case = {"load": "long ab", "file": "page"}
    cell = {"contender": "a", "case": case, "runs": {"rate": [9876]}, "void": None, **more}
    stored = {"format": number, "suites": [{"name": "http", "cells": [cell]}]}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    [section] = report.sections(results.load(tmp_path).suite("http"))
    assert section.table.rows[0][:2] == ["a", "9,876"]


def test_the_format_is_stated(make_suite):
    assert json.loads(results.to_json(Results({"keepalive": make_suite(CPU)})))["format"] == 3
