"""What every suite and every trial of one run is given."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench import servers, site
from tools.bench.peers import Peer
from tools.bench.processes import VoidError
from tools.bench.servers import Contender, Server, Setup
from tools.bench.site import Resource
from tools.setup.errors import LadderError
from tools.setup.paths import BUILD, ROOT
from tools.setup.stages import Stage


@dataclass
class Bench:
    """The user's choices, and what the machine offers."""

    scratch: Path
    cleanup: ExitStack  # Unwound when the whole run ends.
    cores: list[list[int]]
    descriptors: int
    http_port: int
    quick: bool = False
    stages: list[Stage] = field(default_factory=list)  # Those that can run here.
    variants: bool = True
    peers: list[Peer] = field(default_factory=list)
    binaries: dict[str, Path] = field(default_factory=dict)
    remote: tuple[Server, str] | None = None  # The server and target of --url.
    counts_calls: bool = False
    processes: int | None = None  # The largest herd, if the user chose it.
    notes: list[str] = field(default_factory=list)  # Left by the suite that is being planned.
    placeholders: dict[Path, str] = field(default_factory=dict)
    _resources: dict[str, Resource] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.scratch / "site"

    def contenders(
        self, protocol: str, variants: dict[str, list[str]] | None = None
    ) -> list[Contender]:
        """Everyone who speaks the protocol. `variants` gives stages more entries, with flags."""
        found = []
        for stage in self.stages:
            for flags in ["", *(variants or {}).get(stage.name, [])]:
                found.append(servers.ladder_program(stage.name, stage.program, *flags.split()))
        found += [servers.ladder_program(name, path) for name, path in self.binaries.items()]
        if self.remote and protocol == "http":
            found.append(Contender("url", address=(self.remote[0].host, self.remote[0].port)))
        return found + [peer.contender() for peer in self.peers if peer.protocol == protocol]

    def if_wanted(self, variants: dict[str, list[str]]) -> dict[str, list[str]]:
        """For variants that a suite shows as extras, and not as its subject."""
        return variants if self.variants else {}

    def files(self, *names: str) -> list[str]:
        """The files to measure with. With --url there is one: everyone serves that URL's body."""
        if not self.remote:
            return list(names)
        self.resource("url")  # A wrong URL fails now, before anything is run.
        return ["url"]

    def resource(self, file: str) -> Resource:
        if file not in self._resources:
            self._resources[file] = self._make_resource(file)
        return self._resources[file]

    def scrub(self, text: str) -> str:
        """Takes this machine's paths out of text that will be stored."""
        known = {self.scratch: "SCRATCH", BUILD: "build", ROOT: ".", **self.placeholders}
        known |= {path: name.removeprefix("binary:") for name, path in self.binaries.items()}
        for path in sorted(known, key=lambda path: -len(str(path))):
            whole = rf"(?<![\w.-]){re.escape(str(path))}(?![\w.-])"
            text = re.sub(whole, known[path].replace("\\", r"\\"), text)
        return text

    def _make_resource(self, file: str) -> Resource:
        if file == "page":
            return site.add(self.root, "index.html", self._compiled_in_page(), target="/")
        if file == "url" and self.remote:
            try:
                return site.add(self.root, "url.bin", site.fetch(*self.remote))
            except VoidError as error:
                raise LadderError(f"--url cannot be measured: {error}") from error
        return site.add(self.root, f"{file}.bin", site.content(site.SIZES[file]))

    def _compiled_in_page(self) -> bytes:
        """Asks a stage for it. Without a stage, any bytes of that length serve the peers."""
        programs = [stage.program for stage in self.stages] + list(self.binaries.values())
        for program in programs:
            launch = servers.Launch([program, Setup.protocol, "--port", 0])
            try:
                with servers.started(launch, tuple(self.cores[0]), self.scratch) as server:
                    if len(page := site.fetch(server, "/")) == site.PAGE_BYTES:
                        return page
            except (VoidError, LadderError):
                continue  # Its own cell will say what is wrong with it.
        return site.content(site.PAGE_BYTES)
