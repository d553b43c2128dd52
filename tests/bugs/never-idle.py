"""Asks for a large file, shuts down its own half, and does not read."""

import time

import rig

with rig.serving("http", "--threads", "1") as script:
    client = rig.connect(script, rig.get("/large"), small_buffer=True)
    client.half_close()
    time.sleep(0.5)
    busy = round(100 * script.cpu_share(seconds=1))
    rig.conclude(busy > 5, f"nothing can be sent, and the server uses {busy}% of a core.")
