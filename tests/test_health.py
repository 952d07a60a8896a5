"""The health of sensors and agents, from a real agent to `status` and the `health` topic."""

import json
import random
from functools import partial

import pytest

from hb_runtime.loop import Loop
from protocol import codec
from protocol.messages import SensorHealth, Sensors
from tests.support.fake_agent import FakeAgent

OFFICE = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"\nlearner = "uniform"'
HOUR, DAY = 3600, 86_400


def desk(*keys):
    return f'[agent.desk]\ntask = "office"\nsensor.co2 = {{ mqtt = "co2"{"".join(", " + key for key in keys)} }}'


def start(site, *keys):
    site.gateway(OFFICE)
    return site.agent(desk(*keys))


def report(site, values, gap=10):
    for value in values:
        site.publish("co2", value)
        site.run(gap)


def noisy(count):
    draw = random.Random(0)
    return [round(draw.gauss(800, 20), 1) for _ in range(count)]


def sensor(site):
    return site.status()["agents"]["desk"]["sensors"]["co2"]


def votes(site):
    return bool(site.trigger()["votes"])


def published(site):
    document = json.loads(site.world.retained["hb/office/health"])
    assert document["ok"] == (not document["problems"])
    return [problem["text"] for problem in document["problems"]]


def test_a_sensor_is_silent_past_its_max_age_and_ok_once_it_is_back(site):
    start(site, 'max_age = "1m"')
    assert sensor(site) == {"health": "never-heard", "age": None, "last_value": None}
    report(site, [800], gap=58)
    assert (sensor(site)["health"], published(site)) == ("ok", [])
    site.run(3)
    assert sensor(site)["health"] == "silent" and sensor(site)["age"] == pytest.approx(60, abs=1)
    site.run(100)
    site.trigger()
    assert sensor(site)["age"] == pytest.approx(161, abs=1)
    assert published(site) == ["sensor co2 of desk is silent"] == [each["text"] for each in site.status()["problems"]]
    site.publish("co2", 810)
    site.trigger()
    assert sensor(site)["health"] == "ok"
    site.run(6)
    assert published(site) == []


def test_an_unusual_silence_is_reported_and_ends_the_value(site):
    start(site)
    report(site, noisy(30))
    site.run(35)
    assert sensor(site)["health"] == "ok"
    site.run(10)
    assert sensor(site)["health"] == "silent" and not votes(site)
    site.publish("co2", 800)
    assert votes(site)


def test_max_age_takes_the_place_of_the_usual_gap(site):
    start(site, 'max_age = "10m"')
    report(site, noisy(30))
    site.run(500)
    assert sensor(site)["health"] == "ok" and votes(site)


@pytest.mark.parametrize("outage", [100, 600, 3 * HOUR])
def test_an_outage_is_not_learnt_as_a_habit(site, outage):
    start(site)
    for first in range(0, 100, 20):
        report(site, noisy(100)[first : first + 20])
        site.run(55)
        assert sensor(site)["health"] == "silent"
        site.run(outage)


def test_a_sensor_that_slows_down_for_good_is_believed_again(site):
    start(site)
    report(site, noisy(60))
    report(site, noisy(6), gap=600)
    assert sensor(site)["health"] == "ok"


@pytest.mark.parametrize(("idle", "first_spell"), [(0, "ok"), (2.5, "ok"), (300, "silent")])
def test_a_plug_may_be_quiet_while_idle_but_not_in_a_run(site, idle, first_spell):
    start(site)
    for health in (first_spell, "ok", "ok"):
        report(site, [*noisy(40), idle])
        site.run(2 * HOUR)
        assert (sensor(site)["health"], votes(site)) == (health, health == "ok")
    report(site, noisy(40))
    site.run(HOUR)
    assert sensor(site)["health"] == "silent"


def test_reports_at_a_light_load_do_not_make_a_plug_silent_on_standby(site):
    start(site)
    report(site, [*(2.5 * each for each in noisy(25)), *(each / 8 for each in noisy(90)), 0.6], gap=60)
    site.run(2 * HOUR)
    assert sensor(site)["health"] == "ok"


def test_a_meter_that_reports_on_standby_is_missed_there(site):
    start(site)
    report(site, [*noisy(25), *(each / 1000 for each in noisy(70))], gap=60)
    site.run(600)
    assert sensor(site)["health"] == "silent"


