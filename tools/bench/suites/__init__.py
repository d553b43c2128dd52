"""The suites. To add one, write a module with a `SUITE` and list it here."""

from tools.bench.suites import (
    broadcast,
    broker,
    cold,
    herd,
    http,
    idle,
    keepalive,
    overview,
    queue,
    seek,
    tuning,
)

_MODULES = (overview, http, keepalive, idle, cold, broker, queue, tuning, broadcast, herd, seek)
SUITES = {module.SUITE.name: module.SUITE for module in _MODULES}
