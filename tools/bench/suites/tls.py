"""What TLS adds to a request on an open connection, beside nginx with the same cipher."""

import ssl
from pathlib import Path

from tools.bench import loads
from tools.bench.contenders import FILES, KEEP_ALIVE, MANY
from tools.bench.context import Bench
from tools.bench.plan import Experiment, Suite
from tools.bench.suites import runs
from tools.bench.trial import Trial
from tools.bench.views import View
from tools.rig.ports import LOOPBACK
from tools.rig.script import Script
from tools.rig.server import Server
from tools.rig.ways import Setup
from tools.setup import build
from tools.setup.errors import FailedError, UnavailableError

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
    loads.run(["openssl", "req", "-x509", "-days", 2, *key, *names, "-out", file], timeout=60)
    return file


def _wrk(file: str, seconds: float, certificate: Path | None) -> runs.Run:
    def run(trial: Trial) -> None:
        trial.contender.require(FILES, KEEP_ALIVE, MANY)
        resource = trial.bench.resource(file)
        with trial.serve(Setup(root=trial.bench.root, certificate=certificate)) as server:
            if certificate:
                _check_cipher(server)
            runs.verify(server, resource)
            trial.warm_up(loads.wrk(server, resource, WARM_UP_SECONDS, 1, 1))
            trial.measure(server, loads.wrk(server, resource, seconds, runs.CONNECTIONS, 1))
            runs.verify(server, resource)

    return run


def _check_cipher(server: Server) -> None:
    with Script(server) as script:
        connection = script.connect().socket
        chosen = connection.cipher() if isinstance(connection, ssl.SSLSocket) else None
    if not chosen or chosen[0] != CIPHER:
        raise FailedError(f"the server chose the cipher {chosen}, not {CIPHER}")


SUITE = Suite(
    "tls",
    "wrk on 100 open connections, with TLS and without",
    plan,
    views=(View({"tls": "on"}, ("cpu_us", "rate")), View({}, ("cpu_us",), across="tls")),
    packages=("openssl", "wrk"),
)
