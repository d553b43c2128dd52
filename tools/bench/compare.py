"""`./ladder bench compare A B`: two runs side by side."""

from collections.abc import Iterator

from tools.bench import busy, doubts, metrics, stats, tables
from tools.bench.results import LOAD, Case, Cell, MissingResultError, Results, SuiteResults, by_case
from tools.bench.suites import SUITES
from tools.bench.tables import Table
from tools.setup.errors import UsageError

UNCOMPARED = ("requests",)  # A quick run makes fewer, of the same kind.
OF_A_LOAD = ["rate", "p50_us", "p99_us", "cpu_us"]
OTHER_SHARE_NOTE = (
    "The servers had different shares of a core, so there is no ratio. Compare the order of the "
    "contenders, not the figures."
)


def compare(a: Results, b: Results) -> list[tuple[str, Table]]:
    """Titled tables of every cell that the two have in common."""
    found = []
    for name in (name for name in a.suites if name in b.suites):
        ours, theirs = a.suites[name], b.suites[name]
        if cases := list(_cases(ours, theirs)):
            found += [(f"{name}: the two runs", _circumstances(ours, theirs)), *cases]
    if not found:
        raise UsageError(
            f"the runs share no contender and case: A has {', '.join(a.suites) or 'nothing'}, "
            f"B has {', '.join(b.suites) or 'nothing'}"
        )
    return found


def _circumstances(a: SuiteResults, b: SuiteResults) -> Table:
    def facts(run: SuiteResults) -> dict[str, str]:
        size = "quick" if run.quick else "full"
        return {"commit": run.commit, "date": run.date, "size": size, **run.machine, **run.versions}

    ours, theirs = facts(a), facts(b)
    differing = [key for key in ours if key in theirs and ours[key] != theirs[key]]
    rows = [[key, str(ours[key]), str(theirs[key])] for key in differing]
    moved = {"cpu", "cpus", "kernel"} & set(differing)
    note = "The machines differ: compare the order of the contenders, not the figures."
    notes = [note] if moved else []
    for letter, run in (("A", a), ("B", b)):
        if warning := busy.warning_in(run):
            notes.append(f"{letter}: {warning}")
    return Table(["Differs", "A", "B"], rows, notes)


def _cases(a: SuiteResults, b: SuiteResults) -> Iterator[tuple[str, Table]]:
    for cells in by_case(a.cells):
        partners = {cell.contender: cell for cell in _same_case(cells[0].case, b)}
        pairs = [(cell, partners[cell.contender]) for cell in cells if cell.contender in partners]
        if not pairs:
            continue
        for name in _metrics(a.name, [cell for pair in pairs for cell in pair]):
            title = f"{a.name}: {metrics.describe(cells[0].case)}: {metrics.metric(name).heading}"
            yield title, _table(pairs, name)


def _same_case(case: Case, suite: SuiteResults) -> list[Cell]:
    """With the same share of a core if the suite has that, and otherwise with another."""
    for ignored in (UNCOMPARED, (*UNCOMPARED, "share")):
        for cells in by_case(suite.cells):
            if _without(ignored, cells[0].case) == _without(ignored, case):
                return cells
    return []


def _without(keys: tuple[str, ...], case: Case) -> Case:
    return {key: value for key, value in case.items() if key not in keys}


def _table(pairs: list[tuple[Cell, Cell]], metric: str) -> Table:
    both = [cell for pair in pairs for cell in pair]
    rows = [[a.contender, tables.entry(a, metric), tables.entry(b, metric)] for a, b in pairs]
    ours, theirs = (metrics.share_of(cell.case) for cell in pairs[0])
    if ours != theirs:
        table = tables.with_notes(["Contender", f"A, {ours}", f"B, {theirs}"], rows, both)
        table.notes.insert(0, OTHER_SHARE_NOTE)
        return table
    for row, (a, b) in zip(rows, pairs, strict=True):
        row.append(_ratio(a, b, metric))
    return tables.with_notes(["Contender", "A", "B", "A against B"], rows, both)


def _metrics(suite: str, cells: list[Cell]) -> list[str]:
    """The two that the suite's views put first for this case, among those that were measured."""
    if suite == LOAD:
        return [name for name in OF_A_LOAD if any(cell.values(name) for cell in cells)] or ["rate"]
    views = SUITES[suite].views if suite in SUITES else ()
    wanted = [name for view in views if cells[0].matches(view.where) for name in view.shown]
    wanted = list(dict.fromkeys(wanted or cells[0].runs))
    return [name for name in wanted if any(cell.values(name) for cell in cells)][:2] or wanted[:1]


def _ratio(a: Cell, b: Cell, metric: str) -> str:
    if doubts.of(a, metric) or doubts.of(b, metric):
        return doubts.IN_DOUBT
    try:
        return str(stats.unpaired_ratio(a, b, metric))
    except MissingResultError:
        return tables.UNAVAILABLE
