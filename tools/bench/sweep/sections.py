"""What the report and the terminal show of `bench load`. The cells say what was swept."""

from dataclasses import replace

from tools.bench import metrics, tables, views
from tools.bench.results import OWN_PAGE, Case, Cell, SuiteResults, by_case
from tools.bench.sweep import knee
from tools.bench.views import Section, View

DISTRIBUTION: Case = {"load": "distribution"}
PERCENTILE = "percentile"  # In place of a condition, for the axis of a distribution.
SWEPT = ("offered", "connections", "file", "depth", "threads", "share", "idle")
TAIL = ("p50_us", "p90_us", "p99_us", "p999_us", "max_us")
IF_ANY = ("refused", "gave_up", "unsent", "waited", "slow_mean_us")
MOST_DISTRIBUTIONS = 4  # Of one contender, in one chart.


def sections(results: SuiteResults) -> list[Section]:
    apart: dict[tuple[bool, bool], list[Cell]] = {}
    for cell in results.cells:
        kind = cell.matches(DISTRIBUTION), cell.case.get("file") == OWN_PAGE
        apart.setdefault(kind, []).append(cell)
    return [each for cells in apart.values() for each in _of_cells(replace(results, cells=cells))]


def swept(cells: list[Cell]) -> list[str]:
    return [key for key in SWEPT if len({cell.case.get(key) for cell in cells}) > 1]


def is_a_curve(cells: list[Cell]) -> bool:
    return all(isinstance(cell.case.get("offered"), int) for cell in cells)


def _of_cells(results: SuiteResults) -> list[Section]:
    cells = results.cells
    is_open = any(isinstance(cell.case["offered"], int) for cell in cells)
    more = [name for name in IF_ANY if any(any(cell.values(name)) for cell in cells)]
    has_formula = any("formula_us" in cell.runs for cell in cells)
    if not (keys := swept(cells)):
        more += ["mean_us", "formula_us", "in_system", "little"] * has_formula
        title = metrics.describe(cells[0].case)
        rates = tables.of_case(cells, ["rate", "cpu_us", *more])
        return [_distribution(title, cells), Section(title, rates, cells, "rate" * (not is_open))]

    shown = ["p50_us", "p99_us", "rate"] if is_open else ["rate", "p50_us", "p99_us"]
    if has_formula:
        shown = ["mean_us", "formula_us", *shown, "in_system", "little"]
    found = views.sections(results, View({}, (*shown, *more, "cpu_us"), keys[0]))
    if keys[0] == "offered" and is_a_curve(cells):
        # The knees take the place of ratios, which past a knee only say how long the run was.
        found = [*_knees(cells), *(section for section in found if section.metric)]
    if len(cells) == len(by_case(cells)) <= MOST_DISTRIBUTIONS and len(keys) == 1:
        found.append(_distribution(cells[0].contender, cells, keys[0]))
    return found


def _knees(cells: list[Cell]) -> list[Section]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        fixed = {key: value for key, value in cell.case.items() if key != "offered"}
        groups.setdefault(metrics.describe(fixed), []).append(cell)
    return [Section(f"{title}: the knee", knee.table(each), each) for title, each in groups.items()]


def _distribution(title: str, cells: list[Cell], key: str = "") -> Section:
    table = tables.by_level(cells, TAIL, key) if key else tables.of_case(cells, TAIL)
    return Section(f"{title}: latency", table, cells, "p50_us", PERCENTILE)
