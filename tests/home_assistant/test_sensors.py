import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from edge_agent.config import load
from edge_agent.inputs import Inputs
from hb_runtime.environment import Environment
from hb_runtime.errors import BadInput
from hb_runtime.home_assistant import link
from tests.support.programs import DESK
from tests.support.waiting import wait_until


def agent(**sensors):
    lines = [f"sensor.{name} = {{ {keys} }}" for name, keys in sensors.items()]
    return "\n".join(["[agent.laundry]", 'task = "office"', *lines])


@pytest.fixture
def watch(programs, home_assistant):
    """Starts sensors. What it returns waits until one has a value, and returns that sensor."""

    def start(**tables):
        config = load(programs.write("agent.toml", home_assistant.table(programs.folder), agent(**tables)))
        inputs = Inputs(programs.folder, env, config.home_assistant_server)
        sensors = {name: inputs.add(name, each) for name, each in config.agents["laundry"].sensors.items()}
        inputs.start()

        def reads(name, value, problem="", feature=""):
            def now():
                return sensors[name].latest(env.now()).values.get(feature), sensors[name].problem

            wait_until(lambda: now()[0] == value and problem in now()[1], f"{name} to read {value}")
            return sensors[name]

        return reads

    with ExitStack() as cleanup:
        env = Environment(send=None, cleanup=cleanup)
        yield start


def test_a_sensor_follows_the_state_in_its_first_unit(home_assistant, watch):
    home_assistant.set("sensor.plug", 3, unit_of_measurement="A")
    reads = watch(amps='entity = "sensor.plug"')
    reads("amps", 3)
    for state, unit, value in [
        ("unavailable", "A", None),
        (1500, "mA", 1.5),
        ("1e-05", "A", 1e-5),
        (1.234, "A", 1.234),
    ]:
        home_assistant.set("sensor.plug", state, unit_of_measurement=unit)
        reads("amps", value)


def test_a_field_is_an_attribute_and_its_changes_are_no_reports_of_the_state(home_assistant, watch):
    home_assistant.set("climate.hall", "heat", current_temperature=19.5)
    reads = watch(
        mode='entity = "climate.hall", window = "1h", stats = ["count"]',
        warmth='entity = "climate.hall", field = "current_temperature"',
    )
    reads("warmth", 19.5)
    home_assistant.set("climate.hall", "heat", current_temperature=21)
    reads("warmth", 21)
    home_assistant.set("climate.hall", "cool", humidity=40)
    reads("warmth", None, 'no field "current_temperature"; the fields are humidity')
    reads("mode", 1, feature=".count")


def test_an_attribute_that_holds_several_values_lists_them_and_another_may_be_unique(home_assistant, watch):
    home_assistant.set("sensor.radio", "on", air={"t": 21, "rh": 40}, time=1)
    reads = watch(
        air='entity = "sensor.radio", field = "air"', t='entity = "sensor.radio", field = "air.t", unique = "time"'
    )
    reads("air", None, "the fields are air.t, air.rh, time")
    assert reads("t", 21).problem == ""


def test_an_entity_may_come_late_and_go_again(home_assistant, watch):
    reads = watch(door='entity = "binary_sensor.late"')
    reads("door", None, "has no entity binary_sensor.late")
    home_assistant.set("binary_sensor.late", "on")
    reads("door", 1)
    home_assistant.remove("binary_sensor.late")
    reads("door", None, "has no entity binary_sensor.late")


@pytest.mark.stand_in
def test_a_renamed_entity_is_followed_over_a_restart_until_another_takes_its_id(home_assistant, site):
    def decides(name):
        wait_until(lambda: site.trigger().get("class") == name, f"the class {name}")

    rule = 'rule.on = { when = "power > 100", then = "occupied", else = "empty", always = true }'
    config = home_assistant.table(site.folder) + agent(power='entity = "sensor.old"') + f"\n{rule}"
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]')
    home_assistant.set("sensor.old", 500)
    running = site.agent(config)
    decides("occupied")
    home_assistant.rename("sensor.old", "sensor.new")
    home_assistant.set("sensor.new", 2)
    decides("empty")
    site.world.stop(running)
    home_assistant.set("sensor.new", 500)
    site.agent(config)
    decides("occupied")
    home_assistant.set("sensor.old", 2)
    home_assistant.set("sensor.new", 600)
    decides("empty")


