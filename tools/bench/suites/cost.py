"""Where a request's CPU time goes, under the scoreboard's two loads on a hot file."""

from functools import partial

from tools.bench import flame, parts, sampling
from tools.bench.contenders import KEEP_ALIVE, MANY
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.results import Case
from tools.bench.suites import overview, runs
from tools.bench.trial import Trial
from tools.bench.views import View


def plan(bench: Bench) -> list[Experiment]:
    if reason := sampling.why_not():
        bench.notes.append(f"{reason}.")
        return []
    contenders = bench.contenders("http", bench.if_wanted(overview.WITHOUT_CACHE))
    share = runs.small_server(bench)
    return [
        Experiment(case | share, contenders, partial(run, case=case), 1 if bench.quick else 3, 2.2)
        for case in sampling.cases("4K")
    ]


def run(trial: Trial, case: Case, keep: list[flame.Stack] | None = None) -> None:
    if case["load"] == "wrk":
        trial.contender.require(KEEP_ALIVE, MANY)
    with runs.serving(trial, str(case["file"]), sampling.CONNECTIONS) as (server, resource):
        load = sampling.load_for(case, server, resource)
        trial.record("load", load.command)
        stacks = sampling.measure(trial, load)
    if keep is not None:
        keep += stacks


SUITE = Suite(
    "cost",
    "the parts of a request's CPU time, from perf's samples; it usually needs root",
    plan,
    views=(View({}, ("cpu_us", *(part.metric for part in parts.PARTS))),),
    packages=("apache2-utils", "wrk"),
    targets=("http-probe",),
    counts_calls=False,
)
