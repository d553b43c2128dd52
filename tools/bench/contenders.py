"""Who takes part, and what a server that the user added can be asked to do."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tools.rig import building, launch, naming, ways
from tools.rig.launch import Program
from tools.rig.naming import Subject
from tools.rig.peers import DRIVERS, Peer
from tools.rig.script import Script, request
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, UnableError, UsageError
from tools.setup.paths import BUILD
from tools.setup.stages import Stage

# What a load may need.
HTTP, FILES, MANY, KEEP_ALIVE, LENGTH = "http", "files", "many", "keep-alive", "length"
BROKER, FLAGS = "broker", "flags"
ASK_SECONDS = 3
CLIENTS = 100  # What the loads with keep-alive have at once.


@dataclass(frozen=True)
class Contender:
    name: str
    program: Program | None = None
    subject: Subject | None = None
    remote: Server | None = None  # Instead of a program: the user has started it.
    driver: Path = BUILD / "bin" / "ladder-mq"  # A broker's echo worker and client.
    lacks: dict[str, str] = field(default_factory=dict)  # What it cannot do, and the reason.
    own_page: bytes | None = None  # If it has no files.
    forks: bool = False  # It starts a process for each client.

    @property
    def has_page(self) -> bool:
        """A compiled-in one, at /."""
        return FLAGS not in self.lacks and not (self.subject and self.subject.peer)

    @property
    def is_lasting(self) -> bool:
        """Whether it is kept until the suite ends."""
        return bool(self.subject and self.subject.peer and self.subject.peer.lasting)

    @property
    def is_the_users(self) -> bool:
        return bool(self.subject and self.subject.is_the_users)

    def require(self, *abilities: str) -> None:
        for ability in abilities:
            if ability in self.lacks:
                raise UnableError(self.lacks[ability])

    def with_flags(self, *flags: str) -> "Contender":
        assert self.subject and self.program and self.program.path
        if FLAGS in self.lacks:
            return replace(self, name=" ".join([self.name, *flags]))
        every = (*self.subject.flags, *flags)
        way = ways.like_a_stage(self.program.path, every, is_ours=bool(self.subject.stage))
        program = replace(self.program, ways=[way])
        return replace(self, name=" ".join([self.name, *flags]), program=program)


def of_stage(stage: Stage, *flags: str) -> Contender:
    subject = naming.of_stage(stage, *flags)
    return Contender(str(subject), building.program_of(subject), subject)


def of_peer(peer: Peer) -> Contender:
    subject = naming.resolve(peer.name)
    return Contender(
        peer.name, building.program_of(subject), subject, driver=DRIVERS / f"peer-{peer.name}"
    )


def examined(name: str, subject: Subject, program: Program, file: Resource, port: int) -> Contender:
    """Tries a few requests. What it cannot do is no fault, but a wrong reply will void its cell."""
    lacks: dict[str, str] = {}
    own_page, forks, refusal = None, False, None
    try:
        with launch.started(program, Setup(file.copy.parent, port=port)) as server:
            if (own_page := _only_page(server, file)) is not None:
                lacks[FILES] = "it serves one page, and no files"
            target = file.target if own_page is None else "/"
            lacks |= _lacks_on_open_connections(server, target)
            forks = subject.is_the_users and _forks(server, target)
    except UsageError as error:  # A stage's flags may be for its broker alone.
        lacks[HTTP], refusal = str(error), error
    assert program.last_launch
    if Setup.protocol not in program.last_launch.command:
        lacks[FLAGS] = "it takes only a port, so it cannot be given threads, TLS or other flags"
    try:
        with launch.started(program, Setup(protocol=BROKER)) as server:
            if subject.kind == "program" and _answers_http(server):
                lacks[BROKER] = "this server has no broker"
    except (UnableError, UsageError, FailedError) as error:
        if refusal:
            raise refusal from None
        lacks[BROKER] = str(error) if subject.stage else "this server has no broker"
    return Contender(name, program, subject, lacks=lacks, own_page=own_page, forks=forks)


def _only_page(server: Server, file: Resource) -> bytes | None:
    page, got = _reply(server, "/"), _reply(server, file.target)
    if page and got and page[0] == 200 and (got[0] == 404 or got == page):
        return page[1]
    return None


def _lacks_on_open_connections(server: Server, target: str) -> dict[str, str]:
    """A load cannot tell that some of its connections are never served, so we try each."""
    lacks, served = {}, 0
    with Script(server, patience=ASK_SECONDS) as script:
        try:
            for _ in range(CLIENTS):
                client = script.connect()
                for _ in range(1 if served else 2):
                    client.send(request(target, close=False))
                    client.body(head := client.head())
                    if "content-length" not in head.fields:
                        lacks[LENGTH] = "its replies have no Content-Length, which this load needs"
                served += 1
        except FailedError:
            if served:
                lacks[MANY] = f"it serves only {served} of {CLIENTS} clients at once"
            else:
                lacks[KEEP_ALIVE] = "it does not answer a second request on a connection"
    return lacks


def _forks(server: Server, target: str) -> bool:
    """Whether a new process appears for a client, during its request or just after it."""
    before, whole = set(server.members()), request(target)
    with Script(server, patience=ASK_SECONDS) as script, suppress(FailedError):
        for _ in range(3):
            client = script.connect()
            for piece in (whole[:8], whole[8:]):
                client.deliver(piece)
                if set(server.members()) - before:
                    return True
            client.close()
    return False


def _reply(server: Server, target: str) -> tuple[int, bytes] | None:
    with Script(server, patience=ASK_SECONDS) as script:
        try:
            head = (client := script.get(target[1:])).head()
            body = client.body(head)
            client.close()
        except FailedError:
            return None
    return head.status, body


def _answers_http(server: Server) -> bool:
    """A program that ignores the word `broker` does."""
    return _reply(server, "/") is not None