@pytest.mark.parametrize("values", [["ON", "OFF"] * 15, ["eco", "comfort"] * 15, [17, 21.5] * 15, range(5, 35)])
def test_a_switch_a_setting_or_a_total_keeps_its_value(site, values):
    start(site)
    report(site, values, gap=60)
    site.run(DAY + HOUR)
    assert sensor(site)["health"] == "ok" and votes(site)


@pytest.mark.parametrize(("keys", "health"), [([], "ok"), (['max_age = "1m"'], "silent")])
def test_a_device_that_sends_only_what_has_changed_is_alive_while_it_sends(site, keys, health):
    start(site, 'field = "co2"', *keys)
    report(site, [each for value in noisy(30) for each in ({"co2": value}, {"rssi": -60})])
    report(site, [{"rssi": -60}] * 100)
    assert sensor(site)["health"] == health
    site.run(200)
    assert sensor(site)["health"] == "silent"


@pytest.mark.parametrize(
    ("topic", "status", "online", "offline"),
    [
        ("zigbee2mqtt/hall/door", "zigbee2mqtt/hall/door/availability", {"state": "online"}, {"state": "offline"}),
        ("zigbee2mqtt/door", "zigbee2mqtt/bridge/state", "online", "offline"),
        ("attic/door", "attic/door/availability", "online", "offline"),
        ("stat/shed/POWER1", "tele/shed/LWT", "Online", "Offline"),
        ("shed/tele/SENSOR", "shed/tele/LWT", "Online", "Offline"),
        ("home/loft/binary_sensor/door/state", "home/loft/status", "online", "offline"),
        ("shellies/shelly1-a1/relay/0", "shellies/shelly1-a1/online", "true", "false"),
        ("shellyplus1-a1/status/input:0", "shellyplus1-a1/online", "true", "false"),
    ],
)
def test_a_value_is_withheld_while_its_device_says_that_it_is_offline(site, topic, status, online, offline):
    site.gateway(OFFICE)
    site.agent(desk().replace('"co2"', f'"{topic}"'))
    site.publish(topic, "ON")
    for word, problems in [(online, []), (offline, ["sensor co2 of desk is offline"]), (online, [])]:
        site.publish(status, word, retain=True)
        assert votes(site) == (not problems)
        site.run(70)
        assert published(site) == problems


def test_a_device_that_sleeps_between_its_reports_is_not_offline(site):
    start(site)
    for value in noisy(4):
        site.publish("co2/availability", "online")
        report(site, [value])
        site.publish("co2/availability", "offline")
        site.run(HOUR)
    assert sensor(site)["health"] == "ok" and votes(site)


def test_a_door_that_repeats_its_state_is_missed_when_it_stops(site):
    start(site)
    report(site, ["ON"] * 10, gap=HOUR)
    assert sensor(site)["health"] == "ok"
    site.run(5 * HOUR)
    assert sensor(site)["health"] == "silent"


@pytest.mark.parametrize("keys", [['max_age = "30s"', "when_silent = 16"], ["health = false"]])
def test_silence_is_no_problem_where_the_config_says_so(site, keys):
    start(site, *keys)
    report(site, noisy(30))
    site.run(HOUR)
    assert site.status()["problems"] == published(site) == []


@pytest.mark.parametrize("payload", ['{"co2": 8', '{"co2": "unavailable"}', '{"co2": [1, 2]}'])
def test_messages_that_give_no_value_make_it_unreadable(site, payload):
    start(site, 'field = "co2"')
    report(site, [{"co2": 800}, *[payload] * 6])
    assert sensor(site)["health"] == "unreadable" and not votes(site)
    report(site, [{"co2": 800}], gap=30)
    assert sensor(site)["health"] == "ok"


def test_a_misspelt_field_is_unreadable_and_a_partial_update_is_not(site):
    running = start(site, 'field = "co2"')
    report(site, [{"CO2": 800}])
    assert sensor(site)["health"] == "unreadable"
    report(site, [{"co2": 800}, *[{"battery": 90}] * 5])
    site.world.stop(running)
    site.agent(desk('field = "co2"'))
    report(site, [{"battery": 90}] * 5)
    assert sensor(site)["health"] == "ok"


@pytest.mark.parametrize(("value", "health"), [(812.5, "stuck"), (0, "ok"), (0.4, "ok")])
def test_a_restless_value_that_stops_moving_is_stuck_unless_at_zero(site, value, health):
    start(site)
    report(site, [*noisy(40), *[value] * 40])
    assert (sensor(site)["health"], votes(site)) == (health, health == "ok")


