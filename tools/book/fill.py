"""./ladder docs fill: writes what each directive gives into its page, so that a forge shows it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tools.book import scenes
from tools.book.directives import DIRECTIVES
from tools.book.expand import TOP, Block, Directive, Found, Text, replace
from tools.setup.errors import LadderError, say
from tools.setup.paths import DOCS, ROOT

PICTURES = DOCS / "figures"
JOIN = "\1"  # In place of the line end before it.


@dataclass
class Filled:
    files: dict[Path, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def add(self, page: Path, directives: Mapping[str, Directive]) -> None:
        def show(found: Found) -> str:
            text = found.text if isinstance(found.text, Text) else Text(found.text)
            plain = text.plain
            if text.picture:
                plain = f"{self._image(found.words, text.picture)}\n\n{plain}"
            plain = plain.replace(TOP + "docs/", _way(page, DOCS)).replace(TOP, _way(page, ROOT))
            return _wrapped(found, plain)

        markdown, errors = replace(page.read_text("utf-8"), directives, show)
        self.files[page] = re.sub(rf"\n *{JOIN}", " ", markdown).replace(JOIN, "")
        self.errors += [f"{page.relative_to(ROOT)}:{error}" for error in errors]
        if found := re.search(rf"(?:\A|\n\n|(?:\A|\n) *(?:[-*]|\d+\.) ) *{JOIN}", markdown):
            line = markdown.count("\n", 0, found.end()) + 1
            self.errors.append(
                f"{page.relative_to(ROOT)}:{line}: a paragraph or list item must not start with a "
                "directive, because a forge would take its line for HTML"
            )

    def _image(self, words: str, svg: str) -> str:
        name = "-".join(re.findall(r"[a-z\d]+", _name_of(words).lower())) + ".svg"
        picture = _on_white(svg)
        if self.files.setdefault(PICTURES / name, picture) != picture:
            raise LadderError(f"another picture is named {name} already")
        label = re.search(r'aria-label="([^"]*)"', svg)
        return f"![{label[1] if label else ''}]({TOP}docs/{PICTURES.name}/{name})"


def run(check: bool) -> int:
    filled = Filled(files=scenes.stills())
    for page in sorted(DOCS.rglob("*.md")):
        filled.add(page, DIRECTIVES)
    if filled.errors:
        raise LadderError("nothing was written, because of:\n" + "\n".join(filled.errors))
    stale = update(filled.files, check)
    names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
    if stale and check:
        raise LadderError(f"these are out of date; run ./ladder docs fill: {names}")
    say(f"updated {names}" if stale else "every page is up to date")
    return 0


def update(files: Mapping[Path, str], only_look: bool) -> list[Path]:
    """Writes the files that differ, and deletes the pictures that no page has. Returns both."""
    changed = [p for p, text in files.items() if not p.exists() or p.read_text("utf-8") != text]
    unused = [path for path in PICTURES.glob("*.svg") if path not in files]
    if not only_look:
        PICTURES.mkdir(exist_ok=True)
        for path in changed:
            path.write_text(files[path], "utf-8")
        for path in unused:
            path.unlink()
    return sorted(changed + unused)


def _wrapped(found: Found, plain: str) -> str:
    start, end = f"<!-- {{{{ {found.words} }}}} -->", "<!-- end -->"
    if isinstance(found.text, Block):
        lines = "\n".join([start, plain.strip("\n"), "", end]).split("\n")
        return "\n".join([lines[0], *(line and found.before + line for line in lines[1:])])
    # A line that starts with a comment is HTML to its end, so it joins the line before it.
    return JOIN * bool(re.fullmatch(r" *(?:(?:[-*]|\d+\.) )?", found.before)) + start + plain + end


def _way(page: Path, folder: Path) -> str:
    return f"{os.path.relpath(folder, page.parent)}/".removeprefix("./")


def _name_of(words: str) -> str:
    """A diagram's file, or what a chart shows, without the contenders."""
    if words.startswith("diagram "):
        return Path(words.split()[1]).stem
    unquoted = re.sub(r'"[^"=]*"', "", words).split()
    return " ".join([*unquoted[:3], *re.findall(r'=([^"=]*(?=")|\S+)', words)])


def _on_white(svg: str) -> str:
    """A picture in a file cannot know the page's colours, so it brings its own."""
    tag, _, body = svg.partition(">")
    tag = re.sub(r' style="[^"]*"', "", tag)
    body = re.sub(r"(?<=\d\.\d\d)\d{3,}", "", body)  # Nobody sees a millionth of a point.
    ground = '<rect width="100%" height="100%" fill="white"/>'
    return f'{tag} color="black">{ground}{body.strip()}\n'
