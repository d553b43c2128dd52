"""./ladder doctor: says which stages can run here, by starting each, and tries bubblewrap."""

import argparse
import os
import platform
import resource

from tools.rig import building
from tools.setup import build, namespaces, packages, stages
from tools.setup.errors import LadderError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stages", metavar="STAGE", nargs="*", help="default: all of them")


def run(args: argparse.Namespace) -> int:
    chosen = sorted({stages.resolve(typed) for typed in args.stages}) or stages.all_stages()
    build.configure(chosen, optional=[*packages.CHAPTER_TOOLS, "bubblewrap"])
    verdicts = {stage: examine(stage) for stage in chosen}

    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    print(
        f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores,"
        f" up to {descriptors:,} descriptors for a process\n"
    )
    for stage, verdict in verdicts.items():
        print(f"{stage.name:26}{verdict}")
    print(f"\n{list(verdicts.values()).count('runs')} of {len(chosen)} stages can run here.")
    if obstacle := namespaces.why_not():
        print(f"\nThe labs' sandbox cannot run: {obstacle}")
        print("Only `lab grade` stops without it.")
    else:
        print("User namespaces work, which the labs' sandbox needs.")
    return int(any(verdict.startswith("broken") for verdict in verdicts.values()))


def examine(stage: stages.Stage) -> str:
    """Builds one stage at a time, so that one that does not compile hides no other."""
    try:
        if build.left_out(stage.name) is None:
            build.build([stage.target])
        reason = building.why_not(stage)
    except LadderError as error:
        return f"broken: {error}"
    return "runs" if reason is None else f"cannot run: {reason}"
