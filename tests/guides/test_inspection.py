"""The inspection guide's config, on three simulated stations and a lab that reports the next day."""

import re
from random import Random

from tests.support.guides import GUIDES, config_in, follow, recalls

BAD_SHARE = 0.01
CHOSEN = {"ok": 0.05, "bad": 0.7}  # the lab picks parts that it suspects, so its results are no fair sample


def produce(site, random, numbers):
    """Each part's id, class and decision. Any one fault shows at only one station."""
    parts = []
    for number in numbers:
        part, fault = f"P-{number:06}", random.randrange(3) if random.random() < BAD_SHARE else None
        bore, mass, marks = (random.gauss(6 if fault == at else 0, 1) for at in range(3))
        messages = [
            ("line/gauge", {"bore_mm": round(12 + bore / 100, 3), "length_mm": round(random.gauss(80, 0.05), 3)}),
            ("line/scale", {"mass_g": round(250 - mass / 2, 1)}),
            ("line/camera", {"surface": {"marks": max(0, round(6 + 2 * marks))}}),
        ]
        for topic, fields in random.sample(messages, 3):  # the trigger may come before another station's message
            site.publish(topic, {"part_id": part} | fields)
        site.world.run(0.5)
        decision = site.last("decision")
        assert (decision["key"], decision["abstained"]) == (part, {})
        parts.append((part, "ok" if fault is None else "bad", decision["class"]))
    return parts


def simulate(site, seed):
    random = Random(seed)
    follow(site, "inspection.md")
    parts = produce(site, random, range(4000))
    site.world.run(24 * 3600)
    for part, truth, _ in parts:
        if random.random() < CHOSEN[truth]:
            assert site.answer({"key": part, "class": truth})["status"] == "learnt"
    return recalls([(truth, decision) for _, truth, decision in produce(site, random, range(4000, 7000))])


def test_bad_parts_are_caught_once_the_labs_results_are_in(site):
    recall = simulate(site, seed=0)
    assert recall["bad"] >= 0.8, recall
    assert recall["ok"] >= 0.9, recall


def test_the_guides_command_loads_the_labs_file(programs, broker, client):
    for name in ("gateway.toml", "agent.toml"):
        config = config_in("inspection.md", name).replace('"mqtt://localhost"', f'"{broker.url}"')
        config = config.replace('"400ms"', '"30s"')  # a busy machine must not cost the agent its vote
        programs.write(name, "web = false" if name == "gateway.toml" else "", config)
    programs.start("hb-aggregator", "run")
    programs.start("edge-agent", "run")
    programs.wait_until_online("line", task="part")
    for part in ("P-1", "P-2"):
        client.publish("line/gauge", {"part_id": part, "bore_mm": 12.0, "length_mm": 80.0})
        client.publish("line/scale", {"part_id": part, "mass_g": 250.3})
        client.publish("line/camera", {"part_id": part, "surface": {"marks": 5}})
    client.wait_for("hb/part/decision", lambda decision: decision["key"] == "P-2")
    saved = "Prüflabor;\r\n\r\nPart ID;Result\r\nP-1;ok\r\nP-2; NOK\r\nP-3;OK\r\n"
    (programs.folder / "lab.csv").write_bytes(saved.encode("cp1252"))
    [command] = re.findall(r"^\$ (hb-aggregator label .*)", (GUIDES / "inspection.md").read_text("utf-8"), re.M)
    assert "3 results: 2 learnt, 0 corrected, 0 repeated, 1 unknown" in programs.run(*command.split()).stdout
