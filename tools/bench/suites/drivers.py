"""Programs that measure themselves, and print their figures as a line of JSON."""

import json

from tools.bench import loads
from tools.bench.trial import Trial
from tools.rig.processes import Command


def measure(trial: Trial, command: Command, timeout: float) -> None:
    trial.record("load", command)
    trial.figures |= json.loads(loads.run(command, timeout).output)
