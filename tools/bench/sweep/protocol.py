"""Contenders that speak a protocol of the user's, and so cannot be examined over HTTP."""

from dataclasses import replace
from pathlib import Path

from tools.bench.contenders import FLAGS, Contender
from tools.bench.context import Bench
from tools.rig import building, ways
from tools.rig.launch import Program
from tools.rig.naming import Subject
from tools.rig.ways import Launch, Setup, Way
from tools.setup import examples
from tools.setup.errors import UsageError


def check(subjects: list[Subject], program: str) -> None:
    for subject in subjects:
        if subject.kind == "stage" and not program:
            raise UsageError(
                f"{subject} speaks HTTP; for your protocol on that stage, add --program"
            )
        if subject.kind not in ("stage", "program", "folder"):
            raise UsageError(f"{subject} speaks only HTTP, so it cannot be sent --request")
    if not subjects:
        raise UsageError("--request needs a server: give --program, or --binary")


def targets(program: str) -> tuple[str, ...]:
    return (program,) if program in examples.PROTOCOLS else ()


def contender(name: str, subject: Subject, program: str, bench: Bench) -> Contender:
    """A stage stands for `program` on that stage. Any other server is given only a port."""
    if not subject.stage:
        bench.root.mkdir(exist_ok=True)  # It runs there.
        built = building.built(subject)
        assert built.path and subject.path
        bench.placeholders |= {subject.path: subject.name, built.path: built.path.name}
        if subject.kind == "program":  # It may have been built for one stage.
            built.ways.insert(1, _with_flags(built.path, [], subject.flags))
        lacks = {FLAGS: "it is given only a port; --program can give it threads"}
        return Contender(name, built, subject, lacks=lacks)
    path = examples.protocol_program(program) if targets(program) else Path(program).absolute()
    if not targets(program):
        bench.placeholders[path] = path.name
    way = _with_flags(path, [subject.stage.name], subject.flags)
    return Contender(name, Program(name, [way], path), subject)


def _with_flags(path: Path, stage: list[str], flags: tuple[str, ...]) -> Way:
    """A stage's command line, with the stage's name, or nothing, in place of `http`."""

    def way(setup: Setup, folder: Path) -> Launch:
        usual = ways.like_a_stage(path, flags, is_ours=bool(stage))
        launch = usual(replace(setup, root=None), folder)
        assert launch
        return replace(launch, command=[path, *stage, *launch.command[2:]])

    return way
