"""Draws perf's samples as a flame graph, in the colours that the book's diagrams may use."""

from collections.abc import Callable, Iterator
from html import escape
from itertools import groupby

Stack = tuple[str, ...]  # The outermost caller first.

PROGRAM = "ours"
WIDTH = 720
ROW = 15
CHARACTER_WIDTH = 6
SMALLEST_SHARE = 0.01
# A function that is named here gives its colour to all that it calls.
COLOURS = {
    PROGRAM: "pink",
    "tcp_sendmsg": "lightblue",
    "tcp_recvmsg": "moccasin",
    "net_rx_action": "lightgreen",
}


def read(script: str, is_wanted: Callable[[int], bool]) -> list[Stack]:
    """The samples of some processes, from `perf script -F pid,ip,sym`.

    Without frame pointers the program's own stacks cannot be trusted, so a sample has either its
    kernel frames, whose addresses have the top bit set, or just PROGRAM.
    """
    stacks = []
    for sample in filter(str.strip, script.split("\n\n")):
        pid, *lines = sample.strip().splitlines()
        if not is_wanted(int(pid)):
            continue
        frames = (line.split(maxsplit=1) for line in lines)
        kernel = [name for address, name in frames if _is_kernel(address, name)]
        stacks.append(tuple(reversed(kernel)) or (PROGRAM,))
    return stacks


def _is_kernel(address: str, name: str) -> bool:
    return bool(int(address, 16) >> 63) and name != "[unknown]"  # A wild user frame has no name.


def draw(stacks: list[Stack]) -> str:
    boxes = list(_boxes(sorted(stacks), len(stacks)))
    height = ROW * (1 + max(depth for depth, *_ in boxes))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="monospace" font-size="10">'
    ]
    for depth, left, share, name, colour in boxes:
        x, y, width = left * WIDTH, height - ROW * (depth + 1), share * WIDTH
        label = f"{name} {share:.0%}"
        fits = max(int(width - 4) // CHARACTER_WIDTH, 0)
        lines.append(
            f'<g><title>{escape(label)}</title><rect x="{x:.1f}" y="{y}" width="{width:.1f}"'
            f' height="{ROW}" fill="{colour}" stroke="white"/>'
            f'<text x="{x + 2:.1f}" y="{y + ROW - 4}">'
            f"{escape(label if len(label) <= fits else name[:fits] * (fits > 3))}</text></g>"
        )
    return "\n".join([*lines, "</svg>\n"])


def _boxes(
    stacks: list[Stack], total: int, depth: int = 0, left: float = 0, colour: str = "lightgray"
) -> Iterator[tuple[int, float, float, str, str]]:
    """For sorted stacks that agree below `depth`. Left edges and widths are shares of `total`."""
    for frame, group in groupby(stacks, lambda stack: stack[depth : depth + 1]):
        callees = list(group)
        share = len(callees) / total
        if frame and (share >= SMALLEST_SHARE or frame == (PROGRAM,)):
            own = COLOURS.get(frame[0], colour)
            yield depth, left, share, frame[0], own
            yield from _boxes(callees, total, depth + 1, left, own)
        left += share
