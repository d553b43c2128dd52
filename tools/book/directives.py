"""Every directive, by the name that a page uses. docs/reference/writing.md describes them."""

from tools.book import api, diagrams, excerpts, figures, repository, scenes, side_by_side, timelines
from tools.book.expand import Block, Directive
from tools.lab import catalog, handout
from tools.levels import runner

DIRECTIVES: dict[str, Directive] = {
    "excerpt": excerpts.excerpt,
    "file": excerpts.whole_file,
    "sketch": excerpts.whole_sketch,
    "demo": excerpts.demonstration,
    "path": excerpts.checked_path,
    "help": excerpts.program_help,
    "clone": repository.clone_commands,
    "api": api.link,
    "diff": side_by_side.diff,
    "trace": timelines.timeline,
    "traces": timelines.overview,
    "calls": timelines.call_count,
    "scene": scenes.scene,
    "handin": lambda name: Block(handout.handing_in(catalog.find(name))),
    "cases": lambda level, *lab: Block(runner.as_table(int(level), *lab)),
    "diagram": diagrams.diagram,
    "figure": figures.figure,
    "ratio": figures.ratio,
    "table": figures.table,
    "chart": figures.chart,
    "costs": figures.costs,
    "scoreboard": figures.scoreboard_picture,
    "steps": figures.steps,
    "fastest": figures.fastest,
    "ab": figures.ab,
    "rising": figures.rising,
    "leading": figures.leading,
    "machine": figures.machine,
    "commit": figures.commit,
}
