"""What ./ladder lab grade points out to the teacher: near copies, and HTTP libraries."""

import re

import pytest

from tools.lab import catalog, copies, http_libraries, mistakes, starter
from tools.setup.paths import ROOT

OWN = catalog.find("own-server")


def flags(lab, **works):
    finder = copies.Finder(lab)
    for name, files in works.items():
        finder.add(name, files)
    return {name: " ".join(found) for name, found in finder.flags().items()}


def disguised(code):
    """With other names, comments and spacing, and with more code after it."""
    code = re.sub(rb"\b(path|name|line|text|reader|writer)\b", rb"my_\1", code)
    padding = (ROOT / "tools/setup/environment.py").read_bytes()
    return code.replace(b":\n", b":  # mine\n\n") + padding


def test_a_disguised_copy_is_flagged_and_other_work_is_not():
    work = (ROOT / "tools/lab/locate.py").read_bytes()
    found = flags(
        OWN,
        ida={"server.py": work},
        sid={"src/main.py": disguised(work)},
        bo={"server.py": (ROOT / "tools/lab/catalog.py").read_bytes(), "vendor/a.py": work},
        al={"web.py": disguised(mistakes.solution(OWN)["server.py"]).partition(b'"""The Py')[0]},
    )
    assert re.fullmatch(r"\d+% like sid", found["ida"]) and "like ida" in found["sid"]
    assert "like our tests/" in found["al"] and not found["bo"]


def test_what_was_handed_out_does_not_count():
    given = {"server.cpp": copies.FIRST_SERVER.read_bytes()}
    assert flags(OWN, ida=given, sid=given) == {"ida": "", "sid": ""}
    lab = catalog.find("epoll")
    given = starter.starter(lab)
    found = flags(lab, ida=given, sid=given, bo=mistakes.solution(lab))
    assert found == {"ida": "", "sid": "", "bo": "100% like the lab's solution"}


# Each language has a use that is flagged, and one that looks like it and is not.
@pytest.mark.parametrize(
    ("name", "library", "allowed"),
    [
        ("s.c", "d = MHD_start_daemon(0);", 'evhttp_decode_uri("mg_start"); // MHD_start_daemon'),
        ("s.cpp", "httplib::Server s;", '#include "http_parser.h"\nhttplib::status_message(1);'),
        (
            "s.cpp",
            "namespace http = boost::beast::http;\nhttp::read(s, b, r);",
            "auto s = boost::beast::http::status::ok;",
        ),
        (
            "s.py",
            "from http.server import test",
            "from http import HTTPStatus\nimport urllib.parse",
        ),
        ("s.py", "import os, flask", '"""\nimport flask\n"""\nfrom http.client import responses'),
        ("s.py", "from http import client, server", "from http.server import HTTPStatus"),
        (
            "s.go",
            'import "net/http"\nfunc main() { http.ListenAndServe(a, nil) }',
            'import ("net/http"; "net/url")\nvar s = http.StatusText(http.StatusOK)',
        ),
        (
            "s.go",
            'import (\n\tweb "net/http"\n)\nvar r, _ = web.ReadRequest(b)',
            'import "net/http"\n// http.Serve\nvar s, e = http.StatusOK, mine.Serve(l)',
        ),
        ("s.rs", "use hyper::{body, server::conn};", "use hyper::StatusCode; use url::Url;"),
        ("s.rs", "let r = httparse::Request::new(h);", "use axum::http::StatusCode;"),
        (
            "S.java",
            "import com.sun.net.httpserver.*;",
            "import java.net.URLDecoder; import java.net.HttpURLConnection;",
        ),
        (
            "s.js",
            "const web = require('node:http'); web.createServer(f);",
            "const http = require('http'), net = require('net'); net.createServer(http.METHODS);",
        ),
        (
            "s.mjs",
            'import { createServer } from "http";',
            'import { createServer } from "net";\nimport { STATUS_CODES } from "http";',
        ),
        ("s.js", "const app = require('express')();", "// require('express')\nrequire('url');"),
        ("run.sh", 'exec python3 -m http.server "$1"', '# exec nginx -c x\nexec ./like-nginx "$1"'),
    ],
)
def test_an_http_library_is_flagged_and_its_constants_are_not(name, library, allowed):
    assert http_libraries.flags({name: library.encode()})
    assert not http_libraries.flags({name: allowed.encode(), f"tests/{name}": library.encode()})
