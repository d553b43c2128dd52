"""Asks for a large file, and waits a second before it reads."""

import time

import rig

with rig.serving("http", "--threads", "1") as script:
    client = rig.connect(script, rig.request("/large"), small_buffer=True)
    time.sleep(1)
    body = rig.receive(client, 2 * len(rig.LARGE)).partition(b"\r\n\r\n")[2]
    rig.conclude(body != rig.LARGE, f"{len(body):,} bytes came, of {len(rig.LARGE):,}.")
