"""./ladder fuzz: builds the libFuzzer targets of tests/fuzz, and runs them one after another."""

import argparse
import re
import resource
import shlex
import subprocess
import sys
from pathlib import Path

from tools.setup import build
from tools.setup.errors import LadderError, UsageError
from tools.setup.paths import BUILD, ROOT
from tools.setup.sanitizers import fixed_addresses

SEEDS = ROOT / "tests" / "fuzz" / "seeds"
FOLDER = BUILD / "fuzz"
OPTIONS = [
    "-DCMAKE_CXX_COMPILER=clang++",
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DCMAKE_CXX_FLAGS_DEBUG=-O1 -g1",
    "-DLADDER_SANITIZE=address,undefined,fuzzer-no-link",
]
# No input may take a minute, or make a single allocation of 32 MiB.
LIMITS = ["-max_len=1024", "-timeout=60", "-malloc_limit_mb=32"]
MAX_SECONDS = 24 * 3600


def targets() -> list[str]:
    return sorted(folder.name for folder in SEEDS.iterdir() if folder.is_dir())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", metavar="TARGET", nargs="?", choices=targets(), help="%(choices)s (default: all)"
    )
    parser.add_argument(
        "--seconds", metavar="N", type=int, default=5, help="for each target (default: 5)"
    )


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.seconds <= MAX_SECONDS:
        raise UsageError(f"--seconds must be from 1 to {MAX_SECONDS}")
    chosen = [args.target] if args.target else targets()
    build.configure(
        required=["clang", "libgtest-dev"],
        optional=["libclang-rt-dev"],  # Part of clang's own package in some releases.
        options=OPTIONS,
        folder=FOLDER,
    )
    build.build([f"fuzz-{target}" for target in chosen], FOLDER)
    failed = [target for target in chosen if not fuzz(target, args.seconds)]
    if failed:
        raise LadderError(f"fuzzing failed for {', '.join(failed)}; see above")
    return 0


def fuzz(target: str, seconds: int) -> bool:
    """Runs one target, prints its figures or its finding, and returns whether it passed."""
    corpus, findings = FOLDER / "corpus" / target, FOLDER / "findings"
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(exist_ok=True)
    program = [*fixed_addresses(), str(FOLDER / "bin" / f"fuzz-{target}"), *LIMITS]
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={findings / target}-"]
    log = FOLDER / f"{target}.log"
    before = cpu_seconds()
    with log.open("w") as output:
        # libFuzzer adds what it learns to the first folder, and only reads the second.
        command = [*program, *flags, str(corpus), str(SEEDS / target)]
        status = subprocess.run(command, stdout=output, stderr=output).returncode
    text = log.read_text(errors="replace")
    done = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", text, re.MULTILINE)
    if status != 0 or not done:
        report_failure(target, program, text, log)
        return False
    figures = f"{int(done[1]):,} inputs, {done[2]} edges, {cpu_seconds() - before:.0f} s of CPU"
    print(f"{target}: nothing found ({figures})", flush=True)
    return True


def report_failure(target: str, program: list[str], text: str, log: Path) -> None:
    after_progress = re.split(r"^#\d+\s.*\n", text, flags=re.MULTILINE)[-1]
    print(after_progress, file=sys.stderr, flush=True)
    print(f"{target}: FAILED; the whole log is {log}", flush=True)
    if saved := re.search(r"Test unit written to (.*)", after_progress):
        print(f"To replay it: {shlex.join([*program, saved[1]])}", flush=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
