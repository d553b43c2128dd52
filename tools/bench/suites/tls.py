"""What TLS adds to a request on an open connection, beside nginx with the same cipher."""

import socket
import ssl
from dataclasses import replace
from pathlib import Path

from tools.bench import loads, processes, site
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.ports import LOOPBACK
from tools.bench.processes import VoidError
from tools.bench.servers import Server, Setup
from tools.bench.suites import runs
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.setup import build
from tools.setup.errors import UnavailableError

# With TLS a run begins with 100 handshakes, which must be a small part of it. They still decide
# the worst latencies, so no view shows those.
WRK_SECONDS = {"on": 2.5, "off": 0.4}
WARM_UP_SECONDS = 0.1
CIPHER = "TLS_AES_256_GCM_SHA384"  # OpenSSL's first choice, and so wrk's.
NOT_SET_UP = ("h2o", "lighttpd")


def plan(bench: Bench) -> list[Experiment]:
    if reason := build.left_out("tls"):
        raise UnavailableError(reason)
    certificate = _make_certificate(bench.scratch / "certificate.pem")
    contenders = [each for each in bench.contenders("http") if each.name not in NOT_SET_UP]
    bench.notes.append(f"TLS 1.3 with {CIPHER}, and a P-256 key. Of the peers, only nginx is run.")
    cases = [("4K", "on", 7), ("4K", "off", 3), ("100K", "on", 3), ("100K", "off", 3)]
    return [
        Experiment(
            {"load": "wrk", "file": file, "tls": tls, "connections": runs.CONNECTIONS},
            contenders,
            _wrk(file, WRK_SECONDS[tls], certificate if tls == "on" else None),
            3 if bench.quick else rounds,
            WRK_SECONDS[tls] + 0.3,
        )
        for file, tls, rounds in (cases[:1] if bench.quick else cases)
    ]


def _make_certificate(file: Path) -> Path:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", str(file)]
    names = ["-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    processes.run(["openssl", "req", "-x509", "-days", 2, *key, *names, "-out", file], timeout=60)
    return file


def _wrk(file: str, seconds: float, certificate: Path | None) -> runs.Run:
    def run(trial: Trial) -> None:
        resource = trial.bench.resource(file)
        with trial.serve(Setup(root=trial.bench.root, certificate=certificate)) as started:
            server = replace(started, certificate=certificate)
            if certificate:
                _check_cipher(server)
            site.verify(server, resource)
            trial.warm_up(loads.wrk(server, resource, WARM_UP_SECONDS, 1, 1))
            trial.measure(server, loads.wrk(server, resource, seconds, runs.CONNECTIONS, 1))
            site.verify(server, resource)

    return run


def _check_cipher(server: Server) -> None:
    trust = ssl.create_default_context(cafile=server.certificate)
    try:
        with (
            socket.create_connection((server.host, server.port), timeout=10) as plain,
            trust.wrap_socket(plain, server_hostname=server.host) as connection,
        ):
            chosen = connection.cipher()
    except OSError as error:
        raise VoidError(f"the TLS handshake failed: {error!r}") from error
    if not chosen or chosen[0] != CIPHER:
        raise VoidError(f"the server chose the cipher {chosen}, not {CIPHER}")


SUITE = Suite(
    "tls",
    "wrk on 100 open connections, with TLS and without",
    plan,
    views=(View({"tls": "on"}, ("cpu_us", "rate")), View({}, ("cpu_us",), across="tls")),
    packages=("openssl", "wrk"),
)
