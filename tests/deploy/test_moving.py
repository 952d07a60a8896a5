"""One config on two gateways, as docs/performance.md tells it."""

from tests.support.programs import OFFICE
from tests.support.waiting import wait_until


def test_a_stopped_task_moves_to_another_gateway_with_its_labels_and_questions(broker, client, programs):
    config = (f'broker = "{broker.url}"\nweb = false', OFFICE, OFFICE.replace("office", "loft"))
    old, new = programs.write("old/gateway.toml", *config), programs.write("new/gateway.toml", *config)
    gateway = programs.start("hb-aggregator", "run", old)
    programs.agent(broker)
    programs.wait_until_online("desk", config=old)

    def round_with(co2):
        client.publish("room/desk", {"co2": co2})
        return client.trigger()

    for co2, truth in [(420, "empty"), (950, "occupied")] * 4:
        assert client.answer({"round": round_with(co2)["round"], "class": truth})["ok"]
    unanswered = round_with(940)["round"]
    client.wait_for("hb/office/question", lambda each: each["round"] == unanswered)

    assert gateway.stop() == 0
    programs.run("hb-aggregator", "backup", old, "--task", "office", "--to", "new/state")
    programs.start("hb-aggregator", "run", old, "--task", "loft")
    programs.start("hb-aggregator", "run", new, "--task", "office")
    programs.wait_until_online("desk", config=new)
    programs.wait_until_online(task="loft", config=old)

    assert programs.peek(config=new)["labels"] == 8
    assert client.answer({"round": unanswered, "class": "occupied"})["status"] == "learnt"
    wait_until(lambda: programs.peek(config=new)["agents"]["desk"]["labels_applied"] == 9)
    assert programs.peek(config=new)["agents"]["desk"]["labels_unlearnt"] == 0
    decisions = [round_with(co2) for co2 in (425, 945)]
    assert [each["class"] for each in decisions] == ["empty", "occupied"]
    assert decisions[0]["round"] > unanswered
    assert client.trigger("loft")["reason"] == "no agent is online"
    assert not programs.peek(config=old)["running"]
