import pytest

from tests.aggregator.web.conftest import *  # noqa: F403 - the browser and its pages
from tests.support.hub import RunningHub


@pytest.fixture
def unstarted(programs):
    return RunningHub(programs)


@pytest.fixture
def hub(unstarted, broker):
    """A hub on an empty folder."""
    return unstarted.start("--broker", broker.url)
