"""The page of ./ladder watch in Chromium, with real keys, clicks and touches."""

import re
import subprocess
from itertools import pairwise

import pytest

from tools.book import scenes
from tools.rig.recording import model
from tools.setup import packages
from tools.watch import page

pytestmark = pytest.mark.slow("scenes")
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
PROJECTOR = {"viewport": {"width": 1280, "height": 720}}
STORED = sorted(model.RECORDED.glob("*.json"))
SLOW_RECEIVE = '.server >> nth=0 >> .blocked[data-text="recvfrom(slow)"]'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=packages.find_program("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a show, and afterwards checks that it neither failed nor asked for anything else."""
    faults, tabs = [], []

    def open_page(show=None, html=None, **options):
        file = tmp_path / "watch.html"
        file.write_text(html or page.document(show or stored("first")), "utf-8")
        tabs.append(tab := browser.new_page(**options))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: request.url == file.as_uri() or faults.append(request))
        tab.goto(file.as_uri())
        tab.wait_for_selector(".axis span")
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert faults == []


def stored(name):
    return model.load(model.RECORDED / f"{name}.json")


def head(tab):
    return tab.inner_text("[data-show=head]")


def ticks(tab):
    return [
        float(text.split()[0]) for text in tab.locator(".axis >> nth=0 >> span").all_inner_texts()
    ]


def walk(tab):
    """Every event from here on."""
    heads = []
    while heads[-1:] != ["The recording ends here."]:
        tab.keyboard.press("ArrowRight")
        heads.append(head(tab))
    return heads[:-1]


def test_the_keys_step_through_the_events_in_order_and_back(opened):
    heads = walk(tab := opened())
    times = [float(text.split()[0]) for text in heads]
    assert times == sorted(times)
    events = [text.partition(": ")[2] for text in heads]
    assert (
        events.index("thread 1 blocks in recvfrom(slow)")
        < events.index("quick 1 asks")
        < events.index("thread 1 wakes from recvfrom(slow) = 38 bytes")
        < events.index("quick 1 has the reply")
    )
    tab.keyboard.press("ArrowLeft")
    assert head(tab) == heads[-2]
    tab.click("[data-do=start]")
    tab.keyboard.press("ArrowRight")
    assert head(tab) == heads[0]


def is_in_sight(tab, selector):
    box, panel = (tab.locator(one).first.bounding_box() for one in (selector, ".panel"))
    return box["y"] >= 0 and box["y"] + box["height"] <= panel["y"] + 1


@pytest.mark.parametrize("scroll", [0, 10_000])
@pytest.mark.parametrize("screen", [PROJECTOR, PHONE], ids=["projector", "phone"])
def test_a_pointer_that_stays_in_place_steps_with_every_click(opened, screen, scroll):
    tab = opened(**screen)
    tab.select_option("[name=server]", index=2)
    tab.evaluate(f"scrollBy(0, {scroll})")
    button, heads = tab.locator("[data-do=next]").bounding_box(), []
    for _ in range(20):
        tab.mouse.click(button["x"] + 9, button["y"] + 9)
        heads.append(head(tab))
    assert len(set(heads)) == 20 and tab.locator("[data-do=next]").bounding_box() == button


def test_after_play_has_ended_another_server_begins_at_its_start(opened):
    tab = opened()
    tab.clock.install()
    tab.click("[data-do=play]")
    tab.clock.fast_forward(20_000)
    assert tab.inner_text("[data-do=play]") == "Play"
    tab.select_option("[name=server]", index=1)
    tab.click("[data-do=next]")
    assert head(tab).startswith("0 ms: thread") and is_in_sight(tab, ".chosen")


@pytest.mark.parametrize(
    ("name", "title"), [("first", "first server"), ("poll", "poll server"), ("05", "05-io-uring")]
)
def test_in_a_chapter_play_shows_and_names_the_chapters_own_server(opened, name, title):
    tab = opened(html=f'<!DOCTYPE html><meta charset="utf-8">{scenes.scene(name)}', **PHONE)
    tab.click("[data-do=play]")
    tab.wait_for_selector(".chosen")
    assert tab.inner_text("[data-show=server]") == title == tab.inner_text(".current .title b")
    assert is_in_sight(tab, ".current .lanes")


def test_a_tap_on_a_wait_or_on_a_line_explains_it(opened):
    tab = opened(**PHONE)
    tab.locator('.server >> nth=0 >> .wait[data-clients="quick 1"]').tap()
    assert re.fullmatch(r"quick 1 waits [\d.]+ ms", head(tab))
    assert "with recvfrom(quick 1)" in tab.inner_text("[data-show=meaning]")
    tab.locator('.server >> nth=0 >> .open[data-clients="slow"]').tap()
    assert head(tab) == "slow"


def test_a_click_on_the_workers_name_follows_the_worker(opened):
    tab = opened(stored("06"))
    tab.locator("[data-follow=worker]").first.click()
    heads = " ".join(walk(tab))
    assert "sendmsg(worker)" in heads and "client asks" not in heads


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_presentation_shows_one_whole_server_in_large_text(opened, path):
    tab = opened(show := model.load(path), **PROJECTOR)
    tab.keyboard.press("p")
    least = """all => Math.min(...all.filter(one => one.checkVisibility())
        .map(one => parseFloat(getComputedStyle(one).fontSize)))"""
    hidden = "all => Math.max(...all.map(one => one.scrollHeight - one.clientHeight))"
    for recording in show.recordings:
        assert tab.locator(".title b:visible").all_inner_texts() == [recording.title]
        for key in ("Home", "1", "PageDown"):
            tab.keyboard.press(key)
            assert tab.locator(".current, .event").evaluate_all(hidden) <= 1
        assert tab.locator(":is(.server, .event) :is(span, b, p)").evaluate_all(least) >= 20
        tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Escape")
    assert tab.locator(".server:visible").count() == len(show.recordings)


