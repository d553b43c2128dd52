"""The API reference, with links between it and the pages that explain its classes."""

import os
import re
from collections import defaultdict
from html import escape
from pathlib import Path

from tools.book.excerpts import existing
from tools.book.expand import TOP, Text, uses
from tools.rig.symbols import run_doxygen, symbols_in
from tools.setup.errors import LadderError
from tools.setup.paths import DOCS, ROOT

OFFERED = ROOT / "tools/install/CMakeLists.txt"  # It names every header that is installed.
# Where Doxygen's pages have their contents, and how they name a class's header.
CONTENTS = '<div class="contents">'
THEME = '<link rel="stylesheet" href="../assets/api.css"/><script src="../assets/api.js"></script>'
INCLUDE = re.compile(r'(<code>#include &lt;<a class="el" href="[^"]*">)([^<]*)')


def link(header: str, name: str) -> Text:
    """To a class's page on the site, and on a forge to its header."""
    return Text(f"[`{name}`](/api/{_page(header, name)})", f"[`{name}`]({TOP}{header})")


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run_doxygen((ROOT / "tools/book/Doxyfile").read_text() + f'OUTPUT_DIRECTORY = "{folder}"\n')
    manuals = _manuals()
    installed = set(re.findall(r"\w+/\w+\.hpp", OFFERED.read_text("utf-8")))

    def as_typed(include: re.Match[str]) -> str:
        return include[1] + "ladder/" * (include[2] in installed) + include[2]

    for path in (folder / "api").glob("*.html"):
        links = ", ".join(manuals[path.name])
        back = f"Explained in: {links}. " * bool(links)
        back += '<a href="../index.html">Back to the book</a>'
        html = INCLUDE.sub(as_typed, path.read_text("utf-8"))
        html = html.replace("</head>", f"{THEME}</head>", 1)
        path.write_text(html.replace(CONTENTS, f"{CONTENTS}<p>{back}</p>", 1), "utf-8")


def _manuals() -> dict[str, dict[str, None]]:
    """For each page of the reference, a link to each page of the book that links to it."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for path in sorted(DOCS.rglob("*.md")):
        text = path.read_text("utf-8")
        address = os.path.relpath(path.with_suffix(".html"), DOCS / "api")
        title = escape(text.partition("\n")[0].removeprefix("# "))
        for words in uses(text):
            if words[0] == "api" and len(words) == 3:
                found[_page(*words[1:])][f'<a href="{address}">{title}</a>'] = None
    return found


def _page(header: str, name: str) -> str:
    source = existing(header)
    kind = re.search(rf"^(class|struct) {re.escape(name)}\b(?!;)", source.read_text("utf-8"), re.M)
    if not kind:
        raise LadderError(f"{header} defines no class {name}")
    names = [s.name for s in symbols_in(source) if s.name.endswith(f"::{name}")]
    return f"{kind[1]}{min(names, key=len).replace('::', '_1_1')}.html"
