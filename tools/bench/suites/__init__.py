"""The suites. To add one, write a module with a `SUITE` and list it here."""

from tools.bench.suites import (
    broadcast,
    broker,
    cold,
    cost,
    herd,
    http,
    idle,
    keepalive,
    overview,
    proxy,
    queue,
    seek,
    tls,
    tuning,
)

_OF_SERVERS = (overview, http, keepalive, idle, cold, tls, broker, proxy)
_OF_PARTS = (cost, queue, tuning, broadcast, herd, seek)
SUITES = {module.SUITE.name: module.SUITE for module in (*_OF_SERVERS, *_OF_PARTS)}
