"""The book's servers that belong to no stage. The two of one file run as a sketch does."""

from dataclasses import dataclass
from pathlib import Path

from tools.setup import build, stages
from tools.setup.errors import UsageError
from tools.setup.paths import BUILD, DOCS


@dataclass(frozen=True)
class Example:
    name: str
    words: tuple[str, ...]  # What a user may type. The first is the full name.
    source: Path

    @property
    def target(self) -> str:
        return "example-" + self.source.stem.replace("_", "-")

    @property
    def program(self) -> Path:
        return BUILD / "examples" / self.target

    def require(self) -> None:
        """Sets up and builds it."""
        build.configure()
        build.build([self.target])


FIRST = Example(
    "first server", ("first-server", "first", "one-at-a-time"), DOCS / "examples/one_at_a_time.cpp"
)
POLL = Example("poll server", ("poll-server", "poll"), DOCS / "examples/poll_server.cpp")
# Targets that run a protocol of their own on any stage.
PROTOCOLS = ("key-value", "work")
PROXY = "proxy"  # The same, but it needs an upstream.


def protocol_program(name: str) -> Path:
    return BUILD / "examples" / name


def find(typed: str) -> Example | None:
    """The one that a word means, if any. A user's own stage, such as 08-poll, comes first."""
    word = stages.as_word(typed)
    for example in (FIRST, POLL):
        if word in example.words and not _is_a_stage(word):
            return example
    return None


def _is_a_stage(word: str) -> bool:
    try:
        stages.resolve(word)
    except UsageError:
        return False
    return True
