"""Promise 2: a clean stop changes nothing, no round number comes twice, and a restore brings the agents in step."""

import shutil
from contextlib import closing

import pytest

from hb_runtime.errors import BadInput
from protocol import codec
from tests.support.programs import DESK
from tests.support.rooms import TRIGGERED, play, readings_learnt
from tests.support.site import Site

BOTH = DESK + '[agent.hall]\ntask = "office"\nsensor.lux = { mqtt = "room/hall" }'


@pytest.mark.parametrize("settings", ['budget = "20%"', 'preset = "paper"'])
def test_clean_stops_do_not_change_the_decisions(tmp_path, settings):
    task = f'[task.office]\nclasses = ["empty", "occupied"]\n{settings}'

    def decisions(stops):
        (folder := tmp_path / str(stops)).mkdir()
        with closing(Site(folder)) as site:
            site.gateway(task), site.agent(BOTH)
            made = []
            for part in range(4):
                made += play(site, 35, seed=part)
                corrected = site.answer({"round": site.last("receipt")["round"], "class": "empty"})
                assert corrected["ok"]
                if stops:
                    site.world.close()
                    site.gateway(task), site.agent(BOTH)
            return [decision | {"time": None} for decision in made]

    unbroken = decisions(stops=False)
    assert {each["class"] for each in unbroken} - {None} == {"empty", "occupied"}
    assert decisions(stops=True) == unbroken


@pytest.mark.parametrize(
    "witness", ["the mark of a backup", "what the broker retains", "an agent"], ids=["mark", "broker", "agent"]
)
def test_a_restored_gateway_uses_no_number_twice_and_brings_its_agent_in_step(site, programs, caplog, witness):
    tasks, copy = site.folder / "state/tasks", site.folder / "copy/tasks"
    gateway, agent = site.gateway(TRIGGERED), site.agent(DESK)
    play(site, 3)
    if "backup" in witness:
        programs.run("hb-aggregator", "backup", "--to", copy.parent)
    else:
        site.world.stop(gateway)
        shutil.copytree(tasks, copy)
        gateway = site.gateway(TRIGGERED)
    last = play(site, 4, seed=1)[-1]["round"]
    site.world.stop(gateway)

    shutil.rmtree(tasks)
    shutil.copytree(copy, tasks)
    if "broker" not in witness:
        site.world.retained.clear()
    if "agent" not in witness:
        site.world.stop(agent)
    site.gateway(TRIGGERED)
    assert site.trigger()["round"] > last
    assert site.answer({"round": last, "class": "empty"})["status"] == "too-old"

    if "agent" not in witness:
        agent = site.agent(DESK)
    assert "no longer has 4 of the labels that agent desk has had" in caplog.text
    play(site, 2, seed=2)
    status = site.status()
    assert status["labels"] == status["agents"]["desk"]["labels_applied"] == 5
    site.world.stop(agent)
    assert len(readings_learnt(site.folder)) == len(set(readings_learnt(site.folder))) == 9


def test_starting_the_gateway_on_the_wrong_folder_once_costs_nothing(site):
    gateway, agent = site.gateway(TRIGGERED), site.agent(DESK)
    play(site, 3)
    site.world.stop(gateway)
    gateway = site.gateway('state_dir = "wrong"' + TRIGGERED)
    last = play(site, 1, seed=1)[0]["round"]
    site.world.stop(gateway)
    sent = []
    site.world.listen("hb/office/to/desk", sent.append)
    site.gateway(TRIGGERED)
    assert [codec.to_agent(payload).applied for payload in sent] == [3]  # a welcome, and no label again
    assert play(site, 1, seed=2)[0]["round"] > last
    site.world.stop(agent)
    assert len(readings_learnt(site.folder)) == 5


def test_a_start_notices_a_renamed_feature_a_retired_agent_and_a_respelt_class(site, caplog):
    site.gateway(TRIGGERED), site.agent(BOTH)
    play(site, 6)
    for _ in range(2):
        site.world.close()
        site.gateway(TRIGGERED + 'agents = ["desk"]'), site.agent(DESK.replace("sensor.co2", "sensor.air"))
    assert caplog.text.count("desk: new features, of which nothing is learnt yet: air; gone: co2") == 1
    assert list(site.status()["agents"]) == ["desk"]
    site.world.close()
    with pytest.raises(BadInput, match='"Empty" has labels as "empty"; write it so'):
        site.gateway(TRIGGERED.replace("empty", "Empty"))
