"""The folder that a run writes to. Results are replaced only by a rerun of their one suite."""

import os
import tempfile
import time
from pathlib import Path

from tools.bench import report, results
from tools.bench.results import Results, SuiteResults
from tools.bench.suites import SUITES
from tools.setup.errors import UsageError, say
from tools.setup.paths import BUILD

REPORT = "report.html"
CSV = "results.csv"
DEFAULT_PARENT = BUILD / "results"


def check(folder: Path, suites: list[str], quick: bool) -> None:
    """Refuses, before anything is measured, a folder in which saving would fail or lose work."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"{nearest} is not a folder that you can write to; choose another --out")
    if not (folder / results.FILE_NAME).exists():
        for name in (REPORT, CSV):
            if (folder / name).exists():
                raise UsageError(f"{folder / name} would be overwritten; choose another --out")
    for name, old in _stored(folder).suites.items():
        if name in suites and name == results.LOAD:  # Each such run is another experiment.
            raise UsageError(f"{folder} already has the results of a load; choose another --out")
        if name in suites and len(suites) > 1:
            raise UsageError(
                f"{folder} already has results; name the suite to replace, or choose another --out"
            )
        if name in suites and quick and not old.quick:
            raise UsageError(
                f"{folder} has a full run of {name}, which --quick would replace; "
                "choose another --out"
            )


def new_folder(parent: Path, prefix: str = "") -> Path:
    """One that did not exist, named by the time."""
    folder = parent / f"{prefix}{time.strftime('%Y-%m-%d-%H%M%S')}"
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=parent))
    return folder


def save(folder: Path, suite: SuiteResults) -> Path:
    """Adds the suite to the folder's results.json. Returns the folder that it went to."""
    stored = _stored(folder)
    old = stored.suites.get(suite.name)
    if old and not (suite.complete and any(not cell.void for cell in suite.cells)):
        say(f"this run of {suite.name} did not succeed, so the earlier one stays in {folder}")
        return save(new_folder(folder, "unfinished-"), suite)
    merged = stored.suites | {suite.name: suite}
    ordered = {name: merged[name] for name in [*SUITES, *merged] if name in merged}
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / results.FILE_NAME, results.to_json(Results(ordered)))
    return folder


def present(folder: Path) -> None:
    """Writes the CSV and the report from the folder's results.json."""
    stored = results.load(folder)
    _write(folder / CSV, report.to_csv(stored))
    _write(folder / REPORT, report.to_html(stored))


def _stored(folder: Path) -> Results:
    return results.load(folder) if (folder / results.FILE_NAME).exists() else Results()


def _write(path: Path, text: str) -> None:
    """All or nothing, whatever interrupts it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
