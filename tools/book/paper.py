"""./ladder docs pdf: joins the pages of the built site, and has Chromium print them."""

import os
import posixpath
import re
import subprocess
import tempfile
from pathlib import Path

from tools.setup import packages
from tools.setup.errors import LadderError
from tools.setup.paths import ROOT

PRINT_SECONDS = 300
TITLE = """<h1 class="book-title">I/O Ladder</h1>
<p>How Linux servers wait for I/O, one step at a time</p><h2>Contents</h2><ol>{}</ol>"""


def print_book(site: Path, out: Path) -> None:
    whole = site / "print.html"
    whole.write_text(joined(site), "utf-8")
    out.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as profile:
        command = [str(packages.find_browser()), "--headless", "--disable-background-networking"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)  # As root it does not start otherwise.
        command += [f"--user-data-dir={profile}", "--no-pdf-header-footer"]
        command += ["--generate-pdf-document-outline", f"--print-to-pdf={out}", whole.as_uri()]
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=PRINT_SECONDS)
        except subprocess.TimeoutExpired:
            raise LadderError(f"Chromium had not finished after {PRINT_SECONDS} s") from None
    if not out.exists():
        raise LadderError(f"Chromium made no PDF; print {whole} yourself: {result.stderr[-300:]}")


def joined(site: Path) -> str:
    """Every page in the order of the menu, with its folds open."""
    menu = (ROOT / "mkdocs.yml").read_text("utf-8").partition("\nnav:")[2]
    names = [f"{name}.html" for name in re.findall(r": (\S+)\.md$", menu, re.MULTILINE)]
    pages = {name: _article(site, name, names) for name in names}
    contents = "".join(
        f'<li><a href="#{_anchor(name)}">{_between("<h1[^>]*>", page, "</h1>")}</a></li>'
        for name, page in pages.items()
    )
    styles = re.findall(r'<link rel="stylesheet"[^>]*>', (site / names[0]).read_text("utf-8"))
    chapters = "".join(
        f'<div class="chapter" id="{_anchor(name)}">{page}</div>' for name, page in pages.items()
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>I/O Ladder</title>'
        f'{"".join(styles)}<body data-md-color-scheme="default" data-md-color-primary="custom">'
        f'<article class="md-typeset on-paper">{TITLE.format(contents)}{chapters}</article>'
    )


def _article(site: Path, name: str, names: list[str]) -> str:
    def relink(link: re.Match[str]) -> str:
        path, _, fragment = link[1].partition("#")
        target = _from(name, path) if path else name
        return f'<a href="#{_anchor(target, fragment)}"' if target in names else "<a"

    html = _between("<article[^>]*>", (site / name).read_text("utf-8"), "</article>")
    html = re.sub(r'<section class="watch".*?</script>\s*</section>', "", html, flags=re.DOTALL)
    html = re.sub(r'<a class="headerlink".*?</a>', "", html)
    html = re.sub(r'(?<=<h\d id=")[^"]*', lambda old: _anchor(name, old[0]), html)
    html = re.sub(r'<a href="(?!https?:)([^"]*)"', relink, html)
    html = re.sub(r'(<img [^>]*src=")([^"]*)', lambda old: old[1] + _from(name, old[2]), html)
    return html.replace("<details", "<details open")


def _between(start: str, html: str, end: str) -> str:
    found = re.search(f"{start}(.*?){end}", html, re.DOTALL)
    assert found
    return found[1]


def _from(page: str, address: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), address))


def _anchor(page: str, fragment: str = "") -> str:
    return "--".join(filter(None, [page.removesuffix(".html").replace("/", "-"), fragment]))
