"""Sends a request line by line, as a person at netcat does."""

import time

import rig

with rig.serving("http") as script:
    client = script.connect()
    for line in rig.get("/").splitlines(keepends=True):
        client.send(line)
        time.sleep(0.3)
    rig.conclude(not rig.receive(client), "the request is complete, and no reply came.")
