"""A page on the site for each file that the book shows or names, and the links to and from it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from html import escape

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from tools.book import excerpts
from tools.book.expand import uses
from tools.lab import catalog
from tools.setup import stages
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS, ROOT

FOLDER = "source"
HANDOUTS = "labs/"
# The title of an excerpt, with its lines, or a path in a sentence.
NAMED = re.compile(r'(<span class="filename">|<code>)([\w./-]+)(#L[\dL,-]+)?(</span>|</code>)')

# For each file, the title of each page that shows it, by the page's address.
Shown = dict[str, dict[str, str]]


def shown() -> Shown:
    found: Shown = defaultdict(dict)
    for path in (ROOT / excerpts.DEMOS).glob("*.hpp"):
        found[str(path.relative_to(ROOT))] = {}
    for page in sorted(DOCS.rglob("*.md")):
        text = page.read_text("utf-8")
        address = str(page.relative_to(DOCS).with_suffix(".html"))
        for name in filter(None, map(_file_of, uses(text))):
            found[name][address] = text.partition("\n")[0].removeprefix("# ").replace("`", "")
    files = (name for name in found if (ROOT / name).is_file() and not name.endswith(".json"))
    return {name: found[name] for name in files}


def _file_of(directive: list[str]) -> str | None:
    match directive:
        case ["excerpt" | "file" | "path", path, *_]:
            return path
        case ["demo", name, *_]:
            return f"{excerpts.DEMOS}/{name}.cpp"
        case ["sketch", typed]:
            # A wrong name is reported with its page and line, when the directive is expanded.
            with suppress(LadderError):
                return f"stages/{stages.resolve(typed)}/sketch.cpp"
    return None


def heading(path: str) -> str:
    """The Markdown of a file's page. `listing` gives the rest."""
    settings = "search:\n  exclude: true\nhide: [toc]"
    return f"---\n{settings}\n---\n\n# `{path.rpartition('/')[2]}`\n"


def listing(path: str, pages: dict[str, str], to_top: str) -> str:
    """book.js marks the lines that the address names, and book.css numbers them."""
    links = ", ".join(f'<a href="{to_top}{page}">{escape(pages[page])}</a>' for page in pages)
    lexer = get_lexer_by_name(excerpts.language_of(path), stripnl=False)
    code = highlight(
        (ROOT / path).read_text("utf-8"), lexer, HtmlFormatter(linespans="line", wrapcode=True)
    )
    back = f"<span>Back to: {links}</span>" * bool(links)
    return f'<div class="whole-file"><nav><code>{escape(path)}</code>{back}</nav>{code}</div>'


def linked(html: str, address: str, paths: Iterable[str]) -> str:
    """A handout links to no file that a lab has the student write, since that is the solution."""
    targets = set(paths)
    if address.startswith(HANDOUTS):
        targets -= {name for lab in catalog.all_labs() if not lab.bug for name in lab.files}
    to_top = "../" * address.count("/")

    def link(found: re.Match[str]) -> str:
        start, name, lines, end = found.groups("")
        if name in targets:
            name = f'<a href="{to_top}{FOLDER}/{name}.html{lines}">{name}</a>'
        return start + name + end

    return NAMED.sub(link, html)
