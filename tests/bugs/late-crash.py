"""Lets connections time out. To be sure to see it, build with -DLADDER_SANITIZE=address."""

import time
from contextlib import suppress

import rig

with rig.serving("http", "--threads", "1", "--timeout", "1") as script:
    clients = [rig.connect(script, b"G") for _ in range(20)]
    time.sleep(4)  # After its 408, the server waits a little for each client to close.
    with suppress(rig.FailedError):
        for client in clients:
            client.close()
            rig.receive(rig.connect(script, rig.get("/")))
    rig.conclude(rig.has_ended(script), "the server crashed after its clients had timed out.")
