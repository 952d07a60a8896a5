from contextlib import closing

import pytest

from tests.support.real_home_assistant import RealHomeAssistant


@pytest.fixture(scope="session")
def real_home_assistant(pytestconfig, tmp_path_factory):
    with closing(RealHomeAssistant(pytestconfig.getoption("home_assistant"), tmp_path_factory.mktemp("real"))) as real:
        yield real.start()


@pytest.fixture
def home_assistant(pytestconfig, request, home_assistant):
    """The real one under `scripts/test-home-assistant`, unless the test is marked `stand_in`."""
    if pytestconfig.getoption("home_assistant") and not request.node.get_closest_marker("stand_in"):
        return request.getfixturevalue("real_home_assistant")
    return home_assistant
