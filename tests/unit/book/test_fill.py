"""./ladder docs fill, on a book of one page."""

import pytest

from tools.book import fill
from tools.book.expand import TOP, Block, Html, Text, expand
from tools.setup.errors import LadderError

SVG = '<svg viewBox="0 0 9 9" aria-label="A dot"><circle r="1"/></svg>'


@pytest.fixture
def book(tmp_path, monkeypatch):
    docs = tmp_path / "my book" / "docs"
    (docs / "stages").mkdir(parents=True)
    directives = {
        "word": lambda: "one",
        "code": lambda: Block("on the site", "```cpp\nint a{{1}};\n```"),
        "link": lambda: Text("on the site", f"[a]({TOP}common/a.hpp)"),
        "diagram": lambda name: Html("<svg/>", "*A dot*", SVG),
    }
    places = {"ROOT": docs.parent, "DOCS": docs, "PICTURES": docs / "figures"}
    for name, value in {**places, "DIRECTIVES": directives}.items():
        monkeypatch.setattr(fill, name, value)
    monkeypatch.setattr(fill.scenes, "stills", dict)
    return docs / "stages" / "page.md"


def filled(page, text):
    page.write_text(text)
    fill.run(check=False)
    return page.read_text()


def test_a_filled_page_keeps_its_directives_and_gives_the_same_site(book):
    typed = "It is {{ word }} in {{ link }}.\n\n{{ code }}\n"
    once = filled(book, typed)
    assert "It is <!-- {{ word }} -->one<!-- end --> in" in once
    assert "[a](../../common/a.hpp)" in once and "int a{{1}};" in once
    assert filled(book, once) == once
    assert expand(once, fill.DIRECTIVES) == expand(typed, fill.DIRECTIVES)


def test_check_names_a_stale_page_and_leaves_it(book):
    before = filled(book, "It is {{ word }}.\n")
    assert fill.run(check=True) == 0
    fill.DIRECTIVES["word"] = lambda: "two"
    with pytest.raises(LadderError, match=r"out of date.*stages/page\.md"):
        fill.run(check=True)
    assert book.read_text() == before
    assert "-->two<!--" in filled(book, before)


def test_a_picture_has_a_file_for_as_long_as_a_page_shows_it(book):
    assert "![A dot](../figures/dot.svg)" in filled(book, "{{ diagram dot.svg }}\n")
    assert 'fill="white"' in (fill.PICTURES / "dot.svg").read_text()
    filled(book, "Nothing.\n")
    assert list(fill.PICTURES.iterdir()) == []


def test_no_line_of_a_paragraph_starts_with_a_comment(book):
    assert filled(book, "It is\r\n{{ word }}.\r\n") == "It is <!-- {{ word }} -->one<!-- end -->.\n"


@pytest.mark.parametrize(
    "text",
    [
        "{{ absent }}\n",
        "{{ word }} starts a paragraph.\n",
        "- {{ word }} starts an item.\n",
        "A <!-- {{ word }} -->lost end. The author's text. <!-- {{ word }} -->one<!-- end -->\n",
    ],
)
def test_a_fault_is_named_and_no_text_is_lost(book, text):
    with pytest.raises(LadderError, match=r"page\.md:1"):
        filled(book, text)
    assert book.read_text() == text
