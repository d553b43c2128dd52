"""What a level and a case are."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tools.rig.script import Script
from tools.rig.ways import Setup
from tools.setup.errors import FailedError

OURS = "this lab"  # In place of an RFC's section.
MOST_CONNECTIONS = 10_100
USUAL_IDLE_SECONDS = 120

Check = Callable[[Script], None]


class SymptomError(FailedError):
    """A failure that points to other reading than its case does."""

    def __init__(self, message: str, read: str) -> None:
        super().__init__(message)
        self.read = read


class AfterKillError(FailedError):
    """The case has killed the server, so the server's end explains nothing."""


@dataclass(frozen=True)
class Case:
    name: str  # Such as "3.byte-at-a-time".
    rule: str
    source: str
    read: str  # What to read if it fails.
    check: Check
    idle_seconds: int | None = None  # If the server must be given a short timeout.
    is_crowd: bool = False  # It has thousands of connections.

    @property
    def setup(self) -> Setup:
        return Setup(
            idle_seconds=self.idle_seconds or USUAL_IDLE_SECONDS,
            stage_flags={"--max-connections": MOST_CONNECTIONS},
            connections=MOST_CONNECTIONS,
        )


@dataclass
class Level:
    number: int
    title: str
    is_crowd: bool = False
    cases: list[Case] = field(default_factory=list)

    def case(
        self, source: str, read: str, idle_seconds: int | None = None
    ) -> Callable[[Check], None]:
        """Adds a function as a case. Its docstring is the rule, as the student reads it."""

        def add(check: Check) -> None:
            name = f"{self.number}.{check.__name__.replace('_', '-')}"
            rule = " ".join((check.__doc__ or "").split())
            self.cases.append(Case(name, rule, source, read, check, idle_seconds, self.is_crowd))

        return add
