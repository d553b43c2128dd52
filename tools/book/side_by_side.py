"""The diff of two stages as HTML: two columns, which the style sheet folds into one on a phone."""

from html import escape

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from tools.book.expand import Html
from tools.commands.diff import Block, FileDiff, compare, side, summary


def diff(old: str, new: str, *names: str) -> Html:
    """Without names, every file is there. Named files and the sketch are shown unfolded."""
    before, after = side(old), side(new)
    files = [file for name in names or [None] for file in compare(before, after, name)]
    sides = f'<div class="sides"><span>{before}</span><span>{after}</span></div>'
    command = " ".join(["./ladder diff", old, new, *names])
    return Html(
        f'<section class="stage-diff{" whole" * (not names)}" data-search-exclude>'
        + "".join(_file(file, sides, bool(names) or file.name == "sketch.cpp") for file in files)
        + f'<p class="caption">From {before} to {after}. {summary(files)} '
        f"To see it in a terminal, run <code>{escape(command)}</code></p></section>",
        f"*To see this diff, run `{command}`.*",
    )


def _file(file: FileDiff, sides: str, unfolded: bool) -> str:
    counts = {
        "same": "the same",
        "new": f"new <ins>+{file.added}</ins>",
        "gone": f"gone <del>-{file.removed}</del>",
        "changed": f"<ins>+{file.added}</ins> <del>-{file.removed}</del>",
    }[file.state]
    title = f"<code>{escape(file.name)}</code> <span>{counts}</span>"
    if file.state == "same":
        return f'<div class="file">{title}</div>'
    old, new = _highlighted(file.old), _highlighted(file.new)
    body = "".join(
        f'<div class="hunk">{escape(file.heading(hunk))}</div>' * bool(hunk[0].new.start)
        + "".join(_block(block, old, new) for block in hunk)
        for hunk in file.hunks
    )
    return (
        f'<details{" open" * unfolded}><summary class="file">{title}</summary>'
        f'<div class="highlight {file.state}">{sides}{body}</div></details>'
    )


def _block(block: Block, old: list[str], new: list[str]) -> str:
    rows = [
        f'<div class="{column}" data-line="{index + 1}"><span>{lines[index]}</span></div>'
        for column, lines, indices in (("old", old, block.old), ("new", new, block.new))
        for index in indices
    ]
    return f'<div class="block {"same" if block.same else "differs"}">{"".join(rows)}</div>'


def _highlighted(lines: list[str]) -> list[str]:
    lexer = get_lexer_by_name("cpp", stripnl=False)
    return highlight("\n".join(lines) + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")
