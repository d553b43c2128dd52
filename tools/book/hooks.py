"""Connects the directives and the generated pages to MkDocs, which loads this file."""

import logging
import re
import shutil
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page

from tools.book import api, search, sources
from tools.book.directives import DIRECTIVES
from tools.book.expand import Expansion, expand
from tools.setup.paths import BUILD

# Anything but a link that the reader may choose to follow.
REMOTE = re.compile(
    r'<(?!a\s|link rel="canonical")\w+\s[^<>]*'
    r"""\b(?:src|href|data)=["']?((?:https?:)?//[^"'\s>]+)"""
)

# In a strict build, a warning is a failure.
log = logging.getLogger("mkdocs.ladder")
expansions: dict[str, Expansion] = {}
source_files: sources.Shown = {}
menu: list[str] = []


def on_files(files: Files, config: MkDocsConfig) -> Files:
    folder = BUILD / "doxygen"
    shutil.rmtree(folder, ignore_errors=True)
    api.write(folder)
    for path in folder.rglob("*.*"):
        files.append(File(str(path.relative_to(folder)), str(folder), config.site_dir, False))
    source_files.clear()
    source_files.update(sources.shown())
    for name in sorted(source_files):
        address, apart = f"{sources.FOLDER}/{name}.md", InclusionLevel.NOT_IN_NAV
        files.append(
            File.generated(config, address, content=sources.heading(name), inclusion=apart)
        )
    return files


def on_nav(nav: Navigation, **_: object) -> None:
    menu[:] = [page.url for page in nav.pages]


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    expansion = expansions[page.file.src_uri] = expand(markdown, DIRECTIVES)
    for error in expansion.errors:
        log.warning("docs/%s:%s", page.file.src_uri, error)
    # A forge reads the Markdown inside a fold. Ours does so only when asked.
    return re.sub(r"^<details\b", '<details markdown="1"', expansion.markdown, flags=re.MULTILINE)


def on_page_content(html: str, page: Page, **_: object) -> str:
    address = page.file.src_uri
    if address.startswith(f"{sources.FOLDER}/"):
        name = address.removeprefix(f"{sources.FOLDER}/").removesuffix(".md")
        return html + sources.listing(name, source_files[name], "../" * address.count("/"))
    return expansions[address].restore(sources.linked(html, address, source_files))


def on_post_build(config: MkDocsConfig) -> None:
    search.install(Path(config.site_dir), menu)
    for page in Path(config.site_dir).rglob("*.html"):
        for address in REMOTE.findall(page.read_text("utf-8")):
            log.warning("%s would load %s from the network", page.name, address)
