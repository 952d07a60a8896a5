import os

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


@pytest.fixture
def hub_at_home(unstarted, broker, home_assistant):
    """One that is connected to Home Assistant."""
    token = {"HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    return unstarted.start("--broker", broker.url, "--home-assistant", home_assistant.url, env=os.environ | token)
