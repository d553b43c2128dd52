"""Tells a student, or Gradescope, how a check went."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tools.lab import clutter
from tools.lab.cases import Failure
from tools.lab.catalog import LEVELS, Checkpoint
from tools.lab.grader import Outcome
from tools.lab.marks import Scheme
from tools.lab.submission import Submission
from tools.levels import runner
from tools.setup.terminal import Colours, inert

PLAIN = Colours("never")
SHOWN_FAILURES = 3
SHOWN_LINES = 60
SHOWN_WIDTH = 400
# GoogleTest's banners, and the frames of a stack trace that are nobody's fault.
NOISE = re.compile(
    r"\[[ =A-Z-]{10}\]|Note: Google Test|Running main\(\)| 1 FAILED TEST|\s*$"
    r"|\s*#\d+ .*(testing::|/include/c\+\+/|libstdc\+\+|libc\.so|nptl/pthread_create|csu/"
    r"| (_start|start_thread|clone3?|\?\?) )"
    r"|\[(New LWP|Thread debugging|Inferior)|Using host libthread_db|warning: |0x\w+ in |\d+\t"
)
SANITIZER_REPORT = re.compile(
    r"(?m)^.*(ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error:)"
)
STACKS = re.compile(r"(?ms)^Where its threads are:\n(.*?)(?=^\[Inferior|\Z)")
SHOWN_STACKS = 4
SANITIZERS_OWN = "::BackgroundThread"


@dataclass(frozen=True)
class Commands:
    """What the reader of a failure can type. The defaults are for a student, in their folder."""

    check: str = "./check"
    watch: str = "/path/to/io-ladder/ladder watch --binary ."
    # Only then are gdb and `watch` offered, since both run the code outside the sandbox.
    is_readers_own: bool = True


IN_THE_FOLDER = Commands()


def heading(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.number}. {checkpoint.title}"


def excerpt(output: str, most: int = SHOWN_LINES) -> str:
    """A sanitizer's report comes first, and keeps its start. The rest loses its middle."""
    output = STACKS.sub(_distinct_stacks, inert(output))
    output = output.partition("Shadow bytes around the buggy address")[0]
    start = found.start() if (found := SANITIZER_REPORT.search(output)) else len(output)
    fault, rest = _lines(output[start:])[: most * 2 // 3], _lines(output[:start])
    if (room := most - len(fault)) < len(rest):
        rest[room * 2 // 3 : -room // 3] = [f"... {len(rest) - room} more lines ..."]
    return "\n".join([*fault, *rest])


def _lines(text: str) -> list[str]:
    return [line[:SHOWN_WIDTH] for line in text.splitlines() if not NOISE.match(line)]


def _distinct_stacks(found: re.Match[str]) -> str:
    """A server with a thread for each connection has many that are at the same place."""
    threads = re.split(r"(?m)^Thread \d+ .*\n", re.sub(r"0x\w+ in ", "in ", found[1]))[1:]
    stacks = Counter("\n".join(_lines(each)) for each in threads if SANITIZERS_OWN not in each)
    return "".join(
        f"{'A thread is' if count == 1 else f'{count} threads are'} here:\n{stack}\n"
        for stack, count in list(stacks.items())[:SHOWN_STACKS]
    )


def details(outcome: Outcome, commands: Commands = IN_THE_FOLDER) -> str:
    """The first failure in full, the next few in a line each, and what to do next."""
    if outcome.passed:
        count = len(outcome.passed_tests)
        return f"{count} {'test' if count == 1 else 'tests'} passed."
    first, *others = outcome.failures[:SHOWN_FAILURES]
    lines = [summary(first)]
    if not first.test and not first.output:
        return lines[0]
    is_unwritten = first.verdict.endswith("is not written yet")
    if first.output and not is_unwritten:
        lines.append(textwrap.indent(excerpt(first.output), "  | "))
    lines += [summary(failure) for failure in others if failure.verdict != first.verdict]
    if tasks := outcome.checkpoint.tasks:
        lines.append(f"This checkpoint's functions: {', '.join(task.name for task in tasks)}")
    if first.test:
        lines.append(f"Read next: {first.read or outcome.checkpoint.read}")
    if first.test and not is_unwritten:
        lines += _ways_to_run_again(first.test, outcome.checkpoint, commands)
    return "\n".join(lines)


def _ways_to_run_again(test: str, checkpoint: Checkpoint, commands: Commands) -> list[str]:
    again = f"{commands.check} --test {shlex.quote(test)}"
    if not commands.is_readers_own:
        return [f"Run it again: {again}"]
    if checkpoint.tests[0].suite in LEVELS:
        name = runner.case_named(test, LEVELS[checkpoint.tests[0].suite]).full_name
        return [f"Run it again: {again}", f"Watch it fail: {commands.watch} --case {name}"]
    return [f"Run it in gdb: {again} --debug"]


def summary(failure: Failure) -> str:
    return inert(f"{failure.what}: {failure.verdict}")[:SHOWN_WIDTH]


def shown(outcome: Outcome, colour: Colours = PLAIN, commands: Commands = IN_THE_FOLDER) -> str:
    if outcome.passed:
        return f"{colour('green', 'passed')}  {heading(outcome.checkpoint)}: {details(outcome)}"
    text = textwrap.indent(details(outcome, commands), " " * 8)
    return f"{colour('red', 'FAILED')}  {heading(outcome.checkpoint)}\n{text}"


def reason(outcomes: Sequence[Outcome]) -> str:
    """One line, about the first checkpoint that failed."""
    for outcome in outcomes:
        if outcome.failures:
            return f"checkpoint {outcome.checkpoint.number}: {summary(outcome.failures[0])}"
    return ""


def packed(submission: Submission, archive: Path) -> str:
    names = {
        f"{library}/" if (library := clutter.library_of(PurePosixPath(name))) else name
        for name in submission.files
    }
    lines = [*(f"  {inert(name)}" for name in sorted(names)), "", *_refusals(submission)]
    return "\n".join([*lines, f"These are in {archive}. Hand that in."])


def _refusals(submission: Submission) -> list[str]:
    if not submission.refused:
        return []
    return [
        f"Not taken: {inert('; '.join(submission.refused[:5]))}. "
        "Let build.sh compile your program, and put a library into vendor/."
    ]


def notes(
    submission: Submission, outcomes: Sequence[Outcome], counted: Sequence[Checkpoint]
) -> list[str]:
    lab, passed = submission.lab, sum(outcome.passed for outcome in outcomes)
    lines = []
    if submission.ignored:
        names = inert(", ".join(submission.ignored[:5]))
        lines.append(f"Your changes to {names} were not used: the check has its own copy.")
    if submission.left_out:
        names = ", ".join(submission.left_out)
        lines.append(f"These were not found, so they were used as handed out: {names}.")
    if not all(outcome.passed for outcome in outcomes):
        lines += _refusals(submission)
    if not (submission.manifest or lab.is_own) and not all(outcome.passed for outcome in outcomes):
        lines.append("No lab.json could be read, so the files may be of another version's lab.")
    if submission.untouched and not all(outcome.passed for outcome in outcomes):
        start = "its symptom is in README.md" if lab.bug else 'start at "TODO, checkpoint 1"'
        start = "start at README.md" if lab.is_own else start
        lines.append(f"You have changed nothing yet, so these failures are expected; {start}.")
    if lab.bug and lab.bug.cause and passed == len(lab.checkpoints):
        lines.append(f"The fault that was planted: {lab.bug.cause}")
    return [*lines, f"{passed} of {len(counted)} checkpoints passed."]


def without_a_mark(reason: str) -> dict[str, object]:
    """Gradescope needs a score, and shows nothing of a file that has none."""
    return {
        "score": 0,
        "output": f"This is not a mark, because the work could not be checked: {inert(reason)}",
        "output_format": "text",
        "extra_data": {"format": 1, "error": inert(reason)},
        "tests": [],
    }


def gradescope(
    submission: Submission, outcomes: Sequence[Outcome], scheme: Scheme
) -> dict[str, object]:
    lab = submission.lab
    reached = {outcome.checkpoint: outcome for outcome in outcomes}
    tests, score = [], 0.0
    for checkpoint, most in scheme.weights.items():
        outcome = reached.get(checkpoint)
        passed = outcome is not None and outcome.passed
        score += most if passed else 0
        tests.append(
            {
                "number": str(checkpoint.number),
                "name": checkpoint.title,
                "score": most if passed else 0,
                "max_score": most,
                "status": "passed" if passed else "failed",
                "output": details(outcome) if outcome else "Not run.",
            }
        )
    return {
        "score": round(score, 2),
        "output": "\n".join(notes(submission, outcomes, list(scheme.weights))),
        "output_format": "text",
        "test_output_format": "text",
        "extra_data": {"format": 1, "lab": lab.name},
        "tests": tests,
    }
