"""./ladder test: builds everything, runs ctest and pytest, and adds up the results."""

import argparse
import os
import random
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from tools.rig import building
from tools.setup import build, environment, packages, stages
from tools.setup.errors import UnavailableError, UsageError
from tools.setup.paths import BUILD, ROOT

# Conformance tests spend most of their time waiting, so more of them run than there are cores.
PARALLEL_TESTS = 8
OTHER_MODES = "/threads=1/|/threads=4,"  # All but four threads with no other flag.
SEEDS = 2**32
MEASURED = "measured: "  # Starts a line of figures in a stress test's output.
# Without these, a test would be skipped, or would start a launcher that asks for sudo.
CPP_TEST_TOOLS = ["libbenchmark-dev", "spin"]
STAGE_TEST_TOOLS = ["redis-tools", "curl"]
PYTHON_TEST_TOOLS = ["doxygen", "graphviz", "apache2-utils", "bubblewrap", *packages.CHAPTER_TOOLS]


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Name and reason.
    figures: list[str] = field(default_factory=list)

    def add_report(self, report: Path) -> None:
        """Counts a JUnit file from ctest or pytest."""
        for case in ElementTree.parse(report).iter("testcase"):
            name, skip = case.get("name", ""), case.find("skipped")
            lines = case.findtext("system-out", "").splitlines()
            self.figures += [
                f"{name}: {line.removeprefix(MEASURED)}"
                for line in lines
                if line.startswith(MEASURED)
            ]
            if case.find("failure") is not None or case.find("error") is not None:
                self.failed.append(name)
            elif skip is None and case.get("status") != "disabled":
                self.passed += 1
            elif case.get("status") is None and skip is not None:
                self.skipped.append((name, skip.get("message", "")))
            elif skip is None or skip.get("message", "").startswith("SKIP_"):
                self.skipped.append((name, "the test does not apply"))
            else:
                self.failed.append(name)  # ctest calls a test that it could not start skipped.

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stages", metavar="STAGE", nargs="*", help="only these stages' tests")
    parser.add_argument("--only", type=str.lower, choices=["cpp", "python"], help="one language")
    parser.add_argument("--tls", action="store_true", help="run the whole shared suite over TLS")
    parser.add_argument("--stress", action="store_true", help="run the stress suite instead")
    parser.add_argument("--quick", action="store_true", help="each stage in one mode; short stress")
    parser.add_argument(
        "--without", type=str.lower, choices=["http", "broker"], help="leave out its shared tests"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="with --stress: repeat a run")
    parser.add_argument(
        "-D", dest="options", metavar="NAME=VALUE", action="append", default=[], help="for CMake"
    )


def check_usage(args: argparse.Namespace) -> None:
    if args.stages and args.only == "python":
        raise UsageError("a stage's tests are in C++; leave out the stage or --only python")
    if args.stress and args.only == "python":
        raise UsageError("the stress suite is in C++; leave out --stress or --only python")
    if args.tls and (args.stress or args.only == "python"):
        raise UsageError("--tls runs the shared suite; leave out --stress and --only python")
    if args.without and (args.stress or args.tls or args.only == "python"):
        raise UsageError("--without does not go with --stress, --tls or --only python")
    if not args.stress and args.seed is not None:
        raise UsageError("--seed is for the stress suite; add --stress")
    if args.seed is not None and not 0 <= args.seed < SEEDS:
        raise UsageError(f"--seed must be from 0 to {SEEDS - 1}")


