"""Keeps the workers busy. On x86, build with CXX=clang++ and -DLADDER_SANITIZE=thread."""

from contextlib import suppress

import rig

with rig.serving("http", "--threads", "3") as script:
    with suppress(rig.FailedError):
        clients = [script.connect() for _ in range(20)]
        for _ in range(100):
            for client in clients:
                client.send(rig.get("/"))
            for client in clients:
                client.expect(200)
    rig.conclude(rig.has_ended(script), "the server ended under load.")
