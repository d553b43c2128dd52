"""Suspends and resumes the server, as Ctrl-Z and fg do."""

import signal
import time

import rig

with rig.serving("http", "--threads", "1") as script:
    rig.connect(script, rig.get("/")).expect(200)
    for number in (signal.SIGSTOP, signal.SIGCONT):
        time.sleep(0.3)
        script.server.members()[-1].send_signal(number)  # The first may be strace.
    rig.conclude(rig.has_ended(script), "the server ended when it was resumed.")