def run(args: argparse.Namespace) -> int:
    check_usage(args)
    named = sorted({stages.resolve(typed) for typed in args.stages})
    chosen = named or stages.all_stages()
    everything = not named and not args.stress and not args.tls
    with_python = everything and args.only != "cpp"

    build.configure(
        chosen,
        required=["libgtest-dev", *(["patch"] if with_python else [])],
        optional=([] if args.stress or args.tls else STAGE_TEST_TOOLS)
        + (CPP_TEST_TOOLS if everything else [])
        + (PYTHON_TEST_TOOLS if with_python else []),
        options=[f"-D{option}" for option in args.options],
    )
    if build.cached("LADDER_TESTS") not in ("ON", "on", "1", "TRUE", "true"):
        raise UsageError(f"{BUILD} was configured without tests; add -DLADDER_TESTS=ON")
    if args.tls and (reason := build.left_out("tls-tests")):
        raise UnavailableError(reason)
    environment.ensure(["test", *(["bench", "roster"] if with_python else [])])
    build.build(["all"] if everything else [s.target for s in chosen if not build.left_out(s.name)])
    unavailable = {stage.name: reason for stage in chosen if (reason := building.why_not(stage))}
    if named and len(unavailable) == len(named):
        raise UnavailableError(f"{named[0]} cannot run: {unavailable[named[0].name]}")
    if not everything:
        sketches = [s.sketch_target for s in chosen if s.has_sketch and not build.left_out(s.name)]
        others = [] if args.tls else [*sketches, "key-value", "chat", "proxy", "ladder-seam"]
        build.build(["ladder-stress"] if args.stress else ["ladder-conformance", *others])

    tally = Tally()
    if args.stress:
        run_stress(tally, named, args.quick, args.seed)
    elif args.tls:
        run_ctest(tally, named, "-C", "tls", "-L", "^tls$")
    elif args.only != "python":
        run_ctest(tally, named, *leaving_out(args.quick, args.without))
    if with_python:
        run_pytest(tally)
    return summarise(tally, unavailable)


def leaving_out(other_modes: bool, service: str | None) -> list[str]:
    """Options for ctest. The shared tests have names such as STAGE/MODE/http-timeouts."""
    patterns = [OTHER_MODES] if other_modes else []
    patterns += [f"/.*/{service}"] if service else []
    return ["-E", "|".join(patterns)] if patterns else []


def run_ctest(tally: Tally, only: list[stages.Stage], *options: str) -> None:
    command = ["ctest", "--test-dir", str(BUILD), f"-j{PARALLEL_TESTS}", "--no-tests=error"]
    command += ["--progress", "--output-on-failure", *options]
    if only:
        command += ["-R", f"^({'|'.join(stage.name for stage in only)})/"]
    run_and_count(tally, "ctest", [*command, "--output-junit"])


def run_stress(tally: Tally, only: list[stages.Stage], quick: bool, seed: int | None) -> None:
    if seed is None:
        seed = 1 if quick else random.randrange(SEEDS)  # CI runs the short form, and must repeat.
    print(f"Stress suite, with --seed {seed}", flush=True)
    os.environ.update(LADDER_STRESS_SEED=str(seed), LADDER_STRESS_QUICK=str(int(quick)))
    run_ctest(tally, only, "-C", "stress", "-L", "^stress$", "--test-output-size-passed", "65536")


def run_pytest(tally: Tally) -> None:
    run_and_count(tally, "pytest", [str(environment.PYTHON), "-m", "pytest", "-q", "--junitxml"])


def run_and_count(tally: Tally, runner: str, command: list[str]) -> None:
    """Runs a command whose last flag takes the path of a JUnit report."""
    failed_before = len(tally.failed)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        status = subprocess.run([*command, report], cwd=ROOT).returncode
        if report.exists():
            tally.add_report(report)
    if status != 0 and len(tally.failed) == failed_before:
        tally.failed.append(f"{runner} itself, which exited with {status}")


def summarise(tally: Tally, unavailable: dict[str, str]) -> int:
    print()
    for line in sorted(tally.figures):
        print(line)
    for stage, reason in unavailable.items():
        print(f"Skipped stage {stage}: {reason}")
        if os.environ.get("CI") == "true":
            tally.failed.append(f"{stage}, because CI may skip no stage")
    others = Counter(why for name, why in tally.skipped if name.split("/")[0] not in unavailable)
    for reason, count in others.items():
        print(f"Skipped {count}: {reason}")
    for name in tally.failed:
        print(f"Failed: {name}")
    print(tally)
    return 1 if tally.failed else 0
