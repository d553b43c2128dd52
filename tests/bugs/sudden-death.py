"""Asks for a large file and leaves at once, again and again."""

from contextlib import suppress

import rig

with rig.serving("http", "--threads", "1") as script:
    with suppress(rig.FailedError):
        for _ in range(100):
            rig.connect(script, rig.get("/large")).close()
    rig.conclude(rig.has_ended(script), "the server has gone.")
