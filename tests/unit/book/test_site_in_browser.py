"""The built book in Chromium, opened from the disk, and its PDF."""

import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tools.lab import catalog
from tools.setup import packages
from tools.setup.paths import BUILD, DOCS, ROOT

pytestmark = pytest.mark.slow("site")
SITE = BUILD / "site"
WITH_PICTURES = sorted(
    str(page.relative_to(DOCS).with_suffix(".html"))
    for page in DOCS.rglob("*.md")
    if re.search(r"<!-- \{\{ (chart|costs|scoreboard) ", page.read_text())
)
# A flag, a name with an underscore, or one in capitals.
NAME = r"(?<![\w-])(?:--[a-z][a-z-]+|\w+_\w+|[A-Z][A-Z\d]{2,})(?![\w-])"
IS_ON_SCREEN = """() => {
  const box = document.activeElement.getBoundingClientRect();
  return box.right > 0 && box.left < innerWidth;
}"""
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
        yield playwright.chromium.launch(executable_path=packages.find_browser())


@pytest.fixture
def tab(browser):
    tab = browser.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked))
    yield tab
    tab.close()
    assert faults == []


def open_search(tab, start=None):
    tab.goto(start or (SITE / "index.html").as_uri())
    tab.click(".md-search__input")
    tab.wait_for_selector("text=Type to start searching")


def first_found(tab, words):
    """The address, title and text of the best result, or three empty strings."""
    tab.fill(".md-search__input", "")
    tab.keyboard.press("End")  # The theme searches when a key comes up.
    tab.wait_for_selector("text=Type to start searching")
    tab.keyboard.insert_text(words)
    tab.keyboard.press("End")
    tab.wait_for_selector(".md-search-result__meta >> text=matching")
    return tab.evaluate("""() => {
      const score = (link) => Number(link.firstChild.dataset.mdScore);
      const links = [...document.querySelectorAll(".md-search-result__item:first-child > a")];
      const best = links.sort((a, b) => score(b) - score(a))[0];
      const address = best?.href.replace(/\\?[^#]*/, "");
      return [address, best?.querySelector("h1, h2").innerText, best?.innerText].map(x => x ?? "");
    }""")


def has(text, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.IGNORECASE)


def glossary():
    rows = re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\)", (DOCS / "glossary.md").read_text())
    return {
        term.strip("`"): page.replace(".md", ".html")
        for terms, page in rows
        for term in terms.split(", ")
    }


def test_each_term_of_the_glossary_leads_to_its_explanation(tab):
    open_search(tab)
    terms = glossary()
    assert len(terms) > 40
    found = {term: first_found(tab, term)[0] for term in terms}
    assert {term: found[term] for term in terms if not found[term].endswith(terms[term])} == {}


def test_each_name_in_a_heading_leads_to_a_heading_that_has_it(tab):
    book = "\n".join(page.read_text() for page in DOCS.rglob("*.md"))
    prose = re.sub(r"(?ms)^ *```.*?^ *```$", "", book)
    headings = "\n".join(re.findall(r"(?m)^#+ .*", prose))
    names = set(re.findall(NAME, headings))
    called = set(re.findall(r"\b([a-z]\w+)\(", book)) & set(re.findall(r"`(\w+)`", prose))
    names.update(name for name in called if has(headings, name))
    assert len(names) > 30
    open_search(tab)
    terms = set(map(str.lower, glossary()))
    titles = {name: first_found(tab, name)[1] for name in names if name.lower() not in terms}
    assert {name: title for name, title in titles.items() if not has(title, name)} == {}


def test_a_name_outside_the_headings_leads_to_a_section_that_has_it(tab):
    names = {"SO_REUSEPORT", "O_DIRECT", "epoll_wait", "--accept", "--roster", "--max-connections"}
    printed = re.sub(r"\]\(.*?\)", "", (DOCS / "glossary.md").read_text())
    names.update(re.findall(NAME, printed), re.findall(r"`(\w+)`", printed))
    open_search(tab)
    assert [name for name in names if not has(first_found(tab, name)[2], name)] == []


