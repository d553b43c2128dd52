"""What the cases of several levels ask of a server."""

from collections.abc import Iterator
from contextlib import contextmanager

from tools.levels import site
from tools.levels.case import SymptomError
from tools.rig.client import Client
from tools.rig.replies import Head
from tools.rig.script import Script
from tools.setup.errors import FailedError


@contextmanager
def saying(circumstance: str, read: str = "") -> Iterator[None]:
    """Puts those words before a failure's."""
    try:
        yield
    except FailedError as error:
        read = error.read if isinstance(error, SymptomError) else read
        raise SymptomError(f"{circumstance}, {error}", read) from error.__cause__


def expect_service(script: Script, circumstance: str) -> None:
    with saying(f"{circumstance}, it did not serve a new client"):
        client = script.get("hello.txt")
        client.expect(200, site.HELLO)
        client.close()


def expect_status(client: Client, status: int) -> Head:
    """Reads only the head."""
    if (head := client.head()).status != status:
        raise FailedError(f"the status should be {status}, and is {head.status}")
    return head


def expect_refusal(client: Client) -> None:
    """An error's status will do, and so will the end of the connection."""
    try:
        status = client.head().status
    except FailedError:
        if not client.has_ended:
            raise
    else:
        if status < 400:
            raise FailedError(f"it should refuse the request, and answers with {status}")


def says_close(head: Head) -> bool:
    return "close" in head.fields.get("connection", "").lower()


def numbered(script: Script, count: int) -> bytes:
    """Requests for 0.txt, 1.txt and so on, for one connection."""
    return b"".join(script.request(site.numbered(number), close=False) for number in range(count))


def expect_numbered(client: Client, count: int) -> None:
    for number in range(count):
        with saying(f"for request {number + 1:,} of {count:,}"):
            client.expect(200, site.files()[site.numbered(number)])