def test_a_value_at_which_it_has_rested_before_is_not_stuck(site):
    start(site)
    report(site, [*noisy(40), *[400] * 20, *noisy(40), *[400] * 200])
    assert sensor(site)["health"] == "ok"


def test_a_station_is_silent_when_parts_pass_it_and_not_when_the_line_stands(site):
    start(site, 'field = "mm"', 'key = "id"')
    for part in range(30):
        report(site, [{"id": part, "mm": 5 + part % 3}])
        site.trigger(f"{part}")
    site.run(2 * HOUR)
    assert sensor(site)["health"] == "ok"
    for part in range(30, 40):
        site.trigger(f"{part}")
        site.run(10)
    assert sensor(site)["health"] == "silent"


@pytest.mark.parametrize("dies_first", [True, False])
def test_a_restart_of_either_program_hides_no_dead_sensor(site, dies_first):
    start(site)
    report(site, noisy(30))
    site.run(100 * dies_first)
    site.close()
    start(site)
    assert sensor(site)["health"] == ("silent" if dies_first else "ok")
    site.run(100)
    assert published(site) == ["sensor co2 of desk is silent"]


def test_an_agent_that_is_gone_is_a_problem_and_a_quick_restart_is_not(site):
    running, heard = start(site), []
    report(site, [800])
    site.world.listen("hb/office/health", heard.append)
    site.world.stop(running)
    site.run(2)
    running = site.agent(desk())
    site.run(10)
    assert heard == []
    site.world.stop(running)
    site.run(6)
    assert published(site) == ["agent desk is offline"] and sensor(site)["health"] == "unknown"


def test_an_agent_that_stops_replying_is_a_problem(site):
    site.gateway(OFFICE + '\nevery = "10s"')
    agent = FakeAgent(site, "hall")
    site.run(45)
    assert published(site) == ["agent hall is offline"] and site.status()["agents"]["hall"]["sensors"] == {}
    agent.hello()
    agent.say(Sensors(1, {"lux": SensorHealth("flooded", 3)}))  # as a later release might
    site.run(6)
    assert published(site) == ["sensor lux of hall is flooded"]


@pytest.mark.parametrize("hangs_for", [0, 30])
@pytest.mark.parametrize("keys", [[], ['max_age = "20s"']])
def test_the_brokers_death_is_blamed_on_no_agent_and_no_sensor(site, monkeypatch, hangs_for, keys):
    def connect(program, connected):
        for node in program.nodes:
            site.world.call(partial(node.connected if connected else node.disconnected, site.world.now))

    def watch(seconds):
        for _ in range(seconds // 5):
            site.run(5)
            blamed.update(each["kind"] for each in site.status()["problems"])

    gateway, agent, blamed = site.gateway(OFFICE + '\nevery = "5s"'), site.agent(desk(*keys)), set()
    report(site, noisy(30))
    with monkeypatch.context() as broker:
        broker.setattr(Loop, "deliver", lambda *_: None)
        watch(hangs_for)
        connect(gateway, False)
        connect(agent, False)
        site.run(600)
    connect(gateway, True)
    watch(15)
    connect(agent, True)
    site.publish("co2/availability", "offline", retain=True)  # its will, until it too has found the broker
    watch(60)
    assert blamed <= {"broker"} and published(site) == []
    site.run(70)
    assert published(site) == ["sensor co2 of desk is offline"]


def test_health_is_sent_seldom_and_holds_no_value(site):
    heard = []
    site.world.listen("hb/office/from/desk", heard.append)
    start(site)
    report(site, noisy(360))
    reports = [each for each in map(codec.from_agent, heard) if isinstance(each, Sensors)]
    assert 10 <= len(reports) <= 14
    assert all(each.sensors["co2"].health == "ok" and each.sensors["co2"].age <= 10 for each in reports[1:])


@pytest.mark.parametrize(
    ("payload", "cause"),
    [({"CO2": 800}, 'no field "co2"'), ({"co2": [1, 2]}, "more than one value"), ({"co2": "unavailable"}, "no value")],
)
def test_an_unreadable_sensor_costs_one_line_of_the_log_with_the_cause(site, caplog, payload, cause):
    start(site, 'field = "co2"')
    report(site, [payload] * 8)
    assert sensor(site)["health"] == "unreadable"
    [line] = [
        record.getMessage()
        for record in caplog.records
        if record.name.startswith("edge_agent") and record.levelname == "WARNING"
    ]
    assert line.startswith("sensor co2: ") and cause in line
