"""Makes requests that end in a close. To be sure, build with -DLADDER_SANITIZE=address."""

from contextlib import suppress

import rig

with rig.serving("http", "--threads", "1") as script:
    before = len(script.server.descriptors())
    with suppress(rig.FailedError):
        for _ in range(50):
            client = rig.connect(script, rig.request("/"))
            client.rest()
            client.close()
    if rig.has_ended(script):
        rig.conclude(True, "the server crashed.")
    left = len(script.server.descriptors()) - before
    rig.conclude(left > 10, f"every client has gone, and {left} sockets are still open.")
