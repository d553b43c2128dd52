"""Shows how far a run has got and how long is left, on standard error."""

import sys
import time

from rich.console import Console
from rich.text import Text

TRUSTED_SECONDS = 15  # The weight of the suites' own guesses against the pace seen so far.


class Progress:
    """On a terminal, one line, redrawn only between runs so as not to disturb them."""

    def __init__(self, planned_seconds: float) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._live = sys.stderr.isatty()
        self._planned = planned_seconds
        self._done = 0.0
        self._start = time.monotonic()
        self._title = ""

    def begin(self, title: str) -> None:
        self._title = title
        if self._live:
            self._draw()
        else:
            print(self._line(), file=sys.stderr, flush=True)

    def advance(self, planned_seconds: float) -> None:
        self._done += planned_seconds
        if self._live:
            self._draw()

    def warn(self, message: str) -> None:
        self.clear()
        self._console.print(Text(message, style="bold red"))

    def clear(self) -> None:
        if self._live:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _draw(self) -> None:
        self.clear()
        print(self._line()[: self._console.width - 1], end="", file=sys.stderr, flush=True)

    def _line(self) -> str:
        elapsed = time.monotonic() - self._start
        pace = (elapsed + TRUSTED_SECONDS) / (self._done + TRUSTED_SECONDS)
        minutes, seconds = divmod(round(max(self._planned - self._done, 0) * pace), 60)
        return f"[{self._done / self._planned:4.0%}, {minutes}:{seconds:02} left] {self._title}"
