def pytest_addoption(parser):
    parser.addoption("--step", help="run the tests of this slow step of .ci/run, and no others")
    parser.addoption("--server", help="for tests/programs: a stage's name, or first")


def pytest_collection_modifyitems(config, items):
    """A test marked slow("scenes") belongs to that step. Elsewhere it is not even counted."""

    def step_of(item):
        mark = item.get_closest_marker("slow")
        return mark and mark.args[0]

    items[:] = [item for item in items if step_of(item) == config.getoption("step")]
