"""Builds a program from a student's files and the grader's own objects for all the rest."""

import hashlib
import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.lab import locate, project, support
from tools.lab.catalog import Lab
from tools.lab.sandbox import Needs, Sandbox
from tools.lab.starter import GIVEN, Files, as_checked_out, write
from tools.rig import processes
from tools.rig.building import COMPILE_BYTES, COMPILE_SECONDS
from tools.setup import build
from tools.setup.errors import UnavailableError
from tools.setup.lock import locked
from tools.setup.paths import BUILD

MAX_OBJECT_BYTES = 256 << 20
WITNESS = GIVEN / "witness.cpp"


class BuildError(Exception):
    """The student's files are at fault."""

    def __init__(self, verdict: str, output: str) -> None:
        super().__init__(verdict)
        self.output = output


@dataclass(frozen=True)
class Setup:
    """Where and how one student's work is built and run."""

    room: Path  # A folder that nothing else uses meanwhile.
    slow: bool = False
    sandbox: Sandbox | None = None
    debug: bool = False

    def let_the_sandbox_read(self, path: Path) -> None:
        """Root's sandbox runs as another user, whom the umask may have shut out."""
        if self.sandbox and os.geteuid() == 0:
            subprocess.run(["chmod", "-R", "a+rX", path], check=True)


