"""Checks the labs themselves, and with the bug hunts, the tests."""

import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path

from tools.lab import mistakes, report
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.grader import Grader, Outcome, grading, prepare
from tools.lab.mistakes import Mistake
from tools.lab.starter import starter
from tools.lab.workshop import Setup
from tools.levels import runner
from tools.rig import processes
from tools.setup import packages
from tools.setup.errors import LadderError, UnavailableError, say
from tools.setup.sanitizers import fixed_addresses

# One compiles while another's tests wait.
PARALLEL_LABS = 2
PARALLEL_REPEATS = 3
PARALLEL_SERVERS = 6  # A wrong one is mostly waited for.
SYMPTOM_SECONDS = 90
NO_RING = "this system gives no io_uring"  # As tests/levels/uring.c says it.


def verify(labs: list[Lab], times: int) -> int:
    for lab in labs:
        prepare(lab, lab.checkpoints)
    with ThreadPoolExecutor(PARALLEL_LABS) as pool:
        sound = list(pool.map(lambda lab: _verify_and_say(lab, times), labs))
    print(f"{sound.count(True)} sound, {sound.count(False)} faulty")
    return 0 if all(sound) else 1


def _verify_and_say(lab: Lab, times: int) -> bool:
    start = time.monotonic()
    try:
        found = _verify_hunt(lab, times) if lab.bug else _verify_lab(lab, times)
    except LadderError as error:
        print(f"FAULTY  {lab.name}: {error}", flush=True)
        return False
    print(f"sound   {lab.name}: {found} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def _verify_lab(lab: Lab, times: int) -> str:
    with grading(lab, starter(lab)) as grader:
        for point in lab.checkpoints:
            _expect_failure(grader.check(point), "is not written yet", "in the starter")
    wrong = mistakes.of(lab)
    if lab.is_own:
        wrong = _verify_cases(lab, wrong, times)
    else:
        _verify_order(lab)
        for mistake in wrong:
            with grading(lab, mistake.files) as grader:
                for outcome in _repeated(grader, lab.checkpoints[mistake.checkpoint - 1], times):
                    _expect_failure(outcome, mistake.says, f"when {mistake.title}")
    with grading(lab, mistakes.solution(lab), slow=True) as grader:
        for point in lab.checkpoints:
            for outcome in _repeated(grader, point, times):
                _expect_pass(outcome, "in the solution")
    return (
        f"the starter earns nothing; {len(wrong)} wrong solutions fail and the right one passes, "
        f"{times} times in {times}"
    )


def _verify_cases(lab: Lab, wrong: list[Mistake], times: int) -> list[Mistake]:
    """Each wrong server meets only its own case. Returns those that this system can run."""
    cases = {case.name for case in runner.cases_of(lab.levels)}
    if unmatched := cases ^ {mistake.case for mistake in wrong}:
        names = ", ".join(sorted(unmatched))
        raise LadderError(f"each case needs a wrong server, and each of those a case: {names}")
    packages.ensure(["gcc", "liburing-dev"])

    def verify_one(mistake: Mistake) -> bool:
        point = lab.checkpoints[mistake.checkpoint - 1]
        alone = replace(point, tests=(replace(point.tests[0], patterns=(mistake.case,)),))
        with tempfile.TemporaryDirectory(prefix="ladder-verify-") as room:
            grader = Grader(lab, mistake.files, Setup(Path(room)))
            try:
                for outcome in _repeated(grader, alone, times):
                    _expect_failure(outcome, mistake.says, f"when {mistake.title}")
            except UnavailableError as error:
                if NO_RING not in str(error):
                    raise
                say(f"{NO_RING}, so this was not tried: {mistake.title}")
                return False
        return True

    with ThreadPoolExecutor(PARALLEL_SERVERS) as pool:
        return list(compress(wrong, pool.map(verify_one, wrong)))


def _verify_order(lab: Lab) -> None:
    """Does the lab as a student would, with the real functions put back a checkpoint at a time."""
    points = lab.checkpoints
    steps = [0, *(point.number for point in points if point.tasks)]
    for solved, following in pairwise(steps):
        when = f"with the functions of 1 to {solved} written"
        with grading(lab, starter(lab, solved), slow=True) as grader:
            for point in points[max(solved - 1, 0) : following - 1]:
                _expect_pass(grader.check(point), when)
            _expect_failure(grader.check(points[following - 1]), "is not written yet", when)
            if grader.warnings:
                raise LadderError(f"the starter has warnings:\n{report.excerpt(grader.warnings)}")


def _verify_hunt(lab: Lab, times: int) -> str:
    assert lab.bug
    with grading(lab, starter(lab)) as grader:
        for outcome in _repeated(grader, lab.checkpoints[0], times):
            _expect_failure(outcome, lab.bug.fails_with, "with the bug")
        _expect_symptom(grader, is_there=True)
    with grading(lab, starter(lab, solved=1), slow=True) as grader:
        for point in lab.checkpoints:
            _expect_pass(grader.check(point), "without the bug")
        _expect_symptom(grader, is_there=False)
    return f"caught {times} times in {times}, and passes when mended"


def _expect_symptom(grader: Grader, is_there: bool) -> None:
    lab = grader.lab
    if lab.stage and (client := lab.source.with_suffix(".py")).exists():
        server = grader.workshop.program(lab.stage.target)
        command = [*fixed_addresses(), sys.executable, "-B", str(client), str(server)]
        ended = processes.run(command, seconds=SYMPTOM_SECONDS, folder=grader.setup.room)
        if ("Symptom: " if is_there else "did not appear") not in ended.output:
            when = "does not show the symptom" if is_there else "complains without the bug"
            raise LadderError(f"{client.name} {when}:\n{report.excerpt(ended.output)}")


def _repeated(grader: Grader, point: Checkpoint, times: int) -> list[Outcome]:
    with ThreadPoolExecutor(1 if grader.lab.is_own else PARALLEL_REPEATS) as pool:
        return list(pool.map(grader.check, [point] * times))


def _expect_pass(outcome: Outcome, when: str) -> None:
    if not outcome.passed:
        name = report.heading(outcome.checkpoint)
        raise LadderError(f"checkpoint {name} fails {when}:\n{report.details(outcome)}")


def _expect_failure(outcome: Outcome, sign: str, when: str) -> None:
    if not any(re.search(sign, f"{f.verdict}\n{f.what}\n{f.output}") for f in outcome.failures):
        name = report.heading(outcome.checkpoint)
        raise LadderError(
            f"checkpoint {name} should fail with {sign!r} {when}:\n{report.details(outcome)}"
        )
