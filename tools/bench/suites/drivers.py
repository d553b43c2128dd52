"""Programs that measure themselves, and print their figures as a line of JSON."""

import json

from tools.bench import processes
from tools.bench.processes import Command, VoidError
from tools.bench.trial import Trial
from tools.setup.errors import UnavailableError


def output_of(command: Command, timeout: float) -> str:
    """Raises UnavailableError, in the program's own words, if it cannot run here."""
    try:
        return processes.run(command, timeout).output
    except VoidError as error:
        _, unavailable, why = str(error).partition(f"{processes.ending(UnavailableError.status)}: ")
        if unavailable:
            raise UnavailableError(why) from error
        raise


def measure(trial: Trial, command: Command, timeout: float) -> None:
    trial.record("load", command)
    trial.figures |= json.loads(output_of(command, timeout))
