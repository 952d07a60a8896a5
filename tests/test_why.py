"""Explanations, with a planted cause among sensors of noise."""

import random
from concurrent.futures import Future

import pytest

from aggregator import queries
from aggregator.client import explaining
from aggregator.queries.stored import round_numbered
from edge_agent import config as agent_config
from edge_agent.run import assemble
from protocol import codec
from protocol.messages import Explanation
from tests.support.fake_agent import FakeAgent

PRESS = '[task.press]\nclasses = ["fine", "worn"]\nbudget = "none"\n'
OFFICE = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"\nclusters = "off"\n'
NEAREST = """
class Nearest:
    def __init__(self, spec, features, rules, name):
        self.examples, self.rounds = [], 0

    def predict(self, x, clock):
        self.rounds += 1
        near = sorted(self.examples, key=lambda each: sum((x[name] - each[0][name]) ** 2 for name in x))[:5]
        return [1e-3 + sum(y == label for _, label in near) for y in (0, 1)], None

    def learn(self, x, memo, y):
        self.examples.append([x, y])

    def seen(self):
        return self.rounds

    def learnt(self):
        return self.examples

    def load(self, seen, learnt):
        self.rounds, self.examples = seen or 0, learnt or []
"""


def agent(name, *sensors, keys=""):
    lines = (f'sensor."{sensor}" = {{ mqtt = "{sensor}"{keys} }}' for sensor in sensors)
    return "\n".join([f'[agent.{name}]\ntask = "press"', *lines, ""])


def asker(site):
    def ask(config, task, requests):
        topics, replies = config.topics(task), {}
        for name, request in requests.items():
            heard = []
            site.world.listen(topics.from_agent(name), heard.append)
            site.publish(topics.to_agent(name), codec.encode(request))
            site.run(0.1)
            for each in map(codec.from_agent, heard):
                if isinstance(each, Explanation):
                    replies[name] = each
        return replies

    return ask


def why(site, decision, task="press"):
    site.run(0.1)
    with queries.reading(site.config, task) as db:
        return explaining.why(site.config, task, round_numbered(db, decision["round"]), asker(site))


def named(found):
    return {name: list(part.named) for name, part in found.agents.items()}


def mattered(site):
    site.run(0.1)
    parts = explaining.what_matters(site.config, "press", asker(site)).values()
    return {sensor: part.share * share for part in parts for sensor, share in part.sensors.items()}


class Press:
    """Wear raises the sensor `cause` by six deviations. All the others are noise."""

    def __init__(self, site, sensors, seed=0):
        self._site, self._sensors, self._draw = site, sensors, random.Random(seed)

    def part(self, worn, cause="shake"):
        for name in self._sensors:
            self._site.publish(name, self._draw.gauss(20 + 6 * (worn and name == cause), 1))
        self._site.run(5)
        return self._site.trigger()

    def teach(self, rounds, every=2):
        for at in range(rounds):
            decision = self.part(worn := self._draw.random() < 0.4)
            if at % every == 0:
                self._site.answer({"round": decision["round"], "class": "worn" if worn else "fine"})


@pytest.mark.parametrize(
    "learner", ["", 'learner = "uniform"\nuniform.m = 2', 'learner = "mine:Nearest"'], ids=["default", "uniform", "own"]
)
def test_the_cause_is_named_and_noise_is_not(site, learner):
    (site.folder / "mine.py").write_text(NEAREST)
    site.gateway(PRESS + learner)
    site.agent(agent("bearing", "heat", "shake", "hum") + agent("hall", "lux", "damp"))
    press = Press(site, ["heat", "shake", "hum", "lux", "damp"])
    press.teach(160)
    for worn in (True, False, True):
        found = why(site, press.part(worn))
        assert found.class_ == ("worn" if worn else "fine")
        assert named(found) == {"bearing": ["shake"]}
    shares = mattered(site)
    assert shares.pop("shake") > 0.75 and len(shares) == 4 and max(shares.values()) < 0.1


def test_with_an_agent_for_each_sensor_the_shares_are_of_the_whole_decision(site):
    sensors = ["shake", "rattle", "hum", "lux"]
    site.gateway(PRESS)
    site.agent("".join(agent(name, "shake" if name == "rattle" else name) for name in sensors))
    press = Press(site, sensors)
    press.teach(80)
    for worn in (True, False):
        parts = why(site, press.part(worn)).agents
        shares = {name: sum(part.named.values()) for name, part in parts.items() if part.share > 0}
        assert shares == pytest.approx({"shake": 0.42, "rattle": 0.42}, abs=0.08)


