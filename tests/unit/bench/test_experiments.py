"""The herd and seek suites. These need the build's herd and seek-bench."""

import argparse
import dataclasses
import sys

import pytest

from tools.bench import command, loads, runner, views
from tools.bench.choices import choose
from tools.bench.progress import Progress
from tools.bench.results import SuiteResults
from tools.bench.suites import herd, seek
from tools.setup.errors import FailedError, UnavailableError, UsageError


@pytest.fixture
def bench(bench):
    return dataclasses.replace(bench, quick=True)


def run_once(suite, bench):
    experiments = [dataclasses.replace(each, rounds=1) for each in suite.plan(bench)]
    results = SuiteResults(suite.name, seed=1)
    runner.run_suite(bench, experiments, results, Progress(1))
    assert not [cell.void for cell in results.cells if cell.void]
    for view in suite.views:
        for section in views.sections(results, view):
            assert all(cell.values(name) for cell in section.cells for name in view.shown)
    return results


def chosen(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return choose(parser.parse_args(words))


def test_the_herd_suite_fills_its_views(bench):
    bench.processes = 8
    results = run_once(herd.SUITE, bench)
    for wait, wakeups in (("poll", 8), ("epoll-exclusive", 1)):
        [measured] = results.cell(wait, sweep="one listener", processes=8).values("wakeups")
        assert measured == pytest.approx(wakeups, abs=0.5)


def test_the_seek_suite_fills_its_views(bench):
    cell = run_once(seek.SUITE, bench).cell("seek-fallback", skipped=16, size=100_000)
    assert "--method seek-fallback --skip 16 --size 100000" in cell.commands["load"]


def test_herds_double_up_to_the_size_asked_for():
    assert herd.process_counts(None, quick=False) == [1 << power for power in range(11)]
    assert herd.process_counts(16_384, quick=False)[-2:] == [8192, 16_384]
    assert herd.process_counts(5, quick=False) == [1, 2, 4, 5]


def test_processes_is_for_the_herd_and_has_a_limit():
    assert chosen("herd", "--processes", "16384").processes == 16_384
    for words in ("herd --processes 0", "herd --processes 16385", "seek --processes 8"):
        with pytest.raises(UsageError, match="--processes"):
            chosen(*words.split())


def test_a_refused_size_is_left_out_with_the_reason(bench, tmp_path, monkeypatch):
    program = tmp_path / "herd"
    program.write_text('#!/bin/sh\n[ "$3" != 64 ] || { echo too many >&2; exit 69; }\n')
    program.chmod(0o755)
    monkeypatch.setattr(herd, "PROGRAM", program)
    planned = [each.case for each in herd.plan(bench) if each.contenders]
    assert [case["processes"] for case in planned if case["sweep"] == "one listener"] == [1, 8]
    note = "Left out of processes that wait on one listener, 64 processes: too many."
    assert set(bench.notes) == {note}


@pytest.mark.parametrize(("status", "error"), [(69, UnavailableError), (1, FailedError)])
def test_only_status_69_means_that_a_driver_cannot_run_here(status, error):
    with pytest.raises(error, match="no luck"):
        loads.run([sys.executable, "-c", f"print('no luck'); exit({status})"], 60)
