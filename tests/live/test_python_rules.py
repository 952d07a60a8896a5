"""A user's Python rule in a real agent, where it has a thread of its own."""

from tests.support.waiting import wait_until

TASK = '[task.{}]\nclasses = ["empty", "occupied"]\nbudget = "none"\ndeadline = "{}"\n'
AGENT = '[agent.desk-{0}]\ntask = "{0}"\nsensor.co2 = {{ mqtt = "co2" }}\n'
RULE = """
import pathlib, time

def model(reading):
    with open("calls", "a") as calls:
        calls.write(".")
    while pathlib.Path("hang").exists():
        time.sleep(0.01)
    return "occupied"
"""


def test_a_hanging_rule_holds_up_nothing_and_is_asked_once_about_a_reading(broker, client, programs, tmp_path):
    def decide(task="office"):
        client.publish("co2", "500")
        return client.trigger(task)

    def applied():
        return programs.peek()["agents"]["desk-office"]["labels_applied"]

    hang, calls = tmp_path / "hang", tmp_path / "calls"
    programs.write("mine.py", RULE)
    programs.gateway(broker, TASK.format("office", "2s") + TASK.format("loft", "30s"))
    rule = 'rule.model = { python = "mine:model" }\n'
    agent = programs.agent(broker, AGENT.format("office") + rule + AGENT.format("loft"))
    programs.wait_until_online("desk-office"), programs.wait_until_online("desk-loft", task="loft")
    round = wait_until(lambda: (decision := decide())["class"] == "occupied" and decision["round"])

    hang.touch()
    wait_until(lambda: decide()["votes"])
    agent.wait_for_log("rule model took too long")
    asked = calls.read_text()
    assert decide("loft")["votes"] and decide()["votes"]
    hang.unlink()
    for truth in ("empty", "occupied"):
        client.answer({"round": round, "class": truth})
    wait_until(lambda: applied() == 2)
    assert calls.read_text() == asked
    wait_until(lambda: decide() and calls.read_text() != asked)

    hang.touch()
    decide()
    assert agent.stop() == 0
