"""Programs of different releases on one broker."""

import msgpack
import pytest

from protocol import codec
from protocol.messages import Welcome
from protocol.release import RELEASE
from protocol.spec import TaskSpec, UniformSettings

GATEWAY = '[task.office]\nclasses = ["empty", "occupied"]'
AGENT = '[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "room" }'
OLDER_AND_NEWER = [(codec.VERSION - 1, "upgrade the program that sent it"), (codec.VERSION + 1, "upgrade this program")]


@pytest.mark.parametrize(("version", "advice"), OLDER_AND_NEWER)
def test_the_gateway_refuses_another_wire_version_and_lets_the_agent_see_its_own(site, caplog, version, advice):
    site.gateway(GATEWAY)
    heard = []
    site.world.listen("hb/office/to/desk", heard.append)
    site.publish("hb/office/from/desk", msgpack.packb([version, [1, 1, 1, 1, "", 0, [], 0]]))
    assert not site.status()["agents"]
    assert "hb/office/from/desk" in caplog.text and advice in caplog.text
    assert [msgpack.unpackb(each)[0] for each in heard] == [codec.VERSION]


@pytest.mark.parametrize(("version", "advice"), OLDER_AND_NEWER)
def test_an_agent_says_what_to_upgrade(site, caplog, version, advice):
    site.agent(AGENT)
    site.publish("hb/office/all", msgpack.packb([version, [10]]))
    assert advice in caplog.text


def test_what_an_earlier_gateway_left_on_the_broker_is_no_complaint(site):
    site.publish("hb/office/gateway", msgpack.packb([codec.VERSION - 1, [21, 1000]]), retain=True)
    site.gateway(GATEWAY)
    assert site.status()["dropped"] == {}


def test_the_status_has_each_agents_version(site):
    site.gateway(GATEWAY)
    site.agent(AGENT)
    assert site.status()["agents"]["desk"]["version"] == RELEASE


def test_a_setting_of_a_later_release_is_ignored():
    welcome = Welcome(1, 1, 1, 0.0, TaskSpec(("a", "b"), uniform=UniformSettings(m=4)), 0, ())
    version, fields = msgpack.unpackb(codec.encode(welcome))
    fields[5]["later"] = fields[5]["uniform"]["later"] = [1, 2]
    assert codec.to_agent(msgpack.packb([version, fields])) == welcome
