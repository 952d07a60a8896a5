"""The learner of `preset = "machine"`, on made-up machines. Rounds are five minutes apart unless a test says not."""

import math
from random import Random

import pytest

from edge_agent.learning import Feature
from edge_agent.learning.machine import Monitor
from hb_runtime.store.plain import pack, unpack
from protocol.messages import Open
from protocol.spec import TaskSpec

HOUR, DAY = 3600, 86_400


class Machine:
    """`model` gives the true values at a time. Each is measured with 2 % of noise."""

    def __init__(self, model, names, classes=("ok", "fault"), step=300):
        self.model, self.names, self.step, self.round, self._draw = model, names, step, 0, Random(0)
        self._spec = TaskSpec(classes, "baseline", normal="ok")
        self.monitor = Monitor(self._spec, [Feature(name) for name in names])

    def run(self, seconds, **times):
        """Each round's level. `times` multiplies a sensor's value, or with None takes it away."""
        levels = []
        for _ in range(int(seconds / self.step)):
            self.round += 1
            now = self.round * self.step
            true = {name: value for name, value in self.model(now).items() if times.get(name, 1) is not None}
            self.x = {name: value * times.get(name, 1) * self._draw.gauss(1, 0.02) for name, value in true.items()}
            self.monitor.attend(Open(1, self.round, None, now, now, 0, 0))
            self.vote, memo = self.monitor.predict(self.x)
            self.memo = unpack(pack(memo))
            levels.append(self.vote.condition.level)
        return levels

    def say(self, word):
        if word in self._spec.classes:
            self.monitor.learn(self.x, self.memo, self._spec.classes.index(word))
        else:
            self.monitor.rebase(self.x, self.memo, word, self.round)

    def restart(self, learnt=None):
        seen, learnt = unpack(pack([self.monitor.seen(), learnt or self.monitor.learnt()]))
        self.monitor = Monitor(self._spec, [Feature(name) for name in self.names])
        self.monitor.load(seen, learnt)


def at_speed(speed):
    return {"amps": 0.05 + 12 * speed**2, "flow": 40 * speed, "shake": 0.02 + 2 * speed}


def shifts(now):
    """Three speeds, and a night's rest."""
    return at_speed([0.6, 1.0, 0.8][int(now / HOUR) % 3] if 6 <= now % DAY / HOUR < 22 else 0.0)


@pytest.fixture
def pump():
    pump = Machine(shifts, list(shifts(0)), ("ok", "bearing", "blockage"))
    levels = pump.run(2 * DAY + 8 * HOUR)
    assert set(levels[:280]) == {"commissioning"} and set(levels[290:]) == {"well"}
    assert pump.vote.condition.commissioned == 1
    return pump


def test_slow_wear_gives_a_warning_and_then_an_alarm_whatever_is_answered(pump):
    levels = []
    for hour in range(96):
        levels += pump.run(HOUR, shake=1 + 0.002 * hour)
        pump.say("ok")
    assert list(dict.fromkeys(levels)) == ["well", "warning", "alarm"]
    assert set(levels[levels.index("alarm") :]) == {"alarm"}
    assert (pump.vote.condition.sensor, pump.vote.condition.direction, pump.vote.alarm) == ("shake", "high", 1)


def test_a_fault_at_one_speed_stands_through_other_speeds_rest_a_dead_sensor_and_a_restart(pump):
    pump.model = lambda now: at_speed(0.6) | {"shake": at_speed(1.0)["shake"]}
    assert pump.run(HOUR)[-1] == "alarm"
    for speed, times in (1.0, {}), (0.0, {}), (0.6, {"shake": None}):
        pump.model = lambda now, speed=speed: at_speed(speed)
        assert set(pump.run(2 * HOUR, **times)) == {"alarm"}
        assert pump.vote.condition.running == bool(speed)
        pump.restart()
    assert pump.run(HOUR)[-1] == "well"


def test_a_missing_sensor_raises_nothing_and_hides_no_other(pump):
    assert set(pump.run(6 * HOUR, flow=None)) == {"unsure"}
    assert pump.run(3 * HOUR, flow=None, shake=1.5)[-1] == "alarm"


def test_a_new_speed_is_reported_as_that_and_one_answer_adds_it(pump):
    pump.model = lambda now: at_speed(1.25)
    assert "alarm" not in pump.run(2 * HOUR)
    assert (pump.vote.condition.level, pump.vote.exploring, pump.vote.choice) == ("new-mode", True, 0)
    pump.say("ok")
    assert set(pump.run(6 * HOUR)) == {"well"}
    assert pump.run(HOUR, shake=1.4)[-1] == "alarm"


def test_what_is_normal_for_it_joins_the_baseline_until_that_is_taken_back(pump):
    assert pump.run(3 * HOUR, shake=1.3)[-1] == "alarm"
    before = pump.monitor.learnt()
    pump.say("normal")
    assert "alarm" not in pump.run(3 * HOUR, shake=1.3) + pump.run(3 * HOUR)
    pump.restart(before)
    assert pump.run(3 * HOUR, shake=1.3)[-1] == "alarm"


