import json

import pytest

from tools.bench import loads
from tools.setup.errors import FailedError

AB = """Document Length:        100 bytes
Complete requests:      50
Failed requests:        0
HTML transferred:       5000 bytes
Requests per second:    17000.50 [#/sec] (mean)
Time per request:       0.470 [ms] (mean)
Time per request:       0.059 [ms] (mean, across all concurrent requests)
"""
PERCENTILES = "Percentage served,Time in ms\n50,0.250\n90,0.500\n99,0.750\n100,1.500\n"
TIMES = {"mean_us": 1, "p50_us": 2, "median_us": 2, "p90_us": 3, "p99_us": 4, "max_us": 5}
WRK = {"requests": 50, "bytes": 15000, "duration_us": 500_000, "errors": {"status": 0}, **TIMES}


def test_ab_latencies_keep_their_fractions_of_a_millisecond():
    reading = loads.read_ab(AB, PERCENTILES, requests=50, size=100)
    assert (reading["rate"], reading["mean_us"], reading["p99_us"]) == (17000.5, 470, 750)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("HTML", "Non-2xx responses:      50\nHTML"),
        ("Failed requests:        0", "Failed requests:        1"),
        ("Complete requests:      50", "Complete requests:      49"),
        ("100 bytes", "153 bytes"),
        ("5000 bytes", "4999 bytes"),
        (AB, ""),
    ],
)
def test_any_fault_in_an_ab_run_voids_it(good, bad):
    with pytest.raises(FailedError):
        loads.read_ab(AB.replace(good, bad), PERCENTILES, requests=50, size=100)


def test_wrk_rate_uses_the_time_that_it_really_ran():
    assert loads.read_wrk(f"Running 1m test\n{json.dumps(WRK)}\n", 100, 10)["rate"] == 100


@pytest.mark.parametrize(
    "fault", [{"errors": {"status": 1}}, {"requests": 0}, {"bytes": 4000}, {"bytes": 10**9}]
)
def test_any_fault_in_a_wrk_run_voids_it(fault):
    with pytest.raises(FailedError):
        loads.read_wrk(json.dumps(WRK | fault), size=100, connections=10)


@pytest.mark.parametrize("fault", [{"errors": 1}, {"requests": 9}, {"seconds": 0}])
def test_any_fault_in_an_echo_run_voids_it(fault):
    good = {"requests": 10, "errors": 0, "seconds": 2, **TIMES}
    assert loads.read_echo(json.dumps(good), requests=10)["rate"] == 5
    with pytest.raises(FailedError):
        loads.read_echo(json.dumps(good | fault), requests=10)
