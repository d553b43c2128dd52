"""What a level and a case are."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tools.rig.script import Script
from tools.rig.ways import Setup
from tools.setup.errors import FailedError

OURS = "this lab"  # In place of an RFC's section.
MOST_CONNECTIONS = 10_100
USUAL_IDLE_SECONDS = 120
USUAL_UPSTREAM_SECONDS = 120
CACHE_BYTES = 4 << 20
SERVER, PROXY = "own-server", "own-proxy"  # The labs that have levels.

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
    lab: str = SERVER
    upstreams: int = 0
    upstream_seconds: int | None = None  # If the proxy must be given a short timeout.

    @property
    def full_name(self) -> str:
        """For a command that is not told the lab."""
        return self.name if self.lab == SERVER else f"{self.lab}/{self.name}"

    def worded(self, text: str) -> str:
        """The rig calls what it tests "the server". Beside an upstream, that would mislead."""
        return re.sub(r"\b([Tt]he) server\b", r"\1 proxy", text) if self.upstreams else text

    @property
    def setup(self) -> Setup:
        of_a_proxy = {
            "UPSTREAM_SECONDS": str(self.upstream_seconds or USUAL_UPSTREAM_SECONDS),
            "CACHE_BYTES": str(CACHE_BYTES),
        }
        return Setup(
            environment=of_a_proxy if self.upstreams else {},
            idle_seconds=self.idle_seconds or USUAL_IDLE_SECONDS,
            stage_flags={"--max-connections": MOST_CONNECTIONS},
            connections=MOST_CONNECTIONS,
        )


@dataclass
class Level:
    number: int
    title: str
    lab: str = SERVER
    upstreams: int = 1  # If the lab is PROXY.
    is_crowd: bool = False
    cases: list[Case] = field(default_factory=list)

    def case(
        self,
        source: str,
        read: str,
        idle_seconds: int | None = None,
        upstream_seconds: int | None = None,
    ) -> Callable[[Check], Check]:
        """Adds a function as a case. Its docstring is the rule, as the student reads it."""

        def add(check: Check) -> Check:
            name = f"{self.number}.{check.__name__.replace('_', '-')}"
            rule = " ".join((check.__doc__ or "").split())
            case = Case(name, rule, source, read, check, idle_seconds, self.is_crowd, self.lab)
            if self.lab == PROXY:
                case = replace(case, upstreams=self.upstreams, upstream_seconds=upstream_seconds)
            self.cases.append(case)
            return check

        return add
