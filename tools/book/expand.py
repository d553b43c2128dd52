"""Finds the {{ directives }} in a page, and puts what they stand for in their place."""

import inspect
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tools.errors import LadderError


class Html(str):
    """A block that Markdown must not touch.

    To keep one out of the search index, put `data-search-exclude` on an element whose tag it does
    not use again: the indexer tells elements apart by tag alone.
    """


class Block(str):
    """Markdown that needs lines of its own. A plain str is text for a sentence."""


Directive = Callable[..., str]

# Code is matched only so that it is passed over.
PIECES = re.compile(
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*\n.*?^[ \t]*(?P=fence)[ \t]*$"
    r"|(?P<ticks>`+)(?:(?!\n\n).)+?(?P=ticks)"
    r"|\{\{(?P<words>(?:(?!\n\n|\{\{).)*?)\}\}"
    r"|(?P<unclosed>\{\{)",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Expansion:
    markdown: str = ""
    errors: list[str] = field(default_factory=list)
    held: list[Html] = field(default_factory=list)

    def restore(self, html: str) -> str:
        """Puts the HTML blocks into the page once its Markdown has been converted."""
        return re.sub(r"(?:<p>)?LADDERBLOCK(\d+)(?:</p>)?", lambda m: self.held[int(m[1])], html)


def expand(markdown: str, directives: Mapping[str, Directive]) -> Expansion:
    expansion = Expansion()
    page = markdown.replace("\r\n", "\n")

    def replace(piece: re.Match[str]) -> str:
        if piece["fence"] or piece["ticks"]:
            return piece[0]
        before = page[: piece.start()].rpartition("\n")[2]
        after = page[piece.end() :].partition("\n")[0]
        try:
            if piece["unclosed"]:
                raise LadderError("it is never closed")
            text = call(piece["words"], directives)
            if not isinstance(text, Html | Block):
                return text
            if (before + after).strip():
                raise LadderError("this directive needs a line of its own")
        except LadderError as error:
            line = page.count("\n", 0, piece.start()) + 1
            expansion.errors.append(f"{line}: {' '.join(piece[0].split())}: {error}")
            return ""
        if isinstance(text, Html):
            expansion.held.append(text)
            text = f"LADDERBLOCK{len(expansion.held) - 1}"
        # The indent keeps the block inside its admonition, tab or list item.
        return f"\n{text}\n".replace("\n", f"\n{before}")

    expansion.markdown = PIECES.sub(replace, page)
    return expansion


def call(text: str, directives: Mapping[str, Directive]) -> str:
    """Words are the directive's arguments, and `name=value` its keyword arguments."""
    try:
        name, *words = shlex.split(text) or [""]
    except ValueError as error:
        raise LadderError(str(error)) from None
    if name not in directives:
        raise LadderError(f"there is no such directive; choose from {', '.join(directives)}")
    pairs = {word: re.fullmatch(r"(?!operator)([a-z_]+)=(.*)", word, re.DOTALL) for word in words}
    arguments = [word for word in words if not pairs[word]]
    keywords = {pair[1]: pair[2] for pair in pairs.values() if pair}
    try:
        inspect.signature(directives[name]).bind(*arguments, **keywords)
    except TypeError as error:
        raise LadderError(f"{error}; see docs/reference/writing.md") from None
    return directives[name](*arguments, **keywords)
