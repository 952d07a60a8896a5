"""What only a real Home Assistant can check: automations, and its registries. `scripts/test` does not collect this."""

import os
import re

import pytest
import yaml

from hb_runtime.home_assistant.client import Client
from hb_runtime.home_assistant.server import Server
from tests.home_assistant.washer import Washer
from tests.support.guides import GUIDES
from tests.support.hub import RunningHub, decision_at
from tests.support.waiting import wait_until


@pytest.fixture
def washer(programs, broker, client, home_assistant):
    with home_assistant.using(broker):
        yield Washer(programs, broker, client, home_assistant)
    automate(home_assistant)


def automate(home_assistant, *automations):
    (home_assistant.folder / "automations.yaml").write_text(yaml.dump(list(automations)))
    home_assistant.rest("/api/services/automation/reload", {})


def messages(home_assistant, phone):
    return [each for each in home_assistant.notifications if each["phone"] == phone]


def device_named(home_assistant, name):
    return next(each["id"] for each in home_assistant.command("config/device_registry/list") if each["name"] == name)


def test_the_washer_guides_automation_tells_of_each_wash_once(washer, home_assistant):
    phone = home_assistant.add_phone("pixel_7")
    [automation] = re.findall(r"```yaml\n(.*?)```", (GUIDES / "washer.md").read_text("utf-8"), re.S)
    automate(home_assistant, yaml.safe_load(automation))
    for washes in (1, 2):
        for class_ in ("running", "finished"):
            washer.become(class_)
            washer.shows("sensor.washer_state", class_)
        wait_until(lambda washes=washes: len(messages(home_assistant, phone)) >= washes, "the notification")
        washer.gateway.stop()
        washer.shows("sensor.washer_state", "unavailable")
        washer.start()
        washer.shows("sensor.washer_state", "finished")
    assert [each["message"] for each in messages(home_assistant, phone)] == ["The washer has finished."] * 2


def test_an_entity_is_in_its_own_area_or_else_in_its_devices(washer, home_assistant):
    cellar, hall = (home_assistant.command("config/area_registry/create", name=name) for name in ("Cellar", "Hall"))
    device = device_named(home_assistant, "washer")
    home_assistant.command("config/device_registry/update", device_id=device, area_id=cellar["area_id"])
    home_assistant.command("config/entity_registry/update", entity_id="sensor.washer_state", area_id=hall["area_id"])
    with Client(Server(home_assistant.url, home_assistant.token)) as asking:
        areas = {each.id: each.area for each in asking.entities()}
    home_assistant.command("config/device_registry/update", device_id=device, area_id=None)
    assert (areas["sensor.washer_confidence"], areas["sensor.washer_state"]) == ("Cellar", "Hall")


def test_changes_in_the_hub_fire_no_automation_of_another_task(programs, broker, client, home_assistant):
    phone, token = home_assistant.add_phone("watching"), {"HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    with home_assistant.using(broker):
        options = "--broker", broker.url, "--home-assistant", home_assistant.url
        hub = RunningHub(programs).start(*options, env=os.environ | token)
        hub.create("first")
        hub.create("dryer")
        hub.teach(client, 2 * [(0, "idle"), (500, "running")], "dryer")
        wait_until(lambda: decision_at(client, 480, "dryer") and client.all("hb/dryer/state")[-1] == "running")
        wait_until(lambda: (home_assistant.get("sensor.dryer_state") or {}).get("state") == "running")
        trigger = {"trigger": "state", "entity_id": "sensor.dryer_state"}
        notify = {"action": f"notify.{phone}", "data": {"message": "{{ trigger.to_state.state }}"}}
        automate(home_assistant, {"triggers": [trigger], "actions": [notify], "mode": "queued"})

        offered = hub.ask("/api/hub/sources?q=sensor+state&task=dryer").text
        assert "sensor.first_state" in offered and "sensor.dryer_state" not in offered
        hub.change("rename-class", "first", old="idle", new="off")
        hub.change("remove-task", "first")
        hub.create("third")
        wait_until(lambda: home_assistant.get("sensor.third_state") and not home_assistant.get("sensor.first_state"))
        assert not messages(home_assistant, phone)
        hub.process.stop()
        assert [each["message"] for each in wait_until(lambda: messages(home_assistant, phone))] == ["unavailable"]
        automate(home_assistant)
