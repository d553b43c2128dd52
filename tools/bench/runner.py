"""Takes a suite's experiments through their rounds."""

import random
import statistics
import time
from contextlib import ExitStack

from tools.bench import busy, metrics, tables
from tools.bench.contenders import Contender
from tools.bench.context import Bench
from tools.bench.plan import Experiment
from tools.bench.progress import Progress
from tools.bench.results import Cell, SuiteResults
from tools.bench.trial import Lasting, Trial
from tools.setup.errors import FailedError, UnableError, UnavailableError


def run_suite(
    bench: Bench, experiments: list[Experiment], results: SuiteResults, progress: Progress
) -> None:
    """Fills in `results` as it goes, so that an interruption loses only the run under way."""
    shuffler = random.Random(results.seed)
    start = time.monotonic()
    watch = busy.Watch()
    try:
        with ExitStack() as stack:
            runner = _Runner(bench, results, progress, Lasting(stack), watch)
            for experiment in experiments:
                runner.run(experiment, shuffler)
            watch.look()
            results.complete = True
    finally:
        if warning := watch.warning():
            results.notes.insert(0, warning)
        results.seconds = round(time.monotonic() - start, 1)
        results.cells = [cell for cell in results.cells if cell.runs or cell.void or cell.unable]


def _check_share(cell: Cell, rounds: int) -> None:
    """A stall of the machine can spoil one round. The medians hold until half are spoiled."""
    missed = sum(cell.values("share_missed"))
    if 2 * missed >= rounds:
        used = statistics.median(cell.values("share_used"))
        raise FailedError(
            f"in {missed:.0f} of {rounds} rounds it did not have {cell.case['share']}% of a core; "
            f"it used about {used:.0f}%"
        )


class _Runner:
    def __init__(
        self,
        bench: Bench,
        results: SuiteResults,
        progress: Progress,
        lasting: Lasting,
        watch: busy.Watch,
    ) -> None:
        self.bench = bench
        self.results = results
        self.progress = progress
        self.lasting = lasting
        self.watch = watch
        self.has_warned = False
        self._quotes: dict[str, list[tuple[float, list[str]]]] = {}  # With each round's rate.

    def run(self, experiment: Experiment, shuffler: random.Random) -> None:
        entries = [(each, Cell(each.name, experiment.case)) for each in experiment.contenders]
        self.results.cells += [cell for _, cell in entries]
        self._quotes.clear()
        title = f"{self.results.name}: {metrics.describe(experiment.case)}"
        # Everyone runs once in each round, in a new order, so that a slow minute hits all alike.
        for number in range(1, experiment.rounds + 1):
            self._check_machine()
            self.progress.begin(f"{title}; round {number} of {experiment.rounds}")
            for contender, cell in shuffler.sample(entries, len(entries)):
                if not (cell.void or cell.unable) and contender.name not in self.results.skipped:
                    self._run_once(experiment, contender, cell)
                self.progress.advance(experiment.seconds)

    def _check_machine(self) -> None:
        self.watch.look_if_due()
        if not self.has_warned and (warning := self.watch.warning()):
            self.progress.warn(warning)
            self.has_warned = True

    def _quote_median_round(self, cell: Cell, trial: Trial) -> None:
        if trial.quoted:
            rounds = self._quotes.setdefault(cell.contender, [])
            rounds.append((trial.figures["rate"] or 0, trial.quoted))
            _, cell.quoted = sorted(rounds)[len(rounds) // 2]

    def _run_once(self, experiment: Experiment, contender: Contender, cell: Cell) -> None:
        share = int(experiment.case.get("share", 0)) % 100  # A whole core needs no limit.
        trial = Trial(self.bench, contender, not cell.runs, self.lasting, share)
        try:
            experiment.run(trial)
            cell.add(trial.figures)
            _check_share(cell, experiment.rounds)
            self._quote_median_round(cell, trial)
        except UnavailableError as error:
            self.results.skipped[contender.name] = trial.scrub(str(error))
            self.progress.warn(f"going on without {contender.name}: {error}")
        except UnableError as error:
            cell.unable, cell.runs = trial.scrub(str(error)), {}
        except FailedError as error:
            cell.void = trial.scrub(str(error))
            self.progress.warn(tables.void_note(cell))
        self.results.notes += [note for note in trial.notes if note not in self.results.notes]
        cell.commands |= trial.commands
        if trial.config and trial.config not in self.results.configs.values():
            name = f"{contender.name}, from {metrics.describe(experiment.case)}"
            self.results.configs.setdefault(name, trial.config)
