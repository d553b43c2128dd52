"""Sends the broker requests of 100, 300 and 200 bytes."""

import rig

with rig.serving("broker") as script:
    worker, client = rig.connect(script, rig.WORKER_HELLO), rig.connect(script, rig.CLIENT_HELLO)
    for size in (100, 300, 200):
        client.send(frame := rig.message(b"x" * size))
        worker.send(rig.receive(worker, len(frame)))
        if (reply := rig.receive(client, len(frame))) != frame:
            break
        print(f"{size} bytes came back.")
    rig.conclude(reply != frame, f"for {size} bytes the client got {reply!r}.")
