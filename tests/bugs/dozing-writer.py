"""Has two workers answer one client at nearly the same moment, for 20 s or until it stalls."""

import random
import time

import rig

with rig.serving("broker") as script:
    first, second = rig.connect(script, rig.WORKER_HELLO), rig.connect(script, rig.WORKER_HELLO)
    client, frame = rig.connect(script, rig.CLIENT_HELLO), rig.message(b"ping")
    count, give_up = 0, time.monotonic() + 20
    while time.monotonic() < give_up:
        count += 2
        client.send(frame * 2)
        jobs = rig.receive(first, len(frame)) + rig.receive(second, len(frame))
        first.send(frame)
        a_little_later = time.perf_counter() + random.uniform(0, 100e-6)
        while time.perf_counter() < a_little_later:
            pass
        second.send(frame)
        if jobs != frame * 2 or rig.receive(client, 2 * len(frame)) != frame * 2:
            rig.conclude(True, f"{count} requests went in, and fewer replies came out.")
    rig.conclude(False, "")
