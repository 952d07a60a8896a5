"""The list from which sensors are chosen."""

import os

from tests.support.waiting import wait_until


def test_it_lists_what_devices_really_send_and_each_line_works(hub, client):
    for topic, payload in {
        "zigbee2mqtt/hall": {"linkquality": 80, "occupancy": False},
        "tele/shed/SENSOR": {"AM2301": {"Temperature": 7.9}},
        "loft/sensor/temp/state": "18.6",
        "shelly/events/rpc": {"params": {"switch:0": {"apower": 41.7}}},
        "homeassistant/sensor/x/config": {"name": "no sensor"},
        "camera/picture": b"\xff\xd8" * 500,
        "rtl_433/pi/events": {"model": "Acme-TH", "id": 57, "humidity": 40},
    }.items():
        client.publish(topic, payload, retain=True)
    hub.wait_for_source("Acme")
    client.publish("shelly/events/rpc", {"params": {"switch:0": {"voltage": 230}}})  # only what has changed
    client.publish("rtl_433/pi/events", {"model": "Acme-TH", "id": 58, "humidity": 90})
    hub.wait_for_source("Acme 58")

    found = hub.sources("mqtt")["sources"]
    assert {each["title"]: each["value"] for each in found} == {
        "Hall occupancy": "false",
        "Hall linkquality": "80",
        "Shed am2301 temperature": "7.9",
        "Loft temp": "18.6",
        "Shelly switch 0 apower": "41.7",
        "Shelly switch 0 voltage": "230",
        "Pi acme th 57 humidity": "40",
        "Pi acme th 58 humidity": "90",
    }
    assert found[-1]["title"] == "Hall linkquality"
    hub.create(sensors=[each["sensor"] for each in found])
    client.trigger("washer")
    sensors = wait_until(lambda: hub.status()["agents"]["washer"]["sensors"])
    assert [each["health"] for each in sensors.values()] == ["ok"] * 8


def test_entities_have_live_values_and_a_lost_home_assistant_is_named(unstarted, broker, home_assistant):
    home_assistant.set("sensor.plug", 3.5, friendly_name="Washer power", unit_of_measurement="W")
    home_assistant.set("automation.washer_done", "on")
    home_assistant.areas["sensor.plug"] = "Cellar"
    token = {"HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    hub = unstarted.start("--broker", broker.url, "--home-assistant", home_assistant.url, env=os.environ | token)
    [found] = hub.wait_for_source("WASHER")
    assert (found["sensor"], found["value"]) == ({"entity": "sensor.plug"}, "3.5 W")
    home_assistant.set("sensor.plug", 500, unit_of_measurement="W")
    wait_until(lambda: hub.sources("cellar")["sources"][0]["value"] == "500 W")
    home_assistant.stop()
    assert "Home Assistant" in wait_until(lambda: hub.sources()["problems"])[0]


def test_a_refused_token_is_not_tried_again_and_again(unstarted, broker, home_assistant):
    """Home Assistant may ban an address for failed logins."""
    options = ("--broker", broker.url, "--home-assistant", home_assistant.url)
    impatient = "import hb_hub.sources; hb_hub.sources.ENTITIES_LAST = 0"
    hub = unstarted.start(*options, prelude=impatient, env=os.environ | {"HB_HOME_ASSISTANT_TOKEN": "wrong"})
    for task in ("washer", "dryer"):
        hub.create(task, sensors=[{"entity": "sensor.plug"}])
    for _ in range(3):
        assert "refused the token" in hub.sources()["problems"][0]
        assert hub.ask("/tasks/washer/settings").status == 200
    assert home_assistant.connections == 2  # for the list, and for all agents


def test_entities_go_by_device_class_and_area_and_not_by_their_names(home_assistant, hub_at_home):
    for lamp in range(60):
        home_assistant.set(f"select.lamp_{lamp}", "previous", friendly_name=f"A lamp {lamp} power-on behaviour")
        home_assistant.settings.add(f"select.lamp_{lamp}")
    for name, area in (("sensor.a", "Kitchen"), ("sensor.z", "Cellar")):
        home_assistant.set(name, 3, device_class="power", unit_of_measurement="W")
        home_assistant.areas[name] = area
    home_assistant.set("device_tracker.tag", "office", friendly_name="Car key tag")
    home_assistant.set("sensor.gate", "4711", friendly_name="Gate key")
    home_assistant.set("binary_sensor.said", "on", device_class="power")
    home_assistant.devices["binary_sensor.said"] = "hb_cellar"

    found = hub_at_home.ask("/api/hub/sources?start=appliance&task=cellar").json["sources"]
    assert [each["sensor"]["entity"] for each in found[:3]] == ["sensor.z", "sensor.a", "device_tracker.tag"]
    assert hub_at_home.sources("key")["secret"] == 1

    hub_at_home.create("cellar")
    hub_at_home.create("light", sensors=[{"entity": "binary_sensor.said"}])
    assert "It is read by light" in hub_at_home.ask("/tasks/cellar/settings").text
