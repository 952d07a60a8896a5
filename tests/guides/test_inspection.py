"""The inspection guide's config, on three simulated stations and a lab that reports the next day."""

import re
from itertools import count
from random import Random

from tests.support.guides import GUIDES, config_in, follow, recalls

BAD_SHARE = 0.01
FAULTS = ("bore", "mass", "marks")  # each shows at only one station
SHIFT = 5  # deviations, by which a fault moves its measurement
CHOSEN = {"ok": 0.05, "bad": 0.7}  # the lab picks parts that it suspects, so its results are no fair sample


class Line:
    def __init__(self, site, seed):
        self._site, self._random, self._numbers = site, Random(seed), count()
        follow(site, "inspection.md")

    def part(self, fault=None, shift=SHIFT, silent=None):
        """The decision on one part."""
        random, key = self._random, f"P-{next(self._numbers):06}"
        bore, mass, marks, length = (random.gauss(shift * (fault == each), 1) for each in (*FAULTS, "length"))
        messages = [
            ("line/gauge", {"bore_mm": round(12 + bore / 100, 3), "length_mm": round(80 + length / 20, 3)}),
            ("line/scale", {"mass_g": round(250 - mass / 2, 1)}),
            ("line/camera", {"surface": {"marks": max(0, round(6 + 2 * marks))}}),
        ]
        for topic, fields in random.sample(messages, 3):  # the trigger may come before another station's message
            if topic != silent:
                self._site.publish(topic, {"part_id": key} | fields)
        self._site.run(0.5)
        decision = self._site.last("decision")
        assert decision["key"] == key and (silent or not decision["abstained"])
        return decision

    def produce(self, parts):
        """Each part's class and decision."""
        faults = (self._random.choice(FAULTS) if self._random.random() < BAD_SHARE else None for _ in range(parts))
        return [("bad" if fault else "ok", self.part(fault)) for fault in faults]

    def hear_from_the_lab(self, parts):
        self._site.run(24 * 3600)
        tested = [(truth, decision) for truth, decision in parts if self._random.random() < CHOSEN[truth]]
        for truth, decision in tested:
            assert self._site.answer({"key": decision["key"], "class": truth})["status"] == "learnt"

    def caught(self, parts, fault):
        """The share that is rejected, of a run of parts that all have this fault."""
        return sum(self.part(fault)["class"] == "bad" for _ in range(parts)) / parts


def recalls_of(parts):
    return recalls([(truth, decision["class"]) for truth, decision in parts])


def simulate(site, seed):
    """The parts of the first day and of the second, and the share caught of a fault that lasts and was never taught."""
    line = Line(site, seed)
    first = line.produce(4000)
    line.hear_from_the_lab(first)
    second = line.produce(4000)
    reasons = [line.part("length", 6), line.part("bore", 8), line.part(silent="line/gauge")]
    assert [each["class"] for each in reasons] == ["bad", "bad", None]
    guide = (GUIDES / "inspection.md").read_text("utf-8")
    assert all(re.split(r", \d", each["reason"])[0] in guide for each in reasons), reasons
    assert line.part(silent="line/scale")["class"] is None
    return first[50:], second, line.caught(500, "length")


def test_bad_parts_are_caught_before_and_after_the_labs_results(site):
    first, second, lasting = simulate(site, seed=0)
    before, after = recalls_of(first), recalls_of(second)
    assert before["bad"] >= 0.7 and after["bad"] >= 0.8, (before, after)
    assert min(before["ok"], after["ok"]) >= 0.995, (before, after)
    assert lasting >= 0.95


def test_the_guides_command_loads_the_labs_file(programs, broker, client):
    for name in ("gateway.toml", "agent.toml"):
        config = config_in("inspection.md", name).replace('"mqtt://localhost"', f'"{broker.url}"')
        config = config.replace('"400ms"', '"30s"')  # a busy machine must not cost the agent its vote
        programs.write(name, "web = false" if name == "gateway.toml" else "", config)
    programs.start("hb-aggregator", "run")
    programs.start("edge-agent", "run")
    programs.wait_until_online("gauge", "scale", "camera", task="part")
    for part in ("P-1", "P-2"):
        client.publish("line/gauge", {"part_id": part, "bore_mm": 12.0, "length_mm": 80.0})
        client.publish("line/scale", {"part_id": part, "mass_g": 250.3})
        client.publish("line/camera", {"part_id": part, "surface": {"marks": 5}})
    client.wait_for("hb/part/decision", lambda decision: decision["key"] == "P-2")
    saved = "Prüflabor;\r\n\r\nPart ID;Result\r\nP-1;ok\r\nP-2; NOK\r\nP-3;OK\r\n"
    (programs.folder / "lab.csv").write_bytes(saved.encode("cp1252"))
    [command] = re.findall(r"^\$ (hb-aggregator label .*)", (GUIDES / "inspection.md").read_text("utf-8"), re.M)
    assert "3 results: 2 learnt, 0 corrected, 0 repeated, 1 unknown" in programs.run(*command.split()).stdout