def test_on_paper_a_mark_stands_at_its_time(opened, tmp_path):
    tab = opened(show := stored("first"), viewport={"width": 1900, "height": 900})
    tab.pdf(path=(paper := tmp_path / "paper.pdf"), format="A4")
    text = subprocess.check_output(["pdftotext", "-bbox", "-l", "1", paper, "-"], text=True)
    words = re.findall(r'xMin="([\d.]+)".*>(.*)</word>', text)
    pairs = [(float(x), f"{word} {after}") for (x, word), (_, after) in pairwise(words)]
    zero, ten, wait = (
        next(x for x, pair in pairs if re.fullmatch(pattern, pair))
        for pattern in ("0 ms", "10 ms", r"waits \d\d\.\d")
    )
    asked = next(one.asked for one in show.recordings[0].clients if one.name == "quick 1")
    assert (wait - zero) / (ten - zero) * 10_000 == pytest.approx(asked, abs=300)


def test_following_a_request_passes_over_the_others(opened):
    tab = opened()
    tab.select_option("[name=follow]", "quick 2")
    heads = " ".join(walk(tab))
    assert "sendto(quick 2)" in heads and "slow" not in heads and "quick 1" not in heads
    assert "other" in tab.locator(SLOW_RECEIVE).get_attribute("class")


def test_all_servers_share_one_scale_at_any_zoom(opened):
    tab = opened()
    whole = ticks(tab)
    for key in ("+", "+", "Shift+ArrowRight"):
        tab.keyboard.press(key)
    assert 0 < ticks(tab)[0] < ticks(tab)[-1] < whole[-1]
    assert len(set(tab.locator(".axis").all_inner_texts())) == 1
    tab.keyboard.press("0")
    assert ticks(tab) == whole
    mark, axis = tab.locator(SLOW_RECEIVE), tab.locator(".axis >> nth=0").bounding_box()
    share = int(mark.get_attribute("data-start")) / int(tab.get_attribute(".watch", "data-span"))
    assert mark.bounding_box()["x"] == pytest.approx(axis["x"] + share * axis["width"], abs=1)


def test_play_moves_through_the_events_and_pause_stops(opened):
    tab = opened()
    tab.clock.install()
    tab.keyboard.press(" ")
    tab.clock.run_for(4000)
    assert tab.inner_text("[data-do=play]") == "Pause" and re.match(r"[1-9]", head(tab))
    tab.click("[data-do=play]")
    paused_at = head(tab)
    tab.clock.run_for(20_000)
    assert (tab.inner_text("[data-do=play]"), head(tab)) == ("Play", paused_at)


def test_a_sentence_leads_to_its_call_and_the_operations_in_it(opened):
    tab = opened()
    tab.get_by_role("button", name="One call, io_uring_enter").press("Enter")
    submitted = int(re.search(r"io_uring_enter\(\) = (\d) submitted", head(tab))[1])
    assert tab.locator(".operation.linked").count() >= submitted > 1
    assert "IORING_ENTER_GETEVENTS" in tab.inner_text("[data-show=detail]")
    assert tab.locator(".chosen").bounding_box()["y"] < tab.locator(".panel").bounding_box()["y"]


def test_a_finger_taps_pinches_and_drags(opened):
    tab = opened(**PHONE)
    tab.locator(SLOW_RECEIVE).tap()
    assert "recvfrom(slow)" in head(tab)
    y, session = tab.locator(SLOW_RECEIVE).bounding_box()["y"], tab.context.new_cdp_session(tab)

    def touch(*positions):
        kinds = ["touchStart", *["touchMove"] * (len(positions) - 1), "touchEnd"]
        for kind, xs in zip(kinds, [*positions, []], strict=True):
            points = [{"x": x, "y": y, "id": number} for number, x in enumerate(xs)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def wait_until_first_tick_is_after(time):
        tab.wait_for_function(f"parseFloat(document.querySelector('.axis').textContent) > {time}")

    touch([210, 250], [180, 280], [110, 350])
    wait_until_first_tick_is_after(0)
    before = ticks(tab)[0]
    touch([370], [250], [100])
    wait_until_first_tick_is_after(before)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_phone_needs_no_sideways_scrolling_and_can_read_it(opened, path):
    tab = opened(model.load(path), **PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    size = "all => Math.min(...all.map(one => parseFloat(getComputedStyle(one).fontSize)))"
    assert tab.locator(".watch :is(span, b, td, code)").evaluate_all(size) >= 10


def test_the_theme_follows_the_readers(opened):
    def brightness(tab, selector, part):
        colour = tab.evaluate(f"getComputedStyle(document.querySelector('{selector}')).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    for scheme, sign in (("light", 1), ("dark", -1)):
        tab = opened(color_scheme=scheme)
        paper = brightness(tab, "body", "backgroundColor")
        for text in ("h1", ".story", ".key", "[data-follow]"):
            assert sign * (paper - brightness(tab, text, "color")) > 100


def test_markup_in_a_recording_is_shown_as_text(opened):
    markup = '"></script><img src=x onerror=fail()>'
    show = model.load(model.RECORDED / "first.json")
    show.recordings[0].title = markup
    for event in show.recordings[0].events:
        event.detail = event.meaning = event.result = markup
    tab = opened(show)
    tab.locator(SLOW_RECEIVE).click()
    assert tab.inner_text("[data-show=detail]") == markup and markup in head(tab)
    assert tab.locator("img").count() == 0
