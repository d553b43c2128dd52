"""A request and its reply, from the user's files."""

import codecs
import hashlib
from pathlib import Path

from tools.bench import metrics
from tools.setup.errors import UsageError

MAX_BYTES = 1 << 20
LINE_ENDS = {"crlf": b"\r\n", "lf": b"\n"}
LABEL_BYTES = 32
HINT = (
    "The files are used byte for byte. If they are lines of text, add --line-ends crlf or "
    "--line-ends lf, to end each line as the protocol wants"
)


def read(flag: str, typed: str, line_ends: str | None) -> bytes:
    """With `line_ends`, every line gets that ending, whichever the editor saved, the last too."""
    path = Path(typed).expanduser()
    if not path.is_file():
        raise UsageError(f"{flag} takes a file, and there is no file {typed!r}")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{flag} takes up to {metrics.size(MAX_BYTES)}, and {typed} is larger")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not data:
        raise UsageError(f"{typed} is empty; {flag} needs at least one byte")
    if not line_ends:
        return data
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UsageError(f"{typed} is saved as UTF-16; save it as UTF-8")
    return b"".join(line + LINE_ENDS[line_ends] for line in data.splitlines())


def label(request: bytes) -> str:
    """Tells requests apart in the results, so that two are never compared as one."""
    line = request.rstrip(b"\r\n").decode("latin-1")
    if line and len(line) <= LABEL_BYTES and line.isascii() and line.isprintable():
        return f"“{line}”"
    return f"request {hashlib.sha256(request).hexdigest()[:8]} of {metrics.size(len(request))}"
