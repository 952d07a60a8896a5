from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.support.brokers import Brokers, Mosquitto
from tests.support.client import Client
from tests.support.home_assistant import StandIn
from tests.support.programs import Programs
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# What `--quick` leaves out: tests that start other programs, and those that run a learner or a simulation for long.
SLOW_FIXTURES = {"broker", "browser", "mosquitto", "programs"}
SLOW_PATHS = (
    "aggregator/asking/test_tapering.py",
    "aggregator/core/test_teaching.py",
    "aggregator/fusion/test_contract.py",
    "aggregator/fusion/test_threshold.py",
    "benchmarks/",
    "deploy/",
    "edge_agent/inputs/test_modbus.py",
    "edge_agent/inputs/test_opcua.py",
    "edge_agent/inputs/test_serial.py",
    "edge_agent/learning/test_contract.py",
    "edge_agent/test_user_learner.py",
    "guides/",
    "hb_lab/history/test_history_replay.py",
    "hb_lab/paper/",
    "hb_lab/report/",
    "hb_lab/test_default_learner.py",
    "hb_lab/test_demo.py",
    "hb_lab/test_normal.py",
    "hb_lab/test_offline.py",
    "hb_lab/test_replay.py",
    "hb_lab/test_simulate.py",
    "live/",
    "promises/",
    "protocol/test_parsers.py",
    "test_install.py",
    "test_why.py",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the quick tests that need no broker or browser.")
    parser.addoption("--home-assistant", metavar="PYTHON", help="For scripts/test-home-assistant.")


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        path = item.nodeid.removeprefix("tests/")
        return path.startswith(SLOW_PATHS) or not SLOW_FIXTURES.isdisjoint(item.fixturenames)

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


@pytest.fixture
def keep():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(scope="session")
def brokers():
    return Brokers()


@pytest.fixture
def broker(brokers, tmp_path_factory):
    """A Mosquitto of this test's own, with `url`, `host` and `port`."""
    with brokers.mosquitto(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def mosquitto(tmp_path_factory):
    """The local binary, not yet started, for a test that configures, stops or kills its broker."""
    with closing(Mosquitto(tmp_path_factory.mktemp("mosquitto"))) as local:
        yield local


@pytest.fixture
def client(broker):
    """A plain MQTT client that hears everything."""
    with closing(Client(broker)) as connected:
        yield connected


@pytest.fixture
def home_assistant():
    """A stand-in for Home Assistant's WebSocket API, with `url` and `token`."""
    with closing(StandIn()) as stand_in:
        yield stand_in.start()


@pytest.fixture
def programs(tmp_path):
    """The real commands, run in `tmp_path`."""
    with closing(Programs(tmp_path)) as runner:
        yield runner


@pytest.fixture
def site(tmp_path):
    """A gateway and agents from real configs, in memory and on virtual time."""
    with closing(Site(tmp_path)) as simulated:
        yield simulated
