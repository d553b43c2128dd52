"""Builds a program from a student's files and the grader's own objects for all the rest."""

import hashlib
import shlex
import shutil
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import build
from tools.lab import processes, project, support
from tools.lab.catalog import Lab
from tools.lab.starter import Files, as_checked_out, write
from tools.paths import BUILD

COMPILE_SECONDS = 300
COMPILE_BYTES = 4 << 30


class BuildError(Exception):
    """The student's files are at fault."""

    def __init__(self, verdict: str, output: str) -> None:
        super().__init__(verdict)
        self.output = output


def folder_of(lab: Lab) -> Path:
    return BUILD / "labs" / lab.name


class Workshop:
    """For one state of the student's files. The caller holds a lock on the lab's folder."""

    def __init__(self, lab: Lab, files: Files) -> None:
        self.warnings: dict[str, str] = {}  # By source file.
        self._lab = lab
        self._programs: dict[str, Path] = {}
        self._building = threading.Lock()
        self._folder = folder_of(lab)
        self._source = self._folder / "source"
        own = as_checked_out(lab)
        self._changed = {name: text for name, text in files.items() if text != own[name]}
        shutil.rmtree(self._source, ignore_errors=True)
        write(self._source, project.sources([*lab.parts, *project.test_parts(lab)]) | files)

    def program(self, target: str) -> Path:
        """Builds it once, so that no check replaces a program that another is starting."""
        with self._building:
            if target not in self._programs:
                self._programs[target] = self._build(target)
            return self._programs[target]

    def _build(self, target: str) -> Path:
        model = support.program(self._lab, target)
        with ThreadPoolExecutor(build.job_count()) as pool:
            objects = list(pool.map(self._object, model.objects))
        # Objects, and no archive: from one, the linker would take the checkout's own version of a
        # function that the student had deleted.
        compiler, *flags = model.linker
        path = self._folder / "bin" / target
        times = [str(path.stat().st_mtime_ns).encode() for path in objects]
        self._make(path, [compiler, *map(str, objects), *flags], times, "link")
        return path if target.startswith("unit-") else _with_output_capped(path)

    def _object(self, model: support.Object) -> Path:
        if not self._changed.keys() & {model.source, *model.includes}:
            return model.path
        inputs = [str(model.path.stat().st_mtime_ns).encode()]
        for name, text in self._changed.items():
            if name == model.source or name.endswith(".hpp"):
                inputs.append(text)
        path = self._folder / "objects" / f"{model.source}.o"
        # Messages and stack traces then name a file as it is named in the student's folder.
        flags = [f"-fdebug-prefix-map={self._source}=.", "-c", model.source]
        if said := self._make(path, [*model.compiler, *flags], inputs, "compile"):
            self.warnings[model.source] = said
        return path

    def _make(self, output: Path, command: Sequence[str], inputs: list[bytes], verb: str) -> str:
        """Runs the command, unless it made `output` from the same inputs. Returns what it said."""
        key = hashlib.sha256(repr((command, inputs)).encode()).hexdigest()
        stamp = output.with_name(f"{output.name}.stamp")
        if output.exists() and stamp.exists() and (noted := stamp.read_text()).startswith(key):
            return noted.removeprefix(key)
        output.parent.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        ended = processes.run(
            ["prlimit", f"--as={COMPILE_BYTES}", f"--fsize={1 << 30}", *command, "-o", output],
            seconds=COMPILE_SECONDS,
            folder=self._source,
        )
        if ended.cut_short == "time":
            raise BuildError(f"your code did not {verb} within {COMPILE_SECONDS} s", ended.output)
        if ended.status != 0:
            raise BuildError(f"your code does not {verb}", ended.output)
        stamp.write_text(key + ended.output)
        return ended.output


def _with_output_capped(server: Path) -> Path:
    """The suite keeps a server's output in memory, where a print in a busy loop would fill it."""
    script = server.with_name("server")
    limit = f"--fsize={processes.MAX_OUTPUT_BYTES}"
    text = f'#!/bin/sh\nexec prlimit {limit} {shlex.quote(str(server))} "$@"\n'
    # Were it open for writing in this process, another thread's child could inherit the descriptor,
    # and to run the script would fail with ETXTBSY.
    subprocess.run(["install", "-m", "755", "/dev/stdin", script], input=text.encode(), check=True)
    return script