def test_values_are_missing_while_home_assistant_is_down_and_come_back(home_assistant, watch):
    home_assistant.set("sensor.steady", 7)
    reads = watch(level='entity = "sensor.steady"')
    reads("level", 7)
    home_assistant.stop()
    reads("level", None, "no link to Home Assistant")
    home_assistant.start()
    home_assistant.set("sensor.steady", 7)
    reads("level", 7)


def test_check_shows_values_and_reasons_and_needs_no_broker(programs, home_assistant):
    home_assistant.set("sensor.washer_power", 412.5, unit_of_measurement="W")
    home_assistant.set("sensor.flat", "unavailable")
    sensors = agent(
        power='entity = "sensor.washer_power"', flat='entity = "sensor.flat"', typo='entity = "sensor.wahser"'
    )
    programs.write("agent.toml", home_assistant.table(programs.folder), sensors)
    report = json.loads(programs.run("edge-agent", "check", "--json", "--wait", "5s", code=1).stdout)["agents"]
    assert report["laundry"]["power"]["value"] == 412.5
    assert report["laundry"]["flat"]["note"] == "sensor.flat is unavailable"
    assert "has no entity sensor.wahser" in report["laundry"]["typo"]["note"]


@pytest.mark.stand_in
def test_all_agents_share_one_connection_and_no_log_has_the_token(programs, broker, home_assistant, monkeypatch):
    monkeypatch.setenv("HB_DEBUG", "1")
    home_assistant.set("sensor.a", 1)
    two = agent(a='entity = "sensor.a"') + "\n" + agent(b='entity = "sensor.b"').replace("laundry", "hall")
    running = programs.agent(broker, two, top=home_assistant.table(programs.folder))
    running.wait_for_log("has no entity sensor.b")
    assert running.stop() == 0
    assert home_assistant.connections == 1
    assert "stand-in" not in running.log and "be-shown" not in running.log


@pytest.mark.stand_in
def test_a_refused_token_is_named_and_not_tried_again_at_once(programs, home_assistant):
    programs.write("agent.toml", home_assistant.table(programs.folder), agent(a='entity = "sensor.a"'))
    programs.write("ha-token", "s3cret")
    done = programs.run("edge-agent", "check", "--wait", "3s", code=1)
    assert "refused the token" in done.stdout and "s3cret" not in done.stdout + done.stderr
    assert home_assistant.connections == 1


@pytest.mark.stand_in
def test_each_attempt_to_connect_waits_twice_as_long(home_assistant, watch, monkeypatch):
    monkeypatch.setattr(link, "FIRST_WAIT", 0.2)
    home_assistant.url += "/lovelace"
    began = time.monotonic()
    watch(a='entity = "sensor.a"')("a", None, "does not answer as Home Assistant does")
    wait_until(lambda: home_assistant.connections >= 4, "four attempts")
    assert time.monotonic() - began >= 0.2 + 0.4 + 0.8


def test_the_library_is_loaded_only_for_an_entity(programs):
    programs.write("agent.toml", DESK)
    code = """if True:
        import pathlib, sys, edge_agent.config, edge_agent.run, hb_runtime.environment as e
        edge_agent.run.assemble(edge_agent.config.load(pathlib.Path(sys.argv[1])), e.Environment(print))
        sys.exit("websockets" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code, programs.folder / "agent.toml"], check=True)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ('entity = "sensor.a"', r"sensor.a: needs Home Assistant's address; write a table \[home_assistant\]"),
        ('entity = "Washer power"', "sensor.a.entity: 'Washer power' is not an entity id"),
        ('entity = "sensor.a", key = "id"', "sensor.a.key: is for messages about parts"),
    ],
)
def test_a_mistake_in_the_config_is_named(programs, keys, error):
    with pytest.raises(BadInput, match=error):
        load(programs.write("agent.toml", agent(a=keys)))
