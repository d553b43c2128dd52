from contextlib import ExitStack

import pytest

from tools.bench import machine
from tools.bench.context import Bench
from tools.bench.results import Cell, SuiteResults
from tools.rig import ports

# A server with a stage's command line, and a fault to choose.
SERVER = """#!/usr/bin/env python3
import http.server, os, pathlib, sys

FAULT = {fault!r}
if FAULT == "blocked":
    print("io_uring is blocked here", file=sys.stderr)
    sys.exit(69)
root = pathlib.Path(sys.argv[sys.argv.index("--root") + 1])
port = int(sys.argv[sys.argv.index("--port") + 1])

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if FAULT == "no pipelining":  # It drops the requests that came with this one.
            self.rfile = self.connection.makefile("rb")
        body = (root / self.path[1:]).read_bytes()
        if FAULT == "crash":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        self.send_response(404 if FAULT == "404" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-1] + bytes([body[-1] ^ (FAULT == "one bit")]))
        self.close_connection |= FAULT == "hangs up"

    def log_message(self, *arguments):
        pass

server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler)
server.socket.listen(1024)
print(f"listening on 127.0.0.1:{{server.server_port}}", flush=True)
server.serve_forever()
"""


@pytest.fixture
def fake_server(tmp_path):
    def write(fault=None):
        path = tmp_path / f"server {fault}"
        path.write_text(SERVER.format(fault=fault))
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def bench(tmp_path):
    scratch = tmp_path / "scratch folder"
    scratch.mkdir()
    with ExitStack() as cleanup:
        port = cleanup.enter_context(ports.reserved())
        yield Bench(scratch, cleanup, machine.cores(), descriptors=4096, http_port=port)


@pytest.fixture
def make_suite():
    """Results of the keepalive suite, from each contender's CPU time in each round."""

    def make(cpu_us, name="keepalive", **fields):
        cells = [
            Cell(contender, {"load": "wrk", "file": file}, {"cpu_us": [v * scale for v in values]})
            for file, scale in (("4K", 1), ("25K", 2))
            for contender, values in cpu_us.items()
        ]
        return SuiteResults(name, **{"complete": True, "cells": cells, **fields})

    return make
