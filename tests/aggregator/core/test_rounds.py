import pytest

from tests.support.programs import DESK

TASK = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "all"\n'
STATIONS = """
    [agent.camera]
    task = "office"
    key = "part_id"
    sensor.width = { mqtt = "line/camera", field = "width" }
    [agent.scale]
    task = "office"
    sensor.mass = { mqtt = "line/scale", field = "mass", key = "part_id" }
"""


def test_timed_rounds_keep_their_pace(site):
    site.gateway(TASK + 'every = "10s"')
    site.agent(DESK)
    site.publish("room/desk", {"co2": 500})
    site.world.run(604)
    assert [each["round"] for each in site.all("decision")] == list(range(1, 62))
    assert site.last("decision")["time"].endswith("Z")


def test_an_agent_abstains_once_its_reading_is_stale(site):
    site.gateway(TASK)
    site.agent(DESK.replace(" }", ', max_age = "1m" }'))
    site.publish("room/desk", {"co2": 512.5})
    assert "desk" in site.trigger()["votes"]
    site.world.run(61)
    decision = site.trigger()
    assert (decision["class"], decision["votes"]) == (None, {})
    assert "desk: co2" in decision["reason"]
    assert site.status()["agents"]["desk"]["reason"].startswith("co2")


def test_a_keyed_measurement_may_come_before_or_after_its_trigger(site):
    site.gateway(TASK)
    site.agent(STATIONS)
    site.publish("line/camera", {"part_id": 17, "width": 3.1})
    site.publish("line/camera", {"part_id": 18, "width": 3.3})
    site.publish("hb/office/trigger", {"key": "17"})
    site.world.run(0.5)
    assert site.all("decision") == []
    site.publish("line/scale", {"part_id": "17", "mass": 40})
    assert (site.last("decision")["key"], list(site.last("decision")["votes"])) == ("17", ["camera", "scale"])

    site.publish("hb/office/trigger", {"key": 18})
    site.world.run(1.01)
    decision = site.last("decision")
    assert (decision["key"], list(decision["votes"]), list(decision["abstained"])) == ("18", ["camera"], ["scale"])


def test_a_station_triggers_and_a_repeated_key_means_its_latest_round(site):
    site.gateway(TASK + 'trigger_from = { mqtt = "line/scale", key = "part_id" }')
    site.agent(STATIONS)
    for part in ("a", "b", "a"):
        site.publish("line/camera", {"part_id": part, "width": 3})
        site.publish("line/scale", {"part_id": part, "mass": 40})
    assert [(each["key"], len(each["votes"])) for each in site.all("decision")] == [("a", 2), ("b", 2), ("a", 2)]
    assert site.answer({"key": "a", "class": "empty"})["round"] == 3
    site.publish("line/scale", {"mass": 40})
    assert site.status()["dropped"] == {"no-key": 1}


def test_retained_triggers_and_answers_are_dropped(site):
    site.publish("hb/office/trigger", {"key": "old"}, retain=True)
    site.publish("hb/office/answer", "empty", retain=True)
    site.gateway(TASK)
    assert (site.all("decision"), site.all("receipt"), site.status()["dropped"]) == ([], [], {"retained": 2})


@pytest.mark.parametrize("fuser", ["hedge", "weighted-majority"])
def test_the_published_fusers_learn_live(site, fuser):
    site.gateway(TASK + f'learner = "uniform"\nfuser = "{fuser}"\nuniform.m = 2')
    site.agent(DESK.replace(" }", ", range = [400, 1000] }"))
    right = []
    for co2, truth in [(450, "empty"), (950, "occupied")] * 10:
        site.publish("room/desk", {"co2": co2})
        right.append(site.trigger()["class"] == truth)
        site.answer(truth)
    assert all(right[4:])


def test_a_uniform_agent_is_not_blamed_for_its_guesses_before_the_first_label(site):
    site.gateway(TASK + 'learner = "uniform"')
    site.agent(DESK.replace(" }", ", range = [400, 1000] }"))
    rounds = [(450, "empty"), (950, "occupied")] * 10
    for co2, _ in rounds:
        site.publish("room/desk", {"co2": co2})
        site.trigger()
    for number, (_, truth) in enumerate(rounds, 1):
        site.answer({"round": number, "class": truth})
    for co2, truth in rounds[:4]:
        site.publish("room/desk", {"co2": co2})
        assert site.trigger()["class"] == truth


def test_the_weights_add_up_when_an_agent_has_gone(site):
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]\nclusters = "off"\n')
    agents = [site.agent(DESK.replace(".desk", f".{name}")) for name in "abc"]
    site.publish("room/desk", {"co2": 500})
    site.run(5), site.trigger()
    site.world.stop(agents[0])
    site.run(5), site.trigger()
    assert [agent["weight"] for agent in site.status()["agents"].values()] == pytest.approx([0, 0.5, 0.5])
