"""One client asks and crashes. Another connects, and only then the worker answers."""

import time

import rig

with rig.serving("broker", "--threads", "1") as script:
    worker = rig.connect(script, rig.WORKER_HELLO)
    first = rig.connect(script, rig.CLIENT_HELLO + (secret := rig.message(b"my password")))
    job = rig.receive(worker, len(secret))
    first.reset()
    time.sleep(0.5)
    second = rig.connect(script, rig.CLIENT_HELLO + (own := rig.message(b"hello")))
    time.sleep(0.5)
    worker.send(job)
    worker.send(rig.receive(worker, len(own)))
    reply = rig.receive(second, len(own))
    rig.conclude(reply != own, f"the second client sent {own!r}, and got {reply!r}.")
