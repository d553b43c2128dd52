from tools.lab import catalog


def test_no_test_gives_a_server_a_flag_twice():
    """The server would refuse it, and a right solution would fail."""
    for lab in catalog.all_labs():
        for tests in (tests for point in lab.checkpoints for tests in point.tests):
            names = [word for word in tests.flags if word.startswith("--")]
            assert len(names) == len(set(names)), (lab.name, tests.flags)
