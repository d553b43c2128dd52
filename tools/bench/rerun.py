"""The command that measures some stored cells again."""

import shlex

from tools.bench.results import LOAD, Cell, SuiteResults
from tools.rig.peers import PEERS
from tools.setup.stages import all_stages


def command(suite: SuiteResults, cells: list[Cell]) -> str:
    if suite.name == LOAD:  # Its flags name the servers too.
        return shlex.join(["./ladder", "bench", LOAD, *suite.flags])
    names = {cell.contender for cell in cells}
    words = ["./ladder bench", suite.name, *["--quick"] * suite.quick]
    words += map(shlex.quote, suite.flags)
    named = [shlex.quote(typed) for name, typed in suite.named.items() if name in names]
    stages = _stages([cell for cell in cells if cell.contender not in suite.named])
    is_the_users = any(name.startswith("binary:") for name in names)
    every = [stage.name[:2] for stage in all_stages()]
    usual = every if is_the_users or suite.narrowed else _stages(suite.cells)
    if named or (stages and stages != usual):
        words += ["--stages", *[",".join(stages)] * bool(stages), *named]
        words += ["--variants"] * any(
            " --" in n for n in names - set(suite.named) if n[0].isdecimal()
        )
    if peers := [peer.name for peer in PEERS if peer.name in names]:
        words += ["--peers", ",".join(peers)]
    elif suite.name == "overview" and not any(cell.contender == "nginx" for cell in suite.cells):
        words += ["--peers", "none"]  # It alone has a peer without being asked.
    words += ["--binary PATH" for name in names if name.startswith("binary:")]
    return " ".join(words + ["--url URL"] * ("url" in names))


def invitation(suite: SuiteResults, cells: list[Cell]) -> str:
    return f"To repeat it: {command(suite, cells)}"


def _stages(cells: list[Cell]) -> list[str]:
    return sorted({cell.contender[:2] for cell in cells if cell.contender[:2].isdecimal()})
