import os

import pytest

from tools.setup.errors import UnavailableError

IN_CI = os.environ.get("CI") == "true"
SKIPPED = 77  # What ctest takes for that.


@pytest.fixture
def stage(request):
    """The name that ctest gave."""
    return request.config.getoption("server")


def pytest_collection_modifyitems(config, items):
    """A test marked not_for("first") does not apply to that server, and is not a skip."""
    name = config.getoption("server")
    items[:] = [one for one in items if all(m.args[0] != name for m in one.iter_markers("not_for"))]


def pytest_exception_interact(call):
    if call.excinfo.errisinstance(UnavailableError):
        pytest.exit(f"Cannot run here: {call.excinfo.value}", 1 if IN_CI else SKIPPED)


def pytest_sessionfinish(session):
    if IN_CI and session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = 1
