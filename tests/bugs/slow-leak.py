"""Fifty clients make a request each, and then reset their connections."""

import time

import rig

with rig.serving("http", "--threads", "1") as script:
    before = len(script.server.descriptors())
    for _ in range(50):
        client = rig.connect(script, rig.get("/"))
        client.expect(200)
        client.reset()
    time.sleep(1)
    after = len(script.server.descriptors())
    rig.conclude(after > before + 10, f"the server had {before} descriptors, and now has {after}.")
