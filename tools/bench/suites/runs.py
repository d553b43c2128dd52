"""The kinds of run that several suites share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tools.bench import loads
from tools.bench.contenders import ASK_SECONDS, FILES, KEEP_ALIVE, LENGTH, MANY, Contender
from tools.bench.context import Bench
from tools.bench.results import OWN_PAGE, Case
from tools.bench.trial import Trial, why_no_share
from tools.rig import site
from tools.rig.script import Script, fetch, request
from tools.rig.server import Server
from tools.rig.site import Resource
from tools.rig.ways import Setup
from tools.setup.errors import FailedError, UnableError

Run = Callable[[Trial], None]

CONNECTIONS = 100
SHARE = 20  # Percent of a core. ab needs over three times as much CPU as the best server.
WARM_UP_REQUESTS = 400
COUNTED_REQUESTS = 1000
COUNTED_SECONDS = 0.3
WRK_MAX_THREADS = 16
PIPELINE_DEPTH = 16
SINGLE_THREAD_COUNT = ("00-qt-baseline", "01-thread-per-connection", "url")  # No --threads.


def small_server(bench: Bench) -> Case:
    """The condition that makes the server the limit, and not the load; or none, with a note."""
    if reason := why_no_share(bench):
        bench.notes.append(f"No share of a core was set, because {reason}.")
        return {}
    bench.notes.append(
        f"A server with {SHARE}% of a core stands for a smaller machine. That makes it the limit, "
        "and not the load generator."
    )
    return {"share": SHARE}


@contextmanager
def serving(
    trial: Trial, file: str, connections: int, threads: int = 1, depth: int = 1
) -> Iterator[tuple[Server, Resource]]:
    """A warm server. ab and wrk look at no body, so every byte is checked before and after them."""
    bench = trial.bench
    contender = trial.contender
    if file == OWN_PAGE:
        resource = site.add(trial.folder, "page", contender.own_page or b"", target="/")
    else:
        contender.require(FILES)
        resource = bench.resource(file)
    if bench.remote and contender.remote:
        resource = Resource(bench.remote[1], resource.copy)
    if file == "page" and not contender.has_page:  # Spares a peer the search for an index.
        resource = Resource(f"/{resource.copy.name}", resource.copy)
    setup = Setup(
        bench.root,
        page=file == "page",
        file_bytes=resource.size,
        threads=threads,
        pipelined=depth > 1,
    )
    with trial.serve(setup) as server:
        if contender.lacks.keys() & {MANY, KEEP_ALIVE, LENGTH}:
            verify(server, resource)
            trial.warm_up(loads.ab(server, resource, WARM_UP_REQUESTS, clients=1))
        else:
            trial.warm_up(loads.probe(server, resource, WARM_UP_REQUESTS, connections))
        if depth > 1:
            _verify_pipelined(contender, server, resource, depth)
        yield server, resource
        verify(server, resource)


def verify(server: Server, resource: Resource) -> None:
    body = fetch(server, resource.target)
    if body != resource.copy.read_bytes():
        raise FailedError(
            f"GET {resource.target} got the wrong body ({len(body):,} bytes; "
            f"the right one has {resource.size:,})"
        )


def _verify_pipelined(contender: Contender, server: Server, resource: Resource, depth: int) -> None:
    """wrk would wait for the missing replies, and report the few that came as a good run."""
    with Script(server, patience=ASK_SECONDS) as script:
        client = script.connect()
        client.send(request(resource.target, close=False) * depth)
        try:
            bodies = [client.body(client.head()) for _ in range(depth)]
        except FailedError as error:
            # A stage must answer them all. Other servers may leave pipelining out.
            is_stage = contender.subject and contender.subject.stage
            kind = FailedError if is_stage else UnableError
            raise kind(f"it does not answer {depth} pipelined requests: {error}") from error
    if bodies != [resource.copy.read_bytes()] * depth:
        raise FailedError(f"a pipelined GET {resource.target} got the wrong body")


def ab(file: str, requests: int, clients: int, keep: bool = False) -> Run:
    def run(trial: Trial) -> None:
        if keep:
            trial.contender.require(KEEP_ALIVE, MANY)
        with serving(trial, file, clients) as (server, resource):
            trial.measure(server, loads.ab(server, resource, requests, clients, keep))
            # With keep-alive it takes many requests to dwarf the calls that open the connections.
            counted = min(requests, COUNTED_REQUESTS * (5 if keep else 1))
            trial.count_calls(server, loads.ab(server, resource, counted, clients, keep))

    return run


def wrk(file: str, seconds: float, threads: int = 1, depth: int = 1) -> Run:
    def run(trial: Trial) -> None:
        trial.contender.require(KEEP_ALIVE, MANY)
        with serving(trial, file, CONNECTIONS, threads, depth) as (server, resource):
            ours = min(len(trial.placement.load), 2 * threads, WRK_MAX_THREADS)
            # wrk shares the connections out equally, and drops the remainder.
            ours = max(count for count in range(1, ours + 1) if CONNECTIONS % count == 0)
            trial.measure(server, loads.wrk(server, resource, seconds, CONNECTIONS, ours, depth))
            trial.count_calls(
                server, loads.wrk(server, resource, COUNTED_SECONDS, CONNECTIONS, ours, depth)
            )

    return run


def echo(size: int, requests: int, burst: int = 0, pinned: bool = True, threads: int = 1) -> Run:
    def run(trial: Trial) -> None:
        driver = trial.contender.driver
        with (
            trial.serve(Setup(protocol="broker", threads=threads), pinned) as server,
            trial.worker([driver, "worker", "--port", server.port, "--window", burst or 1]) as echo,
        ):
            trial.measure(server, loads.echo(driver, server, size, requests, burst), echo)
            counted = requests if burst else requests // 4
            trial.count_calls(server, loads.echo(driver, server, size, counted, burst))

    return run
