"""A page on the site for each file that the book shows or names, and the links to it."""

import re
from html import unescape

from tools.book import excerpts
from tools.book.expand import uses
from tools.setup.paths import DOCS, ROOT

FOLDER = "source"
# The title of an excerpt, or a path in a sentence.
NAMED = re.compile(r'(<span class="filename">|<code>)([\w./-]+)(</span>|</code>)')


def named() -> set[str]:
    paths = {str(path.relative_to(ROOT)) for path in ROOT.glob("stages/*/sketch.cpp")}
    paths |= {str(path.relative_to(ROOT)) for path in (ROOT / excerpts.DEMOS).glob("*.[ch]pp")}
    for page in DOCS.rglob("*.md"):
        directives = uses(page.read_text("utf-8"))
        paths.update(w[1] for w in directives if len(w) > 1 and w[0] in ("excerpt", "file", "path"))
    return {path for path in paths if (ROOT / path).is_file() and not path.endswith(".json")}


def page(path: str) -> str:
    settings = "search:\n  exclude: true\nhide: [toc]"
    return f"---\n{settings}\n---\n\n# `{path.rpartition('/')[2]}`\n\n{excerpts.whole_file(path)}\n"


def linked(html: str, paths: set[str], to_top: str) -> str:
    def link(name: re.Match[str]) -> str:
        if unescape(name[2]) not in paths:
            return name[0]
        return f'{name[1]}<a href="{to_top}{FOLDER}/{name[2]}.html">{name[2]}</a>{name[3]}'

    return NAMED.sub(link, html)