class Workshop:
    """For one state of the student's files."""

    def __init__(self, lab: Lab, files: Files, setup: Setup) -> None:
        self.warnings: dict[str, str] = {}  # By source file.
        self.source = setup.room / "source"
        self._lab, self._setup = lab, setup
        self._programs: dict[tuple[str, str], Path | BuildError] = {}
        self._building = threading.Lock()
        own = {} if setup.debug else as_checked_out(lab)
        self._changed = {name: text for name, text in files.items() if text != own.get(name)}
        added = files.keys() - lab.files
        self._extra_sources = sorted(name for name in added if name.endswith(locate.SOURCES))
        shutil.rmtree(self.source, ignore_errors=True)
        write(self.source, project.sources([*lab.parts, *project.test_parts(lab)]) | files)

    def program(self, target: str, sanitizer: str = "") -> Path:
        """Builds it once, so that no check replaces a program that another is starting."""
        key = (target, sanitizer or self._lab.sanitizer)
        with self._building:
            if key not in self._programs:
                try:
                    self._programs[key] = self._build(*key)
                except BuildError as error:
                    self._programs[key] = error
            if isinstance(made := self._programs[key], BuildError):
                raise made
            return made

    def _build(self, target: str, sanitizer: str) -> Path:
        model = support.program(self._lab, target, sanitizer)
        folder = self._setup.room / sanitizer
        with ThreadPoolExecutor(build.job_count()) as pool:
            objects = list(pool.map(lambda each: self._object(each, folder), model.objects))
        if target.startswith("unit-"):
            objects.insert(0, self._witness(model.objects[-1], sanitizer))
        path = folder / "bin" / target
        try:
            self._link(path, model, objects)
        except BuildError as error:
            if not self._extra_sources:
                raise
            self._link_with_extras(path, model, objects, error)
        program = path if target.startswith("unit-") else _with_output_capped(path)
        self._setup.let_the_sandbox_read(path.parent)
        if not target.startswith("unit-"):
            self._setup.let_the_sandbox_read(support.conformance_suite())
        return program

    def _witness(self, like: support.Object, sanitizer: str) -> Path:
        """It is compiled once for all students."""
        command = [*like.compiler, "-c", str(WITNESS)]
        name = hashlib.sha256(repr(command).encode()).hexdigest()[:12]
        path = BUILD / sanitizer / "witness" / f"{name}.o"
        with locked(path.with_suffix(".lock")):
            try:
                self._make(path, command, [WITNESS.read_bytes()], "compile")
            except BuildError as error:
                said = processes.last_words(error.output)
                raise UnavailableError(
                    f"the grader's own code does not compile ({said}); "
                    "for a compiler or a library outside /usr, add --visible DIR"
                ) from None
        return path

    def _link(self, path: Path, model: support.Program, objects: list[Path]) -> None:
        # Objects, and no archive: from one, the linker would take the checkout's own version of a
        # function that the student had deleted.
        compiler, *flags = model.linker
        times = [str(each.stat().st_mtime_ns).encode() for each in objects]
        self._make(path, [compiler, *map(str, objects), *flags], times, "link")

    def _link_with_extras(
        self, path: Path, model: support.Program, objects: list[Path], without: BuildError
    ) -> None:
        """From an archive the linker takes only what is needed, so an old copy does no harm."""
        like = next(x for x in model.objects if self._changed.keys() & {x.source, *x.includes})
        folder, extras, failures = path.parent.parent, [], []
        for source in self._extra_sources:
            try:
                extras.append(self._compiled(like, source, folder))
            except BuildError as error:
                failures.append(error)
        if not extras:
            raise failures[0]
        (archive := folder / "extras.a").unlink(missing_ok=True)
        subprocess.run(["ar", "qc", archive, *extras], check=True)
        try:
            self._link(path, model, [*objects, archive])
        except BuildError as error:
            raise [*failures, error][0] from without

    def _object(self, model: support.Object, folder: Path) -> Path:
        if not self._changed.keys() & {model.source, *model.includes}:
            return model.path
        return self._compiled(model, model.source, folder)

    def _compiled(self, like: support.Object, source: str, folder: Path) -> Path:
        inputs = [str(like.path.stat().st_mtime_ns).encode()]
        for name, text in self._changed.items():
            # A file of the student's own may be included, whatever its name.
            if name == source or name.endswith(".hpp") or name not in self._lab.files:
                inputs.append(text)
        path = folder / "objects" / f"{source}.o"
        # Messages and stack traces then name a file as it is named in the student's folder.
        flags = [f"-fdebug-prefix-map={self.source}=.", *["-g2"] * self._setup.debug]
        flags += ["-c", f"./{source}" if source.startswith(("-", "@")) else source]
        if said := self._make(path, [*like.compiler, *flags], inputs, "compile"):
            self.warnings[source] = said
        return path

    def _make(self, output: Path, command: Sequence[str], inputs: list[bytes], verb: str) -> str:
        """Runs the command, unless it made `output` from the same inputs. Returns what it said."""
        key = hashlib.sha256(repr((command, inputs)).encode()).hexdigest()
        stamp = output.with_name(f"{output.name}.stamp")
        if output.exists() and stamp.exists() and (noted := stamp.read_text()).startswith(key):
            return noted.removeprefix(key)
        output.parent.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        ours = [BUILD / name for name in support.SANITIZERS] if verb == "link" else [WITNESS]
        needs, box = Needs([*ours, self._setup.room], [output.parent]), self._setup.sandbox
        around = box.for_compiler(needs) if box else []
        limits = ["prlimit", f"--as={COMPILE_BYTES}", f"--fsize={MAX_OBJECT_BYTES}"]
        ended = processes.run(
            [*around, *limits, *command, "-o", output],
            seconds=COMPILE_SECONDS,
            folder=self.source,
        )
        if ended.cut_short == "time":
            raise BuildError(f"your code did not {verb} within {COMPILE_SECONDS} s", ended.output)
        if ended.status != 0:
            raise BuildError(f"your code does not {verb}", ended.output)
        stamp.write_text(key + ended.output)
        return ended.output


def _with_output_capped(server: Path) -> Path:
    """The suite keeps a server's output in memory, where a print in a busy loop would fill it."""
    script = server.with_name(f"{server.name}.sh")
    limit = f"--fsize={processes.MAX_OUTPUT_BYTES}"
    text = f'#!/bin/sh\nexec prlimit {limit} {shlex.quote(str(server))} "$@"\n'
    # Were it open for writing in this process, another thread's child could inherit the descriptor,
    # and to run the script would fail with ETXTBSY.
    writing = ["sh", "-c", 'cat >"$0" && chmod 755 "$0"', str(script)]
    subprocess.run(writing, input=text.encode(), check=True)
    return script
