"""A machine's alarm stands until it is dealt with."""

import pytest

from aggregator import queries
from aggregator.queries import alarms
from protocol.messages import Labels, SensorHealth, Sensors
from protocol.votes import Condition
from tests.support.fake_agent import FakeAgent

TASK = """
    [task.office]
    classes = ["ok", "fault"]
    preset = "machine"
    budget = "none"
    deadline = "100ms"
    lockstep = true
"""


class Machine:
    """Two agents, of which `motor` says what it is told to, and `casing` that all is well."""

    def __init__(self, site):
        self.site, self.level = site, "well"
        self.start()

    def start(self):
        self.gateway = self.site.gateway(TASK)
        self.motor, self.casing = FakeAgent(self.site, "motor"), FakeAgent(self.site, "casing")
        self.motor.applies = self.casing.applies = True

    def vote(self, running=True):
        self.casing.vote((1, 0), condition=Condition("well"))
        if self.level:
            bad = self.level == "alarm"
            self.motor.vote(
                (1 - bad, bad * 1), alarm=bad * 1, condition=Condition(self.level, 7, "shake", "high", running)
            )

    def play(self, level, minutes=1, running=True):
        """Returns the alarm's state and the task's."""
        self.level = level
        for _ in range(minutes):
            self.site.run(60), self.site.trigger(), self.vote(running), self.site.run(0.2)
        return self.site.last("alarm")["state"], self.site.last("state")

    def say(self, **answer):
        before = len(self.site.all("receipt"))
        self.site.publish("hb/office/answer", answer)
        if len(self.site.all("receipt")) == before:  # it has opened a round
            self.vote(), self.site.run(0.2)
        return self.site.all("receipt")[before]

    def history(self):
        with queries.reading(self.site.config, "office") as db:
            return [(step.event, step.by) for step in reversed(alarms.history(db, 100))]


@pytest.fixture
def machine(site):
    machine = Machine(site)
    assert machine.play("well") == ("normal", "ok")
    assert machine.play("alarm") == ("unacknowledged", "fault")
    return machine


def test_it_says_what_is_off_and_is_logged_once(site, machine, caplog):
    machine.play("alarm", 5)
    assert site.last("alarm")["text"] == "shake of motor is high, 7 deviations from its baseline"
    assert [each.message for each in caplog.get_records("setup") + caplog.records if "ALARM" in each.message] == [
        f"office: ALARM: {site.last('alarm')['text']}"
    ]


@pytest.mark.parametrize(
    ("level", "running"), [("well", False), (None, True), ("unsure", True), ("no-baseline", True), ("warning", True)]
)
def test_only_running_well_clears_it(machine, level, running):
    assert machine.play(level, 30, running) == ("unacknowledged", "fault")
    assert machine.play("well", 11) == ("returned", "ok")
    assert machine.say(alarm="acknowledge")["status"] == "done"
    assert machine.play("well") == ("normal", "ok")


def test_a_reading_at_the_edge_raises_it_once(machine):
    for _ in range(5):
        machine.play("well", 8), machine.play("alarm")
    assert machine.history() == [("raised", None)]


def test_its_state_and_history_outlast_a_restart(site, machine):
    assert [machine.say(alarm="acknowledge", by="day shift")["status"] for _ in range(2)] == ["done", "repeated"]
    site.world.stop(machine.gateway), machine.start()
    assert machine.play(None, 15) == ("acknowledged", "fault")
    assert machine.play("well", 11) == ("normal", "ok")
    assert machine.history() == [("raised", None), ("acknowledge", "day shift"), ("cleared", None)]


def test_a_fault_that_outlasts_its_shelving_is_raised_again(machine, caplog):
    machine.say(**{"alarm": "shelve", "for": "30m"})
    assert [machine.play("well", 11), machine.play("alarm", 11)] == [("shelved", "ok"), ("shelved", "fault")]
    assert "ALARM" not in caplog.text
    assert machine.play("alarm", 11) == ("unacknowledged", "fault") and "ALARM" in caplog.text


@pytest.mark.parametrize(
    ("answer", "baseline"),
    [({"alarm": "repaired"}, "repaired"), ({"alarm": "normal"}, "normal"), ({"class": "ok"}, "normal")],
)
def test_a_new_baseline_clears_it_reaches_the_agents_and_can_be_undone(site, machine, answer, baseline):
    receipt = machine.say(**answer, id="a", by="fitter")
    assert (site.last("alarm")["state"], site.last("state")) == ("normal", "ok")
    assert machine.motor.latest(Labels).labels[-1].baseline == baseline
    assert ("clears the alarm" in receipt.get("warning", "")) == ("class" in answer)
    assert machine.say(**answer, id="a", by="fitter") == receipt
    machine.say(withdraw=True, of="a")
    assert (site.last("alarm")["state"], site.last("state")) == ("unacknowledged", "fault")
    assert [event for event, _ in machine.history()] == ["raised", baseline, "undone", "raised"]


def test_an_ok_about_a_moment_moves_no_baseline(site, machine):
    machine.say(**{"round": site.last("decision")["round"], "class": "ok"})
    assert (machine.motor.latest(Labels).labels[-1].baseline, site.last("state")) == ("", "fault")


def test_an_agent_that_has_not_heard_of_a_repair_raises_nothing(machine):
    machine.motor.applies = False
    machine.say(alarm="repaired")
    assert machine.play("alarm")[0] == "normal"
    machine.motor.applies = True
    assert machine.play("alarm")[0] == "unacknowledged"


@pytest.mark.parametrize(
    "bad", [{"alarm": "snooze"}, {"alarm": "repaired", "round": 1}, {"alarm": "shelve", "for": "9w"}]
)
def test_a_step_that_makes_no_sense_is_refused(site, machine, bad):
    assert (machine.say(**bad)["status"], site.last("alarm")["state"]) == ("malformed", "unacknowledged")


def test_a_task_that_is_no_machine_has_no_alarm(site):
    site.gateway(TASK.replace("machine", "room"))
    assert (site.answer({"alarm": "acknowledge"})["status"], site.last("alarm")) == ("no-alarm", None)


def test_a_warning_and_a_dead_sensor_are_each_told_once(site, caplog):
    machine = Machine(site)
    for level, health in [("warning", "silent"), ("well", "ok")] * 3:
        machine.motor.say(Sensors(1, {"shake": SensorHealth(health, 1)}))
        assert machine.play(level) == ("normal", "ok")
    assert caplog.messages == [
        "office: sensor shake of motor is silent",
        "office: Warning: shake of motor is high, 7 deviations from its baseline",
    ]