@pytest.mark.parametrize(
    ("words", "explanation"),
    [
        ("zerocopy", "#zero-copy-zerocopy-for-large-files"),
        ("what is the backlog?", "tcp.html#the-listen-backlog"),
        (" `accept4()` ", "#accept4"),
        ("time-wait", "tcp.html#time_wait-and-so_reuseaddr"),
        ("defer_task", "#deferred-task-work-defer_taskrun"),
        ("<qqqq (\\", ""),
    ],
)
def test_search_takes_words_as_people_type_them(tab, words, explanation):
    open_search(tab)
    address = first_found(tab, words)[0]
    assert address.endswith(explanation) and bool(address) == bool(explanation)


def test_the_site_works_under_a_path_of_a_web_server(browser):
    handler = partial(SimpleHTTPRequestHandler, directory=BUILD)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_page() as tab:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        top, failed = f"http://127.0.0.1:{server.server_port}/site/", []
        tab.on("response", lambda reply: reply.ok or failed.append(reply.url))
        try:
            open_search(tab, f"{top}stages/03-epoll.html")
            assert first_found(tab, "backlog")[0] == f"{top}tcp.html#the-listen-backlog"
        finally:
            server.shutdown()
    assert failed == []


@pytest.mark.parametrize("page", WITH_PICTURES)
def test_charts_are_legible_on_a_phone(tab, page):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto((SITE / page).as_uri())
    assert min(tab.eval_on_selector_all(".chart svg text", LABEL_SIZES)) >= 9
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_excerpt_leads_to_its_marked_lines_in_the_whole_file_and_back(tab):
    tab.goto(chapter := (SITE / "stages/03-epoll.html").as_uri())
    name = "stages/03-epoll/server.cpp"
    excerpt = tab.locator(f'.highlight:has(.filename a:text-is("{name}"))').first
    shown = excerpt.locator("code").inner_text()
    excerpt.locator(".filename a").click()
    tab.wait_for_selector(".marked")
    assert "".join(tab.locator(".marked").all_inner_texts()).split() == shown.split()
    assert 0 < tab.locator(".marked").first.bounding_box()["y"] < tab.viewport_size["height"]
    lines = tab.locator(".whole-file pre code > span").all_text_contents()
    assert "".join(lines) == (ROOT / name).read_text()
    tab.click(".whole-file nav a[href$='stages/03-epoll.html']")
    tab.wait_for_url(chapter)


def test_no_handout_links_to_a_solution():
    solutions = {name for lab in catalog.all_labs() if not lab.bug for name in lab.files}
    handouts = "".join(page.read_text() for page in SITE.glob("labs/*.html"))
    linked = set(re.findall(r'href="../source/(.*?)\.html', handouts))
    assert "common/net/session.hpp" in linked
    assert linked & solutions == set()


def test_the_keyboard_reaches_the_menu_in_a_narrow_window(tab):
    tab.set_viewport_size({"width": 1024, "height": 768})
    tab.goto((SITE / "tcp.html").as_uri())

    def tab_to(selector, presses):
        for _ in range(presses):
            tab.keyboard.press("Tab")
            tab.wait_for_function(IS_ON_SCREEN, timeout=5000)
            if tab.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"{presses} presses of Tab do not reach {selector}")

    tab_to('[aria-label="Menu"]', 3)
    tab.keyboard.press("Enter")
    tab.keyboard.press("Escape")
    tab.wait_for_selector(".md-nav--primary", state="hidden")
    tab_to(".md-sidebar--secondary a", 6)

    tab.press('[aria-label="Menu"]', "Space")
    tab.keyboard.press("Enter")  # From this page's part of the book, back to the list of parts.
    tab_to("#__nav_3_label", 4)
    tab.keyboard.press("Enter")
    tab_to('[href$="00-qt-baseline.html"]', 1)


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_api_pages_follow_the_books_theme(tab, system):
    def api_is_dark():
        tab.goto((SITE / "api/annotated.html").as_uri())
        return "invert" in tab.evaluate("getComputedStyle(document.documentElement).filter")

    tab.emulate_media(color_scheme=system)
    assert api_is_dark() == (system == "dark")
    tab.goto((SITE / "index.html").as_uri())
    tab.click('label[title^="Switch to"]:visible')
    assert api_is_dark() == (system == "light")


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
