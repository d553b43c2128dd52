import os

import pytest

from tools.setup.errors import UnavailableError

IN_CI = os.environ.get("CI") == "true"
SKIPPED = 77  # What ctest takes for that.


@pytest.fixture
def stage(request):
    """The name that ctest gave."""
    return request.config.getoption("server")


def applies(item, server):
    """A test may be marked not_for("first") or only_for("first"). Neither makes a skip."""
    excluded = [mark.args[0] for mark in item.iter_markers("not_for")]
    only = [mark.args[0] for mark in item.iter_markers("only_for")]
    return server not in excluded and (not only or server in only)


def pytest_collection_modifyitems(config, items):
    items[:] = [one for one in items if applies(one, config.getoption("server"))]


def pytest_exception_interact(call):
    if call.excinfo.errisinstance(UnavailableError):
        pytest.exit(f"Cannot run here: {call.excinfo.value}", 1 if IN_CI else SKIPPED)


def pytest_sessionfinish(session):
    if IN_CI and session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = 1
