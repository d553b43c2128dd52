"""The report of the reference results, printed on A4 and shown on a phone."""

import html
import json
import re
import subprocess

import pytest

from tools.bench import report, results

pytestmark = pytest.mark.slow("report")
PHONE_PIXELS = 390
# Chromium has a least width for a window, and none for a frame.
MEASURE = """
const page = frames[0].document;
const charts = [...page.querySelectorAll("svg")].filter(svg => svg.getBoundingClientRect().width);
const size = text => parseFloat(getComputedStyle(text).fontSize) *
  text.ownerSVGElement.getBoundingClientRect().width / text.ownerSVGElement.viewBox.baseVal.width;
const texts = charts.flatMap(svg => [...svg.querySelectorAll("text")]);
const tables = [...page.querySelectorAll(".wide")].filter(box => box.scrollWidth > box.clientWidth);
tables.forEach(box => box.scrollLeft = box.scrollWidth);
document.body.textContent = JSON.stringify({
  figures: page.querySelectorAll("figure").length,
  charts: charts.length,
  width: page.documentElement.scrollWidth,
  right: Math.max(...texts.map(text => text.getBoundingClientRect().right)),
  names: Math.min(...tables.map(box => box.querySelector("td").getBoundingClientRect().left)),
  smallest: Math.min(...texts.map(size)),
});
"""


@pytest.fixture(scope="module")
def stored():
    return results.load(results.REFERENCE)


@pytest.fixture(scope="module")
def page(stored):
    return report.to_html(stored)


def chromium(folder, text, *flags):
    (file := folder / "page.html").write_text(text, encoding="utf-8")
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    command += [f"--user-data-dir={folder}/profile", *flags, file.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout


def test_paper_has_the_machine_and_the_end_of_every_row(stored, page, tmp_path):
    on_a4 = page.replace("</style>", "@page { size: A4; }</style>", 1)
    on_a4 = on_a4.replace("<details><summary>Every figure", "<details open><summary>Every figure")
    chromium(tmp_path, on_a4, f"--print-to-pdf={tmp_path}/report.pdf")
    printed = subprocess.check_output(
        ["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True
    )
    printed = re.sub(r"\s", "", printed)
    for suite in stored.suites.values():
        assert f"kernel{suite.machine['kernel']}" in printed
    for row in re.findall(r"<tr><td>.*</tr>", page):
        assert html.unescape(re.sub(r"<.*?>|\s", "", row)) in printed


def test_every_chart_fits_a_phone_and_can_be_read(page, tmp_path):
    frame = f'<iframe width="{PHONE_PIXELS}" srcdoc="{html.escape(page)}"></iframe>'
    text = f'<meta charset="utf-8"><body onload="{html.escape(MEASURE)}">{frame}'
    dumped = chromium(tmp_path, text, "--hide-scrollbars", "--dump-dom")
    seen = json.loads(re.search(r'>(\{"figures.*\})<', dumped)[1])
    assert seen["charts"] == seen["figures"] > 0
    assert max(seen["width"], seen["right"]) <= PHONE_PIXELS and seen["smallest"] >= 10
    assert seen["names"] >= 0, "a name has scrolled out of view"
