"""The timeline as an SVG file, for paper and for whoever reads the book's Markdown."""

import math
import textwrap
from html import escape
from itertools import zip_longest

from tools.rig.recording.model import Recording, Show
from tools.watch import lanes
from tools.watch.findings import findings
from tools.watch.lanes import Colour, Mark
from tools.watch.scenes import SCENES

WIDTH, MARGIN, NAMES = 860, 12, 96
TRACK = WIDTH - NAMES - MARGIN
LANE, LINE = 21, 17
CHARACTER = 6.4  # The mean width of one in a label.
COLUMNS = 124
INK, GREY = "#1b1f27", lanes.GREY[0]


class Picture:
    def __init__(self, show: Show) -> None:
        self.parts: list[str] = []
        self.y = float(MARGIN)
        self.span = show.span
        self.colours: dict[str, Colour] = lanes.colours(show)

    def x(self, time: int) -> float:
        return NAMES + TRACK * min(max(time / self.span, 0), 1)

    def text(self, x: float, text: str, attributes: str = "") -> None:
        """On the current line."""
        self.parts.append(
            f'<text x="{x:.0f}" y="{self.y + 14:.0f}"{attributes}>{escape(text)}</text>'
        )

    def paragraph(self, text: str, x: float = MARGIN, attributes: str = "") -> None:
        for line in textwrap.wrap(text, COLUMNS):
            self.text(x, line, attributes)
            self.y += LINE

    def box(self, left: float, right: float, top: float, height: float, attributes: str) -> None:
        self.parts.append(
            f'<rect x="{left:.1f}" y="{self.y + top:.1f}" width="{max(right - left, 1.5):.1f}"'
            f' height="{height:.3g}" {attributes}/>'
        )

    def badge(self, x: float, y: float, number: int) -> str:
        return (
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="7.5" stroke="white"/><text x="{x:.0f}"'
            f' y="{y + 4:.0f}" fill="white" font-size="11" text-anchor="middle">{number}</text>'
        )

    def shape(self, style: lanes.Style, left: float, right: float, colours: list[str]) -> None:
        colour = colours[0]
        if style in ("open", "running"):
            height: float = 2 if style == "open" else 4
            self.box(left, right, 10 - height / 2, height, f'fill="{colour}"' * (style == "open"))
        elif style == "blocked":
            self.box(left, right, 1, 18, f'fill="url(#hatch)" stroke="{colour}"')
            self.box(left, right, 1, 18, f'fill="{colour}" opacity=".1"')
        elif style == "operation":
            self.box(left, right, 2, 16, f'rx="8" fill="none" stroke="{colour}" stroke-width="1.6"')
        else:
            height = (16 if style == "wait" else 18) / len(colours)
            for index, stripe in enumerate(colours):
                top = 10 + height * (index - len(colours) / 2)
                self.box(left, right, top, height, f'fill="{stripe}"')

    def mark(self, mark: Mark, limit: float) -> None:
        """Shows the longest label that fits. Some may stand beside their mark, up to `limit`."""
        left, right = self.x(mark.start), self.x(mark.end)
        colours = [self.colours[name][0] for name in mark.clients if name in self.colours] or [GREY]
        self.shape(mark.style, left, right, colours)
        small, width = ' font-size="12"', _width(mark.label)
        if label := next((one for one in mark.labels if _width(one) <= right - left), ""):
            if mark.style == "open":
                left += 10  # Past its first step.
                self.box(left + 2, left + width, 3, 14, 'fill="white"')
            self.text(left + 6, label, small + ' fill="white"' * (mark.style in ("wait", "call")))
        elif mark.label and mark.style in ("wait", "operation", "step") and right + width <= limit:
            self.box(right + 3, right + width, 3, 14, 'fill="white"')
            self.text(right + 5, mark.label, small)
        elif mark.style == "wait":
            self.box(left - width + 4, left - 1, 3, 14, 'fill="white"')
            self.text(left - 4, mark.label, f'{small} text-anchor="end"')

    def axis(self) -> None:
        power = 10 ** math.floor(math.log10(self.span / 8))
        gap = next(
            step for step in (power, 2 * power, 5 * power, 10 * power) if step * 8 >= self.span
        )
        for time in range(0, round(self.span * 0.94), gap):
            self.box(self.x(time), self.x(time), 4, 13, f'fill="{GREY}"')
            self.text(self.x(time) + 4, f"{time / 1000:g} ms", f' fill="{GREY}" font-size="11"')
        self.y += LANE

    def server(self, recording: Recording) -> None:
        self.y += 6
        self.box(MARGIN, WIDTH - MARGIN, 0, 1, 'fill="#dde1e7"')
        self.y += 6
        self.text(MARGIN, recording.title, ' font-size="15" font-weight="bold"')
        self.text(WIDTH - MARGIN, recording.counts(), f' fill="{GREY}" text-anchor="end"')
        self.y += LANE
        self.axis()
        found, badges, previous = findings(recording), [], "client"
        for lane in lanes.lanes(recording):
            self.y += 8 * (lane.kind == "thread" != previous)
            colour = self.colours.get(lane.name, (INK,))[0]
            self.text(NAMES - 8, lane.name, f' fill="{colour}" text-anchor="end"')
            for mark, after in zip_longest(lane.marks, lane.marks[1:]):
                self.mark(mark, self.x(after.start) if after and mark.style != "wait" else WIDTH)
                left, right = self.x(mark.start), self.x(mark.end)
                x = max(right - 20, (left + right) / 2)
                y = self.y + (10 if right - left > _width(mark.label) + 30 else -4)
                if mark.style == "step" and mark.start == lane.marks[0].start:
                    x, y = left - 11, self.y + 10  # The lane is empty there.
                badges += [
                    self.badge(x, y, number)
                    for number, finding in enumerate(found, 1)
                    if finding.event is mark.event
                ]
            self.y, previous = self.y + LANE, lane.kind
        self.parts += badges
        self.y += 4
        for number, finding in enumerate(found, 1):
            self.parts.append(self.badge(MARGIN + 8, self.y + 10, number))
            self.paragraph(finding.text, MARGIN + 22)

    def key(self, styles: set[lanes.Style]) -> None:
        x = float(MARGIN)
        for style, text in lanes.KEY.items():
            if style in styles:
                width = 5 if style == "call" else 24
                if x + width + len(text) * CHARACTER > WIDTH:
                    x, self.y = MARGIN, self.y + LANE
                self.shape(style, x, x + width, [GREY])
                self.text(x + width + 5, text, f' fill="{GREY}" font-size="12"')
                x += width + 14 + len(text) * CHARACTER
        self.y += LANE


def _width(label: str) -> float:
    return len(label) * CHARACTER + 8


def draw(show: Show) -> str:
    picture = Picture(show)
    picture.paragraph(SCENES[show.scene].story)
    for recording in show.recordings:
        picture.server(recording)
    picture.y += 10
    picture.key(
        {m.style for one in show.recordings for lane in lanes.lanes(one) for m in lane.marks}
    )
    picture.paragraph(
        f"{lanes.COLOUR_KEY} {lanes.CAVEAT}", attributes=f' fill="{GREY}" font-size="12"'
    )
    height = round(picture.y + MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">\n'
        '<pattern id="hatch" width="7" height="7" patternUnits="userSpaceOnUse"'
        ' patternTransform="rotate(45)"><rect width="7" height="7" fill="white"/>'
        '<rect width="2" height="7" fill="#e3e6eb"/></pattern>\n'
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>\n'
        + "\n".join(picture.parts)
        + "\n</svg>\n"
    )
