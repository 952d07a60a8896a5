"""What the tests of the promises share: an office in memory whose agent's learnt labels can be counted."""

import random

from hb_runtime.store import state_files
from hb_runtime.store.plain import unpack

from .programs import DESK

TRIGGERED = """
    [task.office]
    classes = ["empty", "occupied"]
    budget = "all"
    learner = "uniform"
"""
FRESH_DESK = DESK.replace('"co2" }', '"co2", max_age = "30d" }')


def play(site, rounds, seed=0, answer=True):
    """Triggered rounds with noisy readings. Returns the decisions."""
    draw, decisions = random.Random(seed), []
    for _ in range(rounds):
        truth = draw.choice(["empty", "occupied"])
        site.publish("room/desk", {"co2": draw.gauss(900 if truth == "occupied" else 500, 150)})
        site.publish("room/hall", str(draw.gauss(600 if truth == "occupied" else 300, 150)))
        decisions.append(site.trigger())
        if answer and decisions[-1]["asked"]:
            assert site.answer({"round": decisions[-1]["round"], "class": truth})["ok"]
    return decisions


def rows(path, sql):
    db = state_files.read(path)
    try:
        return db.execute(sql).fetchall()
    finally:
        db.close()


def readings_learnt(folder, agent="desk"):
    """By a stopped agent with the `uniform` learner."""
    [(data,)] = rows(
        folder / f"state/agents/office/{agent}.db", "SELECT data FROM checkpoints ORDER BY position DESC LIMIT 1"
    )
    return unpack(data)["features"]["co2"]["kept"]


def teach_live(client, co2=500):
    """One round with a vote and a label. Returns its number."""
    client.publish("room/desk", {"co2": co2})
    decision = client.trigger()
    assert decision["votes"], decision
    receipt = client.answer({"round": decision["round"], "class": "empty"})
    assert receipt["ok"], receipt
    return decision["round"]
