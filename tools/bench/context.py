"""What every suite and every trial of one run is given."""

import re
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench import contenders, machine, network
from tools.bench.contenders import Contender
from tools.rig import launch, ports, script, site
from tools.rig.launch import Program
from tools.rig.naming import Subject
from tools.rig.peers import Peer
from tools.rig.server import Server, raise_descriptor_limit
from tools.rig.site import Resource
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, LadderError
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
    added: list[Contender] = field(default_factory=list)  # The user's servers, and the like.
    remote: tuple[Server, str] | None = None  # The server and target of --url.
    counts_calls: bool = False
    has_only_proxies: bool = False  # The one suite is `proxy`, so the user's servers are proxies.
    processes: int | None = None  # The largest herd, if the user chose it.
    notes: list[str] = field(default_factory=list)  # Left by the suite that is being planned.
    flags: list[str] = field(default_factory=list)  # Likewise: those that repeat `bench load`.
    configs: dict[str, str] = field(default_factory=dict)  # And the requests that it was given.
    placeholders: dict[Path, str] = field(default_factory=dict)
    _resources: dict[str, Resource] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.scratch / "site"

    def contenders(
        self, protocol: str, variants: dict[str, list[str]] | None = None
    ) -> list[Contender]:
        """Everyone who speaks the protocol. `variants` gives stages more entries, with flags."""
        found = [
            contenders.of_stage(stage, *flags.split())
            for stage in self.stages
            for flags in ["", *(variants or {}).get(stage.name, [])]
        ]
        found += self.added
        if self.remote and protocol == "http":
            found.append(Contender("url", remote=self.remote[0]))
        found += [contenders.of_peer(peer) for peer in self.peers if peer.protocol == protocol]
        return list({each.name: each for each in found}.values())

    def add(self, name: str, subject: Subject, program: Program) -> None:
        """Raises UnavailableError if it cannot run on this system."""
        if subject.is_the_users and subject.path and program.path:
            self.placeholders[subject.path] = subject.name
            self.placeholders[program.path] = subject.name + "/run.sh" * (subject.kind == "folder")
        if self.has_only_proxies:
            if subject.kind != "stage":
                subject.require_proxy()
            self.added.append(Contender(name, program, subject))
            return
        site.add(self.root, "index.html", site.INDEX)
        ports.wait_for_release(self.http_port)
        file = self.resource("4K")
        self.added.append(contenders.examined(name, subject, program, file, self.http_port))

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
        for path in sorted(known, key=lambda path: -len(str(path))):
            whole = rf"(?<![\w.-]){re.escape(str(path))}(?![\w.-])"
            text = re.sub(whole, known[path].replace("\\", r"\\"), text)
        return text

    def _make_resource(self, file: str) -> Resource:
        if file == "page":
            return site.add(self.root, "index.html", self._compiled_in_page(), target="/")
        if file == "url" and self.remote:
            try:
                return site.add(self.root, "url.bin", script.fetch(*self.remote))
            except FailedError as error:
                raise LadderError(f"--url cannot be measured: {error}") from error
        return site.add(self.root, f"{file}.bin", site.content(site.SIZES.get(file) or int(file)))

    def _compiled_in_page(self) -> bytes:
        """Asks a stage for it. Without a stage, any bytes of that length serve the peers."""
        for each in self.contenders("http"):
            if each.program and each.has_page:
                # If it fails, its own cell will say what is wrong with it.
                with suppress(LadderError), launch.started(each.program, Setup()) as server:
                    if len(page := script.fetch(server, "/")) == site.PAGE_BYTES:
                        return page
        return site.content(site.PAGE_BYTES)


def new_bench(cleanup: ExitStack, may_move: bool = True) -> Bench:
    """Call it before any thread or socket is made: it may move to a network of its own."""
    not_cubic = network.prefer_cubic(may_move)
    bench = Bench(
        Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ladder-bench-"))),
        cleanup,
        machine.cores(),
        raise_descriptor_limit(),
        cleanup.enter_context(ports.reserved()),
        notes=[not_cubic] if not_cubic else [],
    )
    if machine.place(1, bench.cores).shared:
        bench.notes.append("There is one CPU, so the server and the load share it.")
    return bench
