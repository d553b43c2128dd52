"""The Markdown as a forge shows it."""

import re

import pytest

from tools.setup.paths import DOCS, ROOT

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_shows_no_raw_syntax_and_its_links_lead_to_files(page):
    text = re.sub(r"(?s)<!--.*?-->|^ *```.*?^ *```$|`[^`\n]*`", "", page.read_text(), flags=re.M)
    assert re.findall(r"\{\{.*|^ *(?:\?\?\?|!!!|===) .*|\{ \..*\}", text, re.M) == []
    assert text.count("<details") == text.count("</details>")
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
