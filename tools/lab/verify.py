"""Checks the labs themselves, and with the bug hunts, the tests."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from tools.errors import LadderError
from tools.lab import cases, report, support
from tools.lab.catalog import Lab
from tools.lab.grader import Outcome, grading
from tools.lab.starter import starter

# One compiles while another's tests wait.
PARALLEL_LABS = 2
TIMES_CAUGHT = 3


def verify(labs: list[Lab]) -> int:
    for lab in labs:
        for checkpoint in lab.checkpoints:
            for tests in checkpoint.tests:
                support.program(lab, cases.target_of(lab, tests))
                cases.cases_of(lab, tests)
    with ThreadPoolExecutor(PARALLEL_LABS) as pool:
        sound = list(pool.map(_verify_and_say, labs))
    print(f"{sound.count(True)} sound, {sound.count(False)} faulty")
    return 0 if all(sound) else 1


def _verify_and_say(lab: Lab) -> bool:
    start = time.monotonic()
    try:
        found = _verify_hunt(lab) if lab.bug else _verify_lab(lab)
    except LadderError as error:
        print(f"FAULTY  {lab.name}: {error}", flush=True)
        return False
    print(f"sound   {lab.name}: {found} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def _verify_lab(lab: Lab) -> str:
    """Does the lab as a student would, with the real functions put back a checkpoint at a time."""
    points = lab.checkpoints
    # After the last of these, every function is written.
    steps = [0, *(point.number for point in points if point.tasks)]
    for solved, following in zip(steps, [*steps[1:], len(points) + 1], strict=True):
        with grading(lab, starter(lab, solved), slow=True) as grader:
            finished = following > len(points)
            for point in points[0 if finished else max(solved - 1, 0) : following - 1]:
                _expect_pass(grader.check(point), f"with the functions of 1 to {solved} written")
            if not finished:
                _expect_failure(grader.check(points[following - 1]), "is not written yet")
            if grader.workshop.warnings:
                warnings = report.excerpt("".join(grader.workshop.warnings.values()))
                raise LadderError(f"the starter has warnings:\n{warnings}")
    return f"the starter fails, {len(points)} checkpoints pass in order, the solution passes all"


def _verify_hunt(lab: Lab) -> str:
    assert lab.bug
    with grading(lab, starter(lab)) as grader, ThreadPoolExecutor(TIMES_CAUGHT) as pool:
        for outcome in pool.map(grader.check, [lab.checkpoints[0]] * TIMES_CAUGHT):
            _expect_failure(outcome, lab.bug.fails_with)
    with grading(lab, starter(lab, solved=1), slow=True) as grader:
        for point in lab.checkpoints:
            _expect_pass(grader.check(point), "without the bug")
    return f"caught {TIMES_CAUGHT} times in {TIMES_CAUGHT}, and passes when mended"


def _expect_pass(outcome: Outcome, when: str) -> None:
    if not outcome.passed:
        name = report.heading(outcome.checkpoint)
        raise LadderError(f"checkpoint {name} fails {when}:\n{report.details(outcome)}")


def _expect_failure(outcome: Outcome, sign: str) -> None:
    if not any(re.search(sign, f"{f.verdict}\n{f.output}") for f in outcome.failures):
        name = report.heading(outcome.checkpoint)
        raise LadderError(
            f"checkpoint {name} should fail with {sign!r}:\n{report.details(outcome)}"
        )