@pytest.mark.parametrize(("preset", "calm", "rounds"), [("appliance", 1, 25), ("machine", 100, 600)])
def test_under_a_preset_the_cause_is_named_and_noise_is_not(site, preset, calm, rounds):
    site.gateway(PRESS + f'preset = "{preset}"\nevery = "5m"')
    site.agent(agent("bearing", "hum", "power"))
    draw, found = random.Random(0), []
    for level, count in ((calm, rounds), (400, 25)):
        for _ in range(count):
            site.publish("hum", draw.gauss(20, 1)), site.publish("power", draw.gauss(level, level / 50))
            site.run(300)
        found.append(site.last("decision"))
    assert found[1]["class"] == "worn"
    assert named(why(site, found[0])) == {"bearing": ["power"] if preset == "appliance" else []}
    assert named(why(site, found[1])) == {"bearing": ["power"]}


def test_the_features_of_a_window_are_credited_to_their_sensor(site):
    site.gateway(PRESS)
    site.agent(agent("bearing", "a.heat", "shake", keys=', window = "4s"'))
    press = Press(site, ["a.heat", "shake"])
    press.teach(80)
    [part] = why(site, press.part(True)).agents.values()
    assert (list(part.sensors), list(part.named)) == (["shake", "a.heat"], ["shake"])


def test_the_door_that_opened_last_is_named_though_every_sensor_is_off(site):
    site.gateway(PRESS.replace('"fine", "worn"', '"home", "away"') + 'every = "1m"')
    site.agent(agent("flat", "front", "kitchen", "lux"))
    draw = random.Random(0)
    site.publish("front", "OFF"), site.publish("kitchen", "OFF")
    for stretch in range(12):
        door, truth = [("kitchen", "home"), ("front", "away")][stretch % 2]
        site.publish(door, "ON"), site.publish(door, "OFF")
        for minute in range(draw.randint(12, 24)):
            site.publish("lux", draw.gauss(100, 5))
            site.run(60)
            if minute % 4 == 1 and stretch < 11:
                site.answer(truth)
    found = why(site, site.last("decision"))
    assert found.class_ == "away" and "front" in named(found)["flat"] and "lux" not in named(found)["flat"]


@pytest.mark.parametrize("rounds_taught", [0, 40])
def test_a_fault_that_nobody_taught_is_traced_to_the_unusual_sensor(site, rounds_taught):
    site.gateway(PRESS + 'normal = "fine"')
    site.agent(agent("bearing", "heat", "shake", "hum") + agent("hall", "lux", "damp"))
    press = Press(site, ["heat", "shake", "hum", "lux", "damp"])
    for _ in range(150):
        press.part(False)
    press.teach(rounds_taught)
    site.publish("lux", 20), site.publish("damp", 32)
    found = why(site, site.trigger())
    assert (found.class_, named(found)) == ("worn", {"hall": ["damp"]})
    assert "far from normal" in found.agents["hall"].note


def test_a_machines_alarm_is_traced_to_the_sensor_that_is_off_its_baseline(site):
    site.gateway(PRESS + 'preset = "machine"\nevery = "30m"')
    site.agent(agent("bearing", "heat", "shake"))
    draw = random.Random(0)
    for at in range(58):
        site.publish("heat", draw.gauss(40, 1)), site.publish("shake", draw.gauss(2 if at < 50 else 5, 0.1))
        site.run(1800)
    found = why(site, site.last("decision"))
    assert (found.class_, named(found)) == ("worn", {"bearing": ["shake"]})


def test_asking_why_changes_no_decision(tmp_path, site):
    def decisions(site, asking):
        site.gateway(PRESS + 'learner = "uniform"\nuniform.guess = "random"')
        site.agent(agent("bearing", "heat", "shake"))
        press, made = Press(site, ["heat", "shake"]), []
        for _ in range(6):
            press.teach(4)
            made.append(press.part(True))
            assert not asking or why(site, made[-1]).agents
        site.close()
        return [each["probabilities"] for each in made]

    assert decisions(site, True) == decisions(type(site)(tmp_path / "other"), False)


def test_it_says_when_it_cannot_tell(site):
    site.gateway(PRESS + 'teaching.keep_timed = "1h"')
    running = site.agent(agent("bearing", "heat", "shake"))
    press = Press(site, ["heat", "shake"])
    site.answer({"round": press.part(False)["round"], "class": "fine"})
    first = press.part(False)
    assert "says the same of every round" in why(site, first).agents["bearing"].note
    assert mattered(site) == {}
    press.teach(30)
    unlabelled = press.part(True)
    site.run(7200)
    press.part(False)
    site.run(360)  # readings are released as the batch is written
    old = why(site, unlabelled).agents["bearing"]
    assert "no longer has" in old.note and list(old.named) == ["shake"]
    site.world.stop(running)
    assert "offline" in why(site, first).agents["bearing"].note


