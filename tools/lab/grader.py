"""Takes a student's files through a lab's checkpoints."""

import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from tools.lab import cases, sandbox, support
from tools.lab.cases import Case, Failure
from tools.lab.catalog import Checkpoint, Lab
from tools.lab.own import OwnServer
from tools.lab.sandbox import Sandbox
from tools.lab.starter import Files
from tools.lab.workshop import BuildError, Setup, Workshop
from tools.rig import launch, processes
from tools.setup import build, packages
from tools.setup.errors import LadderError, UnavailableError
from tools.setup.lock import locked
from tools.setup.paths import BUILD, ROOT
from tools.setup.sanitizers import fixed_addresses

# Tests spend most of their time waiting, so more of them run than there may be cores.
PARALLEL_TESTS = 4
# After one failure, the tests under way have this long to show whether they fail too.
GRACE_SECONDS = 1.0
PLAIN_SANDBOX = Sandbox()


@dataclass(frozen=True)
class Outcome:
    checkpoint: Checkpoint
    passed_tests: tuple[str, ...] = ()  # Their names, such as "5.slow-reader".
    failures: tuple[Failure, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.passed_tests) and not self.failures


class Grader:
    def __init__(self, lab: Lab, files: Files, setup: Setup) -> None:
        self.lab, self.setup, self._files = lab, setup, files
        self._workshop = None if lab.is_own else Workshop(lab, files, setup)
        self._first_stopped: dict[object, Checkpoint] = {}

    @property
    def workshop(self) -> Workshop:
        assert self._workshop
        return self._workshop

    @cached_property
    def own_server(self) -> OwnServer:
        return OwnServer(self.lab.levels, self._files, self.setup)

    @property
    def warnings(self) -> str:
        said = "".join(self._workshop.warnings.values()) if self._workshop else ""
        return without_private_paths(said, self.setup.room)

    def check_each(self, checkpoints: Iterable[Checkpoint], go_on: bool) -> Iterator[Outcome]:
        """A hunt never goes on, because its second checkpoint passes with the fault still there."""
        for checkpoint in checkpoints:
            yield (outcome := self.check_briefly(checkpoint, go_on))
            if not outcome.passed and (self.lab.bug or not go_on):
                return

    def check_briefly(self, checkpoint: Checkpoint, go_on: bool = False) -> Outcome:
        """An error that has stopped an earlier checkpoint too is not told again."""
        outcome = self.check(checkpoint, go_on)
        for failure in outcome.failures[:1]:
            first = self._first_stopped.setdefault(_essence(failure), checkpoint)
            if first is not checkpoint:
                same = Failure(failure.what, f"the same as in checkpoint {first.number}", "")
                return replace(outcome, failures=(same,))
        return outcome

    def check(self, checkpoint: Checkpoint, go_on: bool = False) -> Outcome:
        """With `go_on`, a level runs all its cases, since each may have marks of its own."""
        hide = partial(without_private_paths, room=self.setup.room)
        try:
            outcome = self._check(checkpoint, go_on)
        except UnavailableError as error:
            raise UnavailableError(hide(str(error))) from None
        failures = (
            replace(each, verdict=hide(each.verdict), output=hide(each.output))
            for each in outcome.failures
        )
        return replace(outcome, failures=tuple(failures))

    def _check(self, checkpoint: Checkpoint, go_on: bool) -> Outcome:
        if self.lab.is_own:
            return Outcome(checkpoint, *self.own_server.check(checkpoint.tests[0], go_on))
        try:
            for tests in checkpoint.tests:
                self.workshop.program(tests.target, tests.sanitizer)
        except BuildError as error:
            return Outcome(checkpoint, failures=(Failure("The build", str(error), error.output),))
        return self._run_all(checkpoint)

    def run(self, case: Case, unwanted: threading.Event) -> Failure | bool:
        program = self.workshop.program(case.tests.target, case.tests.sanitizer)
        return cases.run(self.lab, case, program, self.setup, unwanted)

    def _run_all(self, checkpoint: Checkpoint) -> Outcome:
        chosen = [case for tests in checkpoint.tests for case in cases.cases_of(self.lab, tests)]
        failed, unwanted = threading.Event(), threading.Event()

        def run(case: Case) -> Failure | bool:
            if failed.is_set():
                return False
            result = self.run(case, unwanted)
            if result is not True and not failed.is_set():
                failed.set()
                timer = threading.Timer(GRACE_SECONDS, unwanted.set)
                timer.daemon = True
                timer.start()
            return result

        room_for = build.available_memory() // (processes.MEMORY_MIB << 20)
        with ThreadPoolExecutor(max(1, min(PARALLEL_TESTS, room_for))) as pool:
            results = list(pool.map(run, chosen))
        failures = tuple(result for result in results if isinstance(result, Failure))
        passed = (case.label for case, each in zip(chosen, results, strict=True) if each is True)
        return Outcome(checkpoint, tuple(passed), failures)


def without_private_paths(text: str, room: Path | None = None) -> str:
    """Feedback goes to students. Their files keep the names that they have in their folder."""
    names = {Path.home(): "~", ROOT: ".", BUILD: "build"}
    if room:
        names |= {room: "build", room / "source": ".", room / "work" / "lab": "."}
    for top in sorted(names.keys() - {Path("/")}, key=lambda path: -len(path.parts)):
        text = re.sub(rf"(?<![\w/]){re.escape(str(top))}(?![\w.-])", names[top], text)
    return text


def _essence(failure: Failure) -> object:
    """Two programs that have one file in common get its errors in slightly different words."""
    errors = frozenset(re.findall(r"(?m)^.*\berror: .*", failure.output))
    return errors if failure.what == "The build" and errors else failure


@contextmanager
def grading(
    lab: Lab,
    files: Files,
    slow: bool = False,
    debug: bool = False,
    box: Sandbox | None = PLAIN_SANDBOX,
) -> Iterator[Grader]:
    """In the lab's own folder, where what has not changed since the last check is still built."""
    room = BUILD / "labs" / lab.name
    if box and sandbox.why_not():
        box = None
    with locked(room / "lock"):
        prepare(lab, ())
        yield Grader(lab, files, Setup(room, slow, box, debug))


def prepare(lab: Lab, checkpoints: Iterable[Checkpoint]) -> None:
    """Builds our side of them. Raises UnavailableError if the system would fail the lab."""
    if lab.is_own:
        return
    packages.ensure(optional=["gdb"])
    _require_mechanism(lab)
    for tests in (tests for checkpoint in checkpoints for tests in checkpoint.tests):
        support.program(lab, tests.target, tests.sanitizer)
        cases.cases_of(lab, tests)


def _require_mechanism(lab: Lab) -> None:
    if not lab.stage or lab.mechanism not in ("aio", "io-uring"):
        return
    server = support.program(lab, lab.stage.target).path
    flags = ["http", "--port", "0", "--threads", "1", "--max-connections", "8"]
    try:
        with launch.serving(*fixed_addresses(), server, *flags):
            pass
    except UnavailableError as error:
        raise UnavailableError(f"this lab cannot run here: {error}") from None
    except LadderError:
        pass  # An exported grader has only the starter, which gets no further than its set-up.
