"""The `broker` fixture's way to a container: the real testcontainers, against a stand-in for the engine."""

from contextlib import closing

import pytest
from testcontainers.core.config import testcontainers_config

from tests.support.brokers import IMAGE, Brokers
from tests.support.client import Client
from tests.support.docker_engine import DockerEngine


@pytest.fixture
def engine(tmp_path_factory, monkeypatch):
    with closing(DockerEngine(tmp_path_factory.mktemp("engine"))) as stand_in:
        monkeypatch.setenv("DOCKER_HOST", stand_in.url)
        monkeypatch.setattr(testcontainers_config, "tc_properties", {})  # which might name a real engine
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_AUTH_CONFIG"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path_factory.mktemp("no-logins")))
        yield stand_in


def test_a_site_learns_through_mosquitto_in_a_container_that_only_loopback_reaches(engine, programs, tmp_path):
    with Brokers().mosquitto(tmp_path) as broker, closing(Client(broker)) as client:
        assert broker.port == engine.container.port
        programs.gateway(broker), programs.agent(broker).wait_for_log("joined")
        client.publish("room/desk", {"co2": 900})
        assert client.answer({"round": client.trigger()["round"], "class": "occupied"})["status"] == "learnt"
    [created] = engine.created
    assert (created["Image"], engine.pulled, engine.container) == (IMAGE, 1, None)
    assert created["HostConfig"]["PortBindings"] == {"1883/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}]}


@pytest.mark.parametrize("step", ["images/create", "containers/create", "start"])
def test_when_the_container_fails_the_local_program_is_used_from_then_on(engine, tmp_path, step):
    engine.failing, brokers = step, Brokers()
    with pytest.warns(match="out of order"), brokers.mosquitto(tmp_path) as broker, closing(Client(broker)):
        assert engine.container is None
    engine.failing, created = None, len(engine.created)
    with brokers.mosquitto(tmp_path) as broker, closing(Client(broker)):
        assert len(engine.created) == created


def test_without_an_engine_the_local_program_is_used_in_silence(engine, tmp_path, recwarn):
    engine.failing = "version"
    with Brokers().mosquitto(tmp_path) as broker, closing(Client(broker)):
        assert not engine.created and not [each for each in recwarn if each.category is UserWarning]