def test_a_rule_that_always_holds_is_the_reason_and_its_sensor_is_named(site):
    site.gateway(PRESS)
    rule = 'rule.hot = { when = "heat > 40", then = "worn", always = true }\n'
    site.agent(agent("bearing", "shake") + agent("oven", "heat", "hum") + rule)
    Press(site, ["heat", "shake", "hum"]).teach(40)
    site.publish("shake", 20), site.publish("heat", 50)
    found = why(site, site.trigger())
    assert named(found) == {"oven": ["heat"]} and "the rule hot of oven always holds" in found.remarks[-1]


def test_a_python_rule_is_named_and_not_called_again(site):
    calls = []

    def submit(call):
        calls.append(future := Future())
        future.set_result(call())
        return future

    (site.folder / "rules.py").write_text('def worn(x):\n    return "worn" if x["shake"] > 23 else "fine"')
    (site.folder / "agent.toml").write_text(
        agent("bearing", "shake", "hum") + 'rule.old = { python = "rules.py:worn" }'
    )
    site.gateway(PRESS)
    site.world.start(lambda env: assemble(agent_config.load(site.folder / "agent.toml"), env, lambda _: submit))
    press = Press(site, ["shake", "hum"])
    decisions = [press.part(worn) for worn in [False, True] * 5]
    assert named(why(site, decisions[-1])) == {"bearing": ["rule old"]} and len(calls) == len(decisions)


def test_after_a_correction_it_says_that_it_would_now_vote_otherwise(site):
    site.gateway(PRESS)
    site.agent(agent("bearing", "shake", "heat"))
    press = Press(site, ["shake", "heat"])
    site.answer({"round": press.part(False)["round"], "class": "fine"})
    wrong = press.part(True)
    site.answer({"round": wrong["round"], "class": "worn"})
    press.teach(30)
    part = why(site, wrong).agents["bearing"]
    assert (wrong["class"], part.class_, list(part.named)) == ("fine", "worn", ["shake"])
    assert part.note == 'it has learnt since, and would now vote for "worn"'


@pytest.fixture
def decide(site):
    """A round with one vote, in an office that was empty for long and has then been occupied for long."""
    site.gateway(OFFICE + 'deadline = "1s"')
    old = FakeAgent(site, "desk")

    def decide(occupied):
        site.publish("hb/office/trigger")
        old.vote((1 - occupied, occupied))
        return site.last("decision")

    for occupied, truth in [(0.02, "empty"), (0.98, "occupied")]:
        site.answer({"round": decide(occupied)["round"], "class": truth})
        assert {decide(occupied)["reason"] for _ in range(300)} == {None}
    return decide


def test_the_rounds_before_are_the_reason_when_they_outweigh_a_flicker(decide):
    *_, flicker = [decide(occupied) for occupied in [0.98, 0.98, 0.98, 0.02] * 4]
    assert (flicker["class"], flicker["reason"]) == ("occupied", "the rounds before outweigh the votes")


def test_the_last_label_is_the_reason_when_it_outweighs_the_votes(site, decide):
    fading = [decide(at / 100) for at in range(49, 19, -1)]
    assert (fading[-1]["class"], fading[-1]["reason"]) == ("empty", None)
    site.answer({"round": fading[-1]["round"], "class": "occupied"})
    rising = [decide(at / 100) for at in range(20, 50, 2)]
    decision = next(each for each in rising if each["class"] == "occupied")
    assert decision["reason"] == "the last label outweighs the votes"
    found = why(site, decision, "office")
    assert found.remarks[0] == 'The votes favoured "empty".'
    assert found.agents["desk"].share == -1 and "did not reply" in found.agents["desk"].note


def test_a_limit_on_misses_is_the_reason_for_an_early_call(site):
    site.gateway(PRESS + "max_miss_rate = { worn = 0.01 }")
    site.agent(agent("bearing", "shake", "heat"))
    press = Press(site, ["shake", "heat"])
    press.teach(40)
    for shake in range(200, 260):  # from a fine press to a worn one
        site.publish("shake", shake / 10)
        site.run(5)
        site.trigger()
    early = [each for each in site.all("decision") if each["class"] == "worn" and 0 < each["confidence"] < 0.5]
    assert early and all(each["reason"].startswith("called early") for each in early)


def test_a_hold_is_the_reason_why_the_state_lags(site):
    site.gateway(OFFICE + 'deadline = "1s"\noutput.hold = "1m"')
    desk = FakeAgent(site, "desk")
    for probs in [(0.99, 0.01), (0.01, 0.99)]:
        site.publish("hb/office/trigger")
        desk.vote(probs)
    remarks = why(site, site.last("decision"), "office").remarks
    assert remarks == ['The state was "empty", as a change must first last for the hold.']
