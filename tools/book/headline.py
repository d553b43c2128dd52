"""The README's chart. It is a file, because the README is read without the book being built."""

from tools import stages
from tools.bench import charts, results
from tools.paths import ROOT

PATH = ROOT / "docs" / "assets" / "headline.svg"
PEERS = ("nginx", "nginx-tuned", "h2o", "lighttpd")


def draw() -> str:
    keepalive = results.load(results.REFERENCE).suite("keepalive")
    wanted = {*(stage.name for stage in stages.all_stages()), *PEERS}
    cells = [cell for cell in keepalive.select(load="wrk", file="4K") if cell.contender in wanted]
    return charts.bars(cells, "cpu_us", standalone=True)


def refresh() -> None:
    """Written only if it has changed, or a book that is being served would rebuild for ever."""
    chart = draw()
    if not PATH.exists() or PATH.read_text(encoding="utf-8") != chart:
        PATH.write_text(chart, encoding="utf-8")
