"""The suites. To add one, write a module with a `SUITE` and list it here."""

from tools.bench.suites import (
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

SUITES = {
    module.SUITE.name: module.SUITE
    for module in (overview, http, keepalive, idle, cold, broker, queue, tuning, herd, seek)
}
