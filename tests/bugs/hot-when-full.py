"""Leaves the server a few descriptors, and connects more clients than that."""

import resource

import rig

with rig.serving("http", "--threads", "1") as script:
    server = script.server.members()[-1]  # The first may be strace.
    limit = server.num_fds() + 4
    server.rlimit(resource.RLIMIT_NOFILE, (limit, limit))
    clients = [rig.connect(script, b"G") for _ in range(20)]
    busy = round(100 * script.cpu_share(seconds=1))
    rig.conclude(busy > 5, f"no client is doing anything, and the server uses {busy}% of a core.")
