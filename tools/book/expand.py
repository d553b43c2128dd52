"""Finds the {{ directives }} in a page, and puts what they stand for in their place."""

import inspect
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tools.setup.errors import LadderError

TOP = "\0"  # In a plain form's links: the top of the repository.
SomeText = TypeVar("SomeText", bound="Text")


class Text(str):
    """Words for a sentence of the site, and their plain form, which is kept in the page itself.

    A plain str serves as both.
    """

    plain: str
    picture: str  # An SVG, for a file that the plain form shows first.

    def __new__(
        cls: type[SomeText], site: str, plain: str | None = None, picture: str = ""
    ) -> SomeText:
        text = super().__new__(cls, site)
        text.plain = site if plain is None else plain
        text.picture = picture
        return text


class Block(Text):
    """Markdown that needs lines of its own."""


class Html(Block):
    """A block that Markdown must not touch.

    To keep one out of the search index, put `data-search-exclude` on an element whose tag it does
    not use again: the indexer tells elements apart by tag alone.
    """


Directive = Callable[..., str]

# Code is matched only so that it is passed over. A directive is either bare, as an author types
# it, or in a comment with its plain form after it.
PIECES = re.compile(
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*\n.*?^[ \t]*(?P=fence)[ \t]*$"
    r"|(?P<ticks>`+)(?:(?!\n\n).)+?(?P=ticks)"
    r"|(?P<filled><!-- )?\{\{(?P<words>(?:(?!\n\n|\{\{).)*?)\}\}"
    r"(?(filled) -->(?:(?!<!-- \{\{).)*?<!-- end -->)"
    r"|(?P<unclosed>(?:<!-- )?\{\{)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Found:
    """A directive in a page, and what it gave."""

    words: str
    text: str
    before: str  # On its line.


@dataclass
class Expansion:
    markdown: str = ""
    errors: list[str] = field(default_factory=list)
    held: list[Html] = field(default_factory=list)

    def restore(self, html: str) -> str:
        """Puts the HTML blocks into the page once its Markdown has been converted."""
        return re.sub(r"(?:<p>)?LADDERBLOCK(\d+)(?:</p>)?", lambda m: self.held[int(m[1])], html)


def expand(markdown: str, directives: Mapping[str, Directive]) -> Expansion:
    """The page for the site."""
    expansion = Expansion()

    def for_site(found: Found) -> str:
        text = found.text
        if not isinstance(text, Block):
            return text
        if isinstance(text, Html):
            expansion.held.append(text)
            text = f"LADDERBLOCK{len(expansion.held) - 1}"
        # The indent keeps the block inside its list item.
        return f"\n{text}\n".replace("\n", f"\n{found.before}")

    expansion.markdown, expansion.errors = replace(markdown, directives, for_site)
    return expansion


def replace(
    markdown: str, directives: Mapping[str, Directive], show: Callable[[Found], str]
) -> tuple[str, list[str]]:
    """The page with each directive shown, and an error for each that failed and was left alone."""
    page, errors = markdown.replace("\r\n", "\n"), []

    def one(piece: re.Match[str]) -> str:
        if piece["fence"] or piece["ticks"]:
            return piece[0]
        before = page[: piece.start()].rpartition("\n")[2]
        after = page[piece.end() :].partition("\n")[0]
        words = " ".join((piece["words"] or "").split())
        try:
            if piece["unclosed"]:
                raise LadderError("a directive, or the text after its comment, is never closed")
            text = call(words, directives)
            if isinstance(text, Block) and (before + after).strip():
                raise LadderError("this directive needs a line of its own")
            return show(Found(words, text, before))
        except LadderError as error:
            line = page.count("\n", 0, piece.start()) + 1
            errors.append(f"{line}: {{{{ {words} }}}}: {error}")
            return piece[0]

    return PIECES.sub(one, page), errors


def uses(markdown: str) -> list[list[str]]:
    """The words of each directive in a page."""
    return [piece["words"].split() for piece in PIECES.finditer(markdown) if piece["words"]]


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
