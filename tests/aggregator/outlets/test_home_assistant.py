"""Discovery, with its templates rendered on what a real gateway publishes."""

import json
import re

import pytest

from aggregator.core.settings import TaskSettings
from aggregator.outlets.home_assistant import HomeAssistant
from protocol.topics import Topics
from tests.support.mqtt_discovery import render
from tests.support.programs import DESK, OFFICE

BROKER = 'broker = "mqtt://localhost"\n'


def announce(world, task="office", classes=("empty", "occupied")):
    """The retained configs, by the entity's name."""
    world.start(lambda around: [HomeAssistant(Topics("hb", task), TaskSettings(tuple(classes)), "alive", around.send)])
    configs = [json.loads(config) for topic, config in world.retained.items() if topic.endswith("/config") and config]
    return {config["name"]: config for config in configs}


def shown(world, entity, template="value_template"):
    value = world.retained[entity["state_topic"]].decode()
    return render(entity[template], value=value, value_json=json.loads(value) if value[0] == "{" else None)


@pytest.fixture
def asked(site):
    """The entities, while a question is open."""
    site.gateway(BROKER + OFFICE)
    site.agent(BROKER + DESK)
    site.publish("room/desk", {"co2": 900})
    site.trigger()
    return announce(site.world)


def test_the_entities_follow_the_task_and_a_button_teaches_it(site, asked):
    question, button = asked["Question"], asked["It is occupied"]
    assert shown(site.world, asked["State"]) == "None"  # nothing is taught yet
    assert shown(site.world, asked["Confidence"]) == "None"
    assert shown(site.world, question) == site.last("question")["likeliest"][0] + "?"
    site.publish(button["command_topic"], button["payload_press"])
    assert site.last("receipt")["status"] == "learnt"
    assert shown(site.world, question) == "none"
    assert json.loads(shown(site.world, question, "json_attributes_template")).get("round") is None
    decision = site.trigger()
    assert shown(site.world, asked["State"]) == "occupied"
    assert shown(site.world, asked["Confidence"]) == str(round(100 * decision["confidence"]))


def test_the_problem_entity_is_on_while_a_sensor_is_silent(site):
    site.gateway(BROKER + OFFICE)
    site.publish("room/desk", {"co2": 900}, retain=True)
    site.agent(BROKER + DESK.replace('"co2" }', '"co2", max_age = "1m" }'))
    problem = announce(site.world)["Problem"]
    site.run(50)
    assert (problem["device_class"], shown(site.world, problem)) == ("problem", "OFF")
    site.run(20)
    assert shown(site.world, problem) == "ON"
    attributes = json.loads(shown(site.world, problem, "json_attributes_template"))
    assert attributes == {"problems": ["sensor co2 of desk is silent"]}


@pytest.mark.parametrize("name", ["None", "unavailable"])
def test_a_class_that_home_assistant_would_read_as_no_state_is_respelt(site, name):
    state = announce(site.world, classes=(name, "some"))["State"]
    text = render(state["value_template"], value=name)
    assert text != name and text.lower() == name.lower() and state["options"] == [text, "some"]


def test_no_decision_is_unknown_and_not_a_class_or_zero(site):
    site.gateway(BROKER + OFFICE)
    site.trigger()
    entities = announce(site.world)
    assert shown(site.world, entities["State"]) == shown(site.world, entities["Confidence"]) == "None"


def test_any_names_give_distinct_ids_and_stay_text(site):
    task, classes = 'Küche "{{ 7*7 }}"', ["a b", "a_b", "a-20-b", "{% x %}"]
    entities = announce(site.world, task, classes)
    assert len({entity["unique_id"] for entity in entities.values()}) == 8 + 2 * len(classes)
    assert [render(entities[name]["value_template"], value="{% x %}") for name in classes] == ["OFF"] * 3 + ["ON"]
    assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.A) for topic in site.world.retained)
    attributes = render(entities["Question"]["json_attributes_template"], value_json={"open": 0, "latest": None})
    assert json.loads(attributes)["answer_topic"] == f"hb/{task}/answer"


def test_it_announces_again_when_home_assistant_comes_back(site):
    announce(site.world)
    configs = dict(site.world.retained)
    site.world.retained.clear()
    site.publish("homeassistant/status", "offline")
    assert not site.world.retained
    site.publish("homeassistant/status", "online")
    assert site.world.retained == configs


def test_the_entities_of_a_removed_class_are_taken_away(site):
    announce(site.world, task="hall", classes=["empty", "cat"])
    site.world.close()
    announce(site.world, classes=["empty", "occupied", "party"])
    site.world.close()
    names = set(announce(site.world))
    assert names >= {"It is empty", "empty", "It is cat", "cat"}
    assert not names & {"It is party", "party"}


def test_the_gateway_announces_its_tasks_and_is_available(programs, broker, client):
    gateway = programs.gateway(broker, top="web = false\nhome_assistant = true")
    state = client.wait_for("homeassistant/sensor/hb_office/state/config")
    client.wait_for(state["availability_topic"], "online".__eq__)
    gateway.kill()
    client.wait_for(state["availability_topic"], "offline".__eq__)
