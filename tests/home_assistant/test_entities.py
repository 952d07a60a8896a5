"""A real gateway's entities, as Home Assistant shows and works them."""

import json

import pytest

from tests.home_assistant.washer import Washer, shows
from tests.support.waiting import wait_until


@pytest.fixture
def washer(programs, broker, client, home_assistant):
    with home_assistant.using(broker) as entities:
        yield Washer(programs, broker, client, entities)


def test_the_state_the_binary_sensors_and_the_event_follow_the_task(washer):
    washer.shows("binary_sensor.washer_running", "unknown")
    washer.become("running")
    washer.shows("sensor.washer_state", "running")
    washer.shows("sensor.washer_confidence", "100")
    washer.shows("binary_sensor.washer_running", "on")
    washer.shows("binary_sensor.washer_finished", "off")
    washer.become("finished")
    washer.shows("binary_sensor.washer_running", "off")
    event = washer.shows("event.washer_change", event_type="finished", previous="running")

    assert washer.gateway.stop() == 0
    washer.shows("binary_sensor.washer_finished", "unavailable")
    washer.start()
    washer.shows("binary_sensor.washer_finished", "on")
    washer.become("finished")
    assert washer.shows("event.washer_change", event_type="finished")["state"] == event["state"]


def test_the_buttons_teach_and_skip(washer, client):
    washer.become("running")
    washer.shows("sensor.washer_question", "running?", open=1)
    washer.entities.call("press", "button.washer_don_t_know")
    assert client.wait_for("hb/washer/receipt")["status"] == "skipped"
    washer.shows("sensor.washer_question", "none")
    washer.entities.call("press", "button.washer_it_is_running")
    assert wait_until(lambda: client.all("hb/washer/receipt")[1:])[0]["status"] == "learnt"


def test_the_switch_pauses_and_the_number_sets_the_budget(washer):
    washer.shows("switch.washer_pause_questions", "off")
    washer.shows("number.washer_questions_a_day", "unknown")  # the budget is "all"
    washer.entities.call("turn_on", "switch.washer_pause_questions")
    washer.shows("switch.washer_pause_questions", "on")
    assert not washer.become("running")["asked"]
    washer.entities.call("turn_off", "switch.washer_pause_questions")
    washer.shows("switch.washer_pause_questions", "off")
    assert washer.become("running")["asked"]
    washer.entities.call("set_value", "number.washer_questions_a_day", value=7)
    washer.shows("number.washer_questions_a_day", "7")
    wait_until(lambda: washer.programs.peek("washer")["budget"] == "7/day")


def test_a_machine_s_alarm_shows_and_its_buttons_take_steps(programs, broker, client, home_assistant):
    with home_assistant.using(broker) as entities:
        task = '[task.pump]\npreset = "machine"\nclasses = ["ok", "fault"]'
        programs.gateway(broker, task, "web = false\nhome_assistant = true")
        wait_until(lambda: (entities.get("sensor.pump_alarm") or {}).get("state") == "normal")
        wait_until(lambda: entities.get("button.pump_shelve"))
        entities.call("press", "button.pump_shelve")
        wait_until(lambda: entities.get("sensor.pump_alarm")["state"] == "shelved")
        wait_until(lambda: entities.get("sensor.pump_alarm")["attributes"]["by"] == "Home Assistant")


def test_a_room_is_an_occupancy_sensor_with_a_record(programs, broker, client, home_assistant):
    with home_assistant.using(broker) as entities:
        programs.agent(broker, '[agent.hall]\ntask = "hall"\nsensor.motion = { mqtt = "motion" }')
        task = '[task.hall]\npreset = "room"\nclasses = ["leer", "besetzt"]'
        programs.gateway(broker, task, "web = false\nhome_assistant = true")
        programs.wait_until_online("hall", task="hall")
        assert shows(entities, "sensor.hall_trust", "learning")["attributes"]["checked"] == 0
        shows(entities, "binary_sensor.hall_occupancy", "unknown", device_class="occupancy")
        for motion, state in [("off", "off"), ("on", "on")]:
            client.publish("motion", motion)
            client.trigger("hall")
            shows(entities, "binary_sensor.hall_occupancy", state)


def test_an_appliance_s_cycles_are_sensors_with_units(programs, broker, client, home_assistant):
    with home_assistant.using(broker) as entities:
        task = '[task.dryer]\npreset = "appliance"\nclasses = ["idle", "running", "finished"]'
        programs.gateway(broker, task, "web = false\nhome_assistant = true")
        shows(entities, "sensor.dryer_cycles", "0", state_class="total_increasing")
        shows(entities, "sensor.dryer_time_left", "unknown", device_class="duration")
        last = {"class": "running", "seconds": 5400, "energy": 1.25}
        client.publish("hb/dryer/cycle", json.dumps({"minutes_left": 40, "count": 3, "last": last}))
        shows(entities, "sensor.dryer_time_left", "40", unit_of_measurement="min")
        shows(entities, "sensor.dryer_last_cycle", "90")
        shows(entities, "sensor.dryer_last_cycle_s_energy", "1.25", device_class="energy")
