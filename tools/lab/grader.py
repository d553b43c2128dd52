"""Takes a student's files through a lab's checkpoints."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from tools import probe
from tools.errors import LadderError, UnavailableError
from tools.lab import cases, processes, support, workshop
from tools.lab.cases import Case, Failure
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.starter import Files
from tools.lock import locked

# Tests spend most of their time waiting, so more of them run than there may be cores.
PARALLEL_TESTS = 4
# After one failure, the tests under way have this long to show whether they fail too.
GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Outcome:
    checkpoint: Checkpoint
    passed_tests: int = 0
    failures: tuple[Failure, ...] = ()

    @property
    def passed(self) -> bool:
        return self.passed_tests > 0 and not self.failures


class Grader:
    def __init__(self, lab: Lab, files: Files, slow: bool) -> None:
        self.workshop = workshop.Workshop(lab, files)
        self._lab = lab
        self._slow = slow

    def until_failure(self, checkpoints: Iterable[Checkpoint]) -> Iterator[Outcome]:
        for checkpoint in checkpoints:
            yield (outcome := self.check(checkpoint))
            if not outcome.passed:
                return

    def check(self, checkpoint: Checkpoint) -> Outcome:
        lab = self._lab
        targets = dict.fromkeys(cases.target_of(lab, tests) for tests in checkpoint.tests)
        try:
            programs = {target: self.workshop.program(target) for target in targets}
        except workshop.BuildError as error:
            return Outcome(checkpoint, failures=(Failure("The build", str(error), error.output),))
        chosen = [case for tests in checkpoint.tests for case in cases.cases_of(lab, tests)]
        failed, unwanted = threading.Event(), threading.Event()

        def run(case: Case) -> Failure | bool:
            if failed.is_set():
                return False
            program = programs[cases.target_of(lab, case.tests)]
            result = cases.run(lab, case, program, self._slow, unwanted)
            if result is not True and not failed.is_set():
                failed.set()
                timer = threading.Timer(GRACE_SECONDS, unwanted.set)
                timer.daemon = True
                timer.start()
            return result

        with ThreadPoolExecutor(PARALLEL_TESTS) as pool:
            results = list(pool.map(run, chosen))
        failures = tuple(result for result in results if isinstance(result, Failure))
        return Outcome(checkpoint, results.count(True), failures)


@contextmanager
def grading(lab: Lab, files: Files, slow: bool = False) -> Iterator[Grader]:
    """Raises UnavailableError if the system, and not the student, would fail the lab."""
    with locked(workshop.folder_of(lab) / "lock"):
        _require_mechanism(lab)
        yield Grader(lab, files, slow)


def _require_mechanism(lab: Lab) -> None:
    if not lab.stage or lab.mechanism not in ("aio", "io-uring"):
        return
    server = support.program(lab, lab.stage.target).path
    flags = ["http", "--port", "0", "--threads", "1", "--max-connections", "8"]
    try:
        with probe.listening([*processes.fixed_addresses(), server, *flags]):
            pass
    except UnavailableError as error:
        raise UnavailableError(f"this lab cannot run here: {error}") from None
    except LadderError:
        pass  # An exported grader has only the starter, which gets no further than its set-up.