def test_a_repair_begins_a_new_baseline_and_one_that_did_not_help_is_raised_again(pump):
    before = pump.monitor.learnt()
    pump.run(3 * HOUR, shake=1.5), pump.say("repaired")
    assert pump.run(HOUR, shake=1.5)[-1] == "alarm"
    pump.say("repaired")
    assert "alarm" not in pump.run(2 * DAY + HOUR, shake=1.03)
    assert pump.run(3 * HOUR, shake=0.96)[-1] == "alarm"
    pump.restart(before)
    assert "alarm" not in pump.run(3 * HOUR, shake=0.97)


def test_an_alarm_is_called_as_the_taught_fault_that_is_most_like_it(pump):
    faults = {"bearing": {"shake": 1.6}, "blockage": {"flow": 0.6}}
    for name, times in faults.items():
        pump.run(3 * HOUR, **times), pump.say(name)
    pump.run(18 * HOUR)
    for y, times in enumerate(faults.values(), 1):
        pump.run(3 * HOUR, **times)
        assert pump.vote.choice == y


def test_a_fault_that_moves_every_sensor_together_is_raised():
    def bearings(now):
        return dict.fromkeys("abc", 1 + 0.05 * math.sin(now / 5000))

    rig = Machine(bearings, "abc")
    assert "alarm" not in rig.run(3 * DAY)
    assert rig.run(HOUR, a=1.6, b=1.6, c=1.6)[-1] == "alarm"


@pytest.mark.parametrize("rests", [True, False], ids=["it cools at night", "the air has a sensor"])
def test_the_season_is_not_wear_but_a_hot_bearing_is(rests):
    def model(now):
        air = 10 + 4 * math.sin(2 * math.pi * now / DAY) + 25 * min(1, now / (14 * DAY))
        if rests:
            return {"amps": (amps := shifts(now)["amps"]), "bearing": air + 2 * amps}
        return {"air": air, "bearing": air + 30}

    machine = Machine(model, list(model(0)), step=600)
    assert "alarm" not in machine.run(15 * DAY + 8 * HOUR)
    assert machine.run(3 * HOUR, bearing=1.6)[-1] == "alarm"


@pytest.mark.parametrize(("on", "off", "what"), [(40, 20, "run time"), (10, 80, "rest time"), (3, 5, "starts")])
def test_how_long_it_runs_and_rests_and_how_often_it_starts_are_readings(on, off, what):
    def cycling(on, off):
        return lambda now: {"watts": 750 if now / 60 % (on + off) < on else 2}

    sump = Machine(cycling(10, 20), ["watts"], step=120)
    assert "alarm" not in sump.run(2 * DAY + HOUR)
    sump.model = cycling(on, off)
    assert (sump.run(4 * HOUR)[-1], sump.vote.condition.sensor) == ("alarm", what)
    sump.model = cycling(10, 20)
    assert sump.run(3 * HOUR)[-1] == "well"


def test_a_weekend_is_no_fault_even_if_commissioning_began_with_it():
    pump = Machine(lambda now: shifts(now) if now / DAY % 7 > 2.2 else at_speed(0), list(shifts(0)), step=600)
    assert "alarm" not in pump.run(10 * DAY + 8 * HOUR)
    assert pump.run(3 * HOUR, shake=1.5)[-1] == "alarm"


def test_a_sensor_that_is_added_asks_for_a_new_baseline(pump):
    pump.names, pump.model = [*pump.names, "oil"], lambda now: shifts(now) | {"oil": 3.0}
    pump.restart()
    assert set(pump.run(HOUR)) == {"new-mode"}
    pump.say("ok")
    assert set(pump.run(2 * DAY + HOUR)) == {"well"}
    assert pump.run(HOUR, oil=0.5)[-1] == "alarm"


@pytest.mark.filterwarnings("error")
def test_constant_and_wild_sensors_do_no_harm():
    machine = Machine(lambda now: {"zero": 0.0, "shake": 2.0}, ["zero", "shake"])
    assert "alarm" not in machine.run(2 * DAY + HOUR)
    for wild in 1e99, -1e308:
        machine.run(machine.step, shake=wild)
        assert set(machine.run(HOUR)) == {"well"}


TASK = '[task.office]\nclasses = ["ok", "fault"]\npreset = "machine"\nevery = "20m"\n'
AGENT = '[agent.fan]\ntask = "office"\nsensor.shake = { mqtt = "shake" }\n'


def test_a_persons_word_reaches_the_agent_and_a_blank_spare_waits_for_it(site):
    def run(hours, level):
        for _ in range(3 * hours):
            site.publish("shake", draw.gauss(level, 0.05)), site.run(1200)
        return site.last("state"), site.last("alarm")["conditions"]["fan"]["level"]

    draw, _, agent = Random(0), site.gateway(TASK), site.agent(AGENT)
    assert [run(26, 2), run(2, 4)] == [("ok", "well"), ("fault", "alarm")]
    assert site.answer({"class": "ok", "id": "looked"})["ok"]
    assert run(2, 4) == ("ok", "well")
    assert site.answer({"withdraw": True, "of": "looked"})["ok"]
    assert run(2, 4) == ("fault", "alarm")
    site.world.stop(agent), site.agent('state_dir = "spare"\n' + AGENT)
    assert run(3, 4) == ("fault", "no-baseline")
    assert site.answer({"alarm": "repaired"})["ok"]
    assert run(2, 2) == ("ok", "commissioning")
