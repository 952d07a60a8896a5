import pytest

from hb_runtime import devices
from hb_runtime.environment import Environment
from tests.support.watched import Watched


@pytest.fixture
def watch(tmp_path, keep):
    env = Environment(send=None)
    with env.cleanup:
        yield lambda **tables: Watched(tables, tmp_path, env)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(devices, "FIRST_RETRY", 0.05)
