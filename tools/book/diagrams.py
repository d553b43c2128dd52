"""Puts a diagram into the page itself, where the style sheet can give it the theme's colours."""

import re
import subprocess
from html import escape
from pathlib import Path

from tools.bench.tables import as_markdown
from tools.book.excerpts import existing
from tools.book.expand import Html
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS

# docs/assets/book.css has a light and a dark value for each.
COLOURS = ["black", "white", "gray", "lightgray", "blue", "lightblue", "green", "lightgreen"]
COLOURS += ["orange", "moccasin", "red", "pink", "none", "transparent", "currentColor"]
GRAPHVIZ = ["dot", "-Tsvg", "-Gbgcolor=transparent", "-Gpad=0.1", "-Nshape=box", "-Nstyle=rounded"]
GRAPHVIZ += [f"-{part}{font}" for part in "GNE" for font in ("fontname=Helvetica", "fontsize=11")]
SMALLEST_SCALE = 0.7  # Rather than shrink further, a diagram scrolls.


def diagram(path: str, caption: str) -> Html:
    source = existing(path.removeprefix("docs/diagrams/"), DOCS / "diagrams")
    svg = _graphviz(source) if source.suffix == ".dot" else source.read_text("utf-8")
    root = re.search(r"<svg\b[^>]*>", svg)
    view = re.search(r'viewBox="\S+ \S+ ([\d.]+) [\d.]+"', root[0]) if root else None
    if not root or not view:
        raise LadderError("a diagram is a .dot file, or an SVG with a viewBox")
    body = re.sub(r"<!--.*?-->", "", svg[root.end() :], flags=re.DOTALL)
    _check_colours(root[0] + body)
    # Two diagrams on a page must not share an id.
    prefix = re.sub(r"\W", "-", source.stem)
    body = re.sub(r'(\bid="|url\(#|href="#)', rf"\g<1>{prefix}-", body)

    width = float(view[1]) * (4 / 3 if source.suffix == ".dot" else 1)  # Graphviz counts points.
    attributes = re.sub(r'\s(width|height)="[^"]*"', "", root[0].removesuffix(">"))
    start = f'{attributes} role="img" aria-label="{escape(caption)}"'
    font = "" if "font-family" in start else ' font-family="Helvetica, Arial, sans-serif"'
    return Html(
        f'<div class="diagram"><div class="scrolls">{start}'
        f' style="max-width:{width:.0f}px;min-width:{width * SMALLEST_SCALE:.0f}px">{body}</div>'
        f'<p class="caption">{escape(caption)}</p></div>',
        f"*{as_markdown(caption)}*",
        f'{start}{font} width="{width:.0f}">{" ".join(body.split())}',
    )


def _graphviz(source: Path) -> str:
    result = subprocess.run([*GRAPHVIZ, source], capture_output=True, text=True)
    if result.returncode != 0:
        raise LadderError(f"Graphviz says: {' '.join(result.stderr.split())}")
    # Its titles are the nodes' inner names, which a browser would show as tips.
    return re.sub(r"<title>.*?</title>", "", result.stdout, flags=re.DOTALL)


def _check_colours(svg: str) -> None:
    if re.search(r"<style|\sstyle=", svg):
        raise LadderError("styles would not follow the theme; use attributes such as fill=")
    used = set(re.findall(r"""\b(?:fill|stroke)=["']([^"']*)""", svg))
    if strange := used - set(COLOURS):
        raise LadderError(
            f"{', '.join(sorted(strange))} would not follow the theme; use {', '.join(COLOURS)}"
        )
