"""A real gateway's entities, as Home Assistant shows and works them."""

import pytest

from tests.home_assistant.washer import Washer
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
