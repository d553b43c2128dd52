"""Each demonstration, built with the book's command, prints what the book shows."""

import re
import subprocess

import pytest

from tools.setup.paths import DOCS

DEMOS = sorted((DOCS / "examples" / "demos").glob("*.cpp"))


@pytest.mark.parametrize("source", DEMOS, ids=lambda source: source.stem)
def test_a_demonstration_prints_what_the_book_shows(source, tmp_path):
    subprocess.run(["g++", "-std=c++20", source, "-o", tmp_path / "demo"], check=True)
    result = subprocess.run([tmp_path / "demo"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    # N is a number that varies. Eight digits are too few for the whole of short_io's reply.
    expected = re.sub(r"\bN\b", r"\\d{1,8}", re.escape(source.with_suffix(".txt").read_text()))
    assert re.fullmatch(expected, result.stdout), result.stdout
