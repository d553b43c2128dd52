"""The built book in Chromium, opened from the disk, and its PDF."""

import re
import subprocess

import pytest

from tools.setup import packages
from tools.setup.paths import BUILD, DOCS

pytestmark = pytest.mark.slow("site")
SITE = BUILD / "site"
WITH_PICTURES = sorted(
    str(page.relative_to(DOCS).with_suffix(".html"))
    for page in DOCS.rglob("*.md")
    if re.search(r"<!-- \{\{ (chart|costs|scoreboard) ", page.read_text())
)
# The height of each visible label on the screen, in pixels.
LABEL_SIZES = """labels => labels
    .filter(label => label.getBoundingClientRect().width > 0)
    .map(label => {
      const {a, b} = label.getScreenCTM();
      return parseFloat(getComputedStyle(label).fontSize) * Math.hypot(a, b);
    })"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=packages.find_program("chromium"))


@pytest.fixture
def tab(browser):
    tab = browser.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked))
    yield tab
    tab.close()
    assert faults == []


@pytest.mark.parametrize(
    ("words", "explanation"),
    [
        ("backpressure", ("tcp.html#backpressure", "broker.html#backpressure")),
        ("nonblocking", "waiting.html#nonblocking-sockets"),
        ("zerocopy", "#zero-copy-zerocopy-for-large-files"),
        ("short write", "tcp.html#short-reads-and-short-writes"),
        ("SQE", "05-io-uring.html#sqe-and-cqe"),
        ("SQPOLL", "06-io-uring-tuned.html#sqpoll"),
        ("accept4", "02-thread-pool.html#accept4"),
        ("DEFER_TASKRUN", "06-io-uring-tuned.html#defer_taskrun"),
    ],
)
def test_the_first_section_that_search_finds_explains_the_term(tab, words, explanation):
    tab.goto((SITE / "index.html").as_uri())
    tab.click(".md-search__input")
    tab.wait_for_selector("text=Type to start searching")
    tab.keyboard.insert_text(words)
    tab.keyboard.press("End")  # The theme searches when a key comes up.
    link = tab.locator('.md-search-result__link[href*="#"]').first.get_attribute("href")
    assert re.sub(r"\?[^#]*", "", link).endswith(explanation)


@pytest.mark.parametrize("page", WITH_PICTURES)
def test_charts_are_legible_on_a_phone(tab, page):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto((SITE / page).as_uri())
    assert min(tab.eval_on_selector_all(".chart svg text", LABEL_SIZES)) >= 9
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_excerpt_leads_to_its_whole_file(tab):
    tab.goto((SITE / "stages/03-epoll.html").as_uri())
    tab.click(".filename >> text=stages/03-epoll/server.cpp")
    assert '#include "server.hpp"' in tab.inner_text("article")


def test_a_manual_and_its_api_page_lead_to_each_other(tab):
    tab.goto(manual := (SITE / "reference/client.html").as_uri())
    tab.click('article a:has(code:text-is("Worker"))')
    assert "#include <ladder/client/worker.hpp>" in tab.inner_text(".contents")
    tab.click("text=The client library and ladder-mq")
    assert tab.url == manual


def test_the_pdf_has_every_page_and_the_folded_answers():
    command = ["pdftotext", BUILD / "io-ladder.pdf", "-"]
    text = " ".join(subprocess.run(command, capture_output=True, text=True).stdout.split())
    titles = [page.read_text().partition("\n")[0].removeprefix("# ") for page in DOCS.rglob("*.md")]
    assert [title for title in titles if text.count(title) < 2] == []  # Once in the contents.
    assert "CLOSE-WAIT means that the other side" in text
