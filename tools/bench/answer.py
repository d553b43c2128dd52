"""Which contender is best at what: the table that the report and the book's results open with."""

from dataclasses import dataclass

from tools.bench import busy, metrics, scoreboard, stats, tables
from tools.bench.results import OWN_PAGE, Case, Cell, MissingResultError, Results, by_case

TITLE = "Which is fastest, at what"
HEADINGS = ["At", "Best", "Its figure", "Margin"]
NOTE = (
    "Each row is one load, and holds only for that load and for those who took part in it. "
    "A margin is judged round by round."
)


@dataclass(frozen=True)
class Question:
    suite: str
    where: Case
    metric: str
    phrase: str


def _from_scoreboard(load: str) -> list[Question]:
    return [
        Question(scoreboard.SUITE, {"load": load}, column.metric, column.phrase)
        for column in scoreboard.COLUMNS
        if column.load == load
    ]


# After each of the scoreboard's loads come those of its kind on which another may win.
QUESTIONS = (
    *_from_scoreboard("ab"),
    Question("http", {"load": "ab", "file": "page"}, "rate", "requests/s under ab"),
    Question("http", {"file": "100K", "clients": 256}, "rate", "requests/s under ab"),
    *_from_scoreboard("wrk"),
    Question("keepalive", {"load": "wrk", "file": "page"}, "cpu_us", "CPU with keep-alive"),
    Question("keepalive", {"load": "wrk", "file": "1M"}, "cpu_us", "CPU with keep-alive"),
    *_from_scoreboard("idle"),
    Question("idle", {"idle": 10_000}, "memory_mib", "memory beside idle connections"),
    *_from_scoreboard("cold"),
    Question("cold", {"file": "4K"}, "hot_p50_us", "latency beside cold files"),
    *_from_scoreboard("echo"),
    Question("broker", {"load": "burst"}, "p50_us", "the broker's time for a burst"),
)


def table(results: Results) -> tables.Table:
    """A row for each question that these results can answer."""
    rows = []
    for question in QUESTIONS:
        if not (suite := results.suites.get(question.suite)):
            continue
        fitting = [
            cell
            for cell in suite.cells
            if cell.matches(question.where) and cell.case.get("file") != OWN_PAGE
        ]
        for cells in by_case(fitting):
            if order := stats.ranked(cells, question.metric):
                rows.append(_row(question, order, is_trusted=not busy.warning_in(suite)))
    return tables.Table(HEADINGS, rows, [NOTE], is_prose=True)


def _row(question: Question, order: list[Cell], is_trusted: bool) -> list[str]:
    best, metric = order[0], question.metric
    measure = question.phrase[0].upper() + question.phrase[1:]
    at = f"{measure} ({metrics.describe(best.case)}; {tables.rounds(order)})"
    if metric == "rate" and stats.load_bound(best):
        return [at, "unknown", tables.UNAVAILABLE, "The load generator was the limit"]
    margin = _margin(order, metric) if is_trusted else f"No verdict. {busy.WARNING}"
    return [at, scoreboard.label(best.contender), tables.figure(best, metric), margin]


def _margin(order: list[Cell], metric: str) -> str:
    """Who is level with the best, and how far it leads the first that is clearly behind."""
    best, *others = order
    if not others:
        return "Nobody else was measured"
    if len(best.values(metric)) < stats.MIN_ROUNDS:
        return "Too few rounds for a verdict"
    leads = [(_short(cell.contender), _clear_lead(best, cell, metric)) for cell in others]
    level = [name for name, lead in leads if lead is None]
    said = [f"{stats.times(lead)} better than {name}" for name, lead in leads if lead][:1]
    if level:
        said.insert(0, f"Not clearly ahead of {', '.join(level) if said else 'any other'}")
    return "; ".join(said)


def _clear_lead(best: Cell, other: Cell, metric: str) -> float | None:
    larger, smaller = (best, other) if metrics.metric(metric).better == "higher" else (other, best)
    try:
        ratio = stats.ratio(larger, smaller, metric)
    except MissingResultError:
        return None
    return ratio.median if ratio.verdict == "more" else None


def _short(name: str) -> str:
    """A stage by its number."""
    first, space, flags = scoreboard.label(name).partition(" ")
    return f"{first[:2] if first[:2].isdecimal() else first}{space}{flags}"
