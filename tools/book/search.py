"""Gives the built site our own search, which also works when the book is opened from the disk."""

import json
import re
from collections import defaultdict
from html import unescape
from pathlib import Path

from tools.setup.paths import DOCS

SCRIPT = "search/from-disk.js"  # mkdocs.yml has every page load it.
WORKER = Path(__file__).with_suffix(".js")


def install(site: Path, pages: list[str]) -> None:
    """`pages` has their addresses, in the order of the menu.

    A page from the disk may neither fetch a file nor start a worker from one. It may load scripts.
    So the index also becomes the script that the theme then asks for, and the worker starts from a
    copy of its text.
    """
    index_file = site / "search/search_index.json"
    index = _for_our_worker(index_file.read_text("utf-8"), pages)
    index_file.write_text(index, "utf-8")
    index_file.with_suffix(".js").write_text(f"var __index = {index}", "utf-8")
    code = WORKER.read_text("utf-8")
    [themes_worker] = site.glob("assets/javascripts/workers/search.*.js")
    themes_worker.write_text(code, "utf-8")
    (site / SCRIPT).write_text(
        f"""if (location.protocol === "file:") {{
  const source = new Blob([{json.dumps(code)}], {{ type: "text/javascript" }});
  window.Worker = Worker.bind(null, URL.createObjectURL(source), {{}});
}}
""",
        "utf-8",
    )


def _for_our_worker(themes_index: str, pages: list[str]) -> str:
    """Each section as plain text, with the glossary's terms that it explains."""
    index, terms = json.loads(themes_index), _glossary()
    for section in index["docs"]:
        for field in ("title", "text"):
            spaced = re.sub(r"</?(p|li|pre)>", " ", section[field])
            section[field] = " ".join(unescape(re.sub(r"<[^>]*>", "", spaced)).split())
        section["terms"] = terms[section["location"]]
    places = {page: place for place, page in enumerate(pages)}
    index["docs"].sort(key=lambda each: places.get(each["location"].split("#")[0], len(pages)))
    return json.dumps(index)


def _glossary() -> dict[str, list[str]]:
    terms: dict[str, list[str]] = defaultdict(list)
    rows = r"^\| \[(.+?)\]\((.+?)\.md(.*?)\)"
    for names, page, anchor in re.findall(rows, (DOCS / "glossary.md").read_text("utf-8"), re.M):
        terms[f"{page}.html{anchor}"] += names.replace("`", "").split(", ")
    return terms
