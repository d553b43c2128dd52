"""Makes a few ordinary requests, then sends up to 100 MB of them and never reads."""

from contextlib import suppress

import rig

with rig.serving("http", "--threads", "1") as script:
    client, other = script.connect(small_buffer=True), script.connect()
    for _ in range(50):
        client.send(rig.get("/"))
        client.expect(200)
    requests, sent = rig.get("/large") * 2000, 0
    with suppress(rig.FailedError):
        while sent < 100e6:
            client.send(requests)
            sent += len(requests)
            # Keep to the server's pace. A faster client would use up its buffers, and be stopped.
            other.send(rig.get("/"))
            other.expect(200)
    rig.conclude(sent >= 100e6, "the server has read 100 MB that it cannot answer.")
