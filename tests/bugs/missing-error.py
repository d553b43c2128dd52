"""Sends a bad request with a long tail, and only then reads the reply."""

import rig

with rig.serving("http", "--threads", "1") as script:
    try:
        client = rig.connect(script, b"nonsense\r\n\r\n" + bytes(8_000_000))
    except rig.FailedError as error:
        rig.conclude(True, f"{error}.")
    rig.conclude(not rig.receive(client), "the error page never came.")
