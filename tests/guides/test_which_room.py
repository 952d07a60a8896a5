"""The which-room guide's config, on simulated ESPresense nodes that are silent when the phone is out of range."""

import math
from random import Random

import pytest

from tests.support.guides import follow, recalls

NODES = {"kitchen": (0, 0), "lounge": (5, 0), "bedroom": (8, 5)}  # metres; each is in the middle of its room
RANGE = 9  # metres
STEP = 5  # seconds between a node's reports


def stay(site, random, room, seconds):
    """Yields at each step, as the phone lies in one spot after another."""
    for step in range(seconds // STEP):
        if room in NODES:
            if step % 6 == 0:
                spot = [middle + random.uniform(-2, 2) for middle in NODES[room]]
            for node, place in NODES.items():
                distance = (0.5 + math.dist(spot, place)) * random.lognormvariate(0, 0.25)
                if distance < RANGE and random.random() < 0.8:
                    site.publish(f"espresense/devices/phone/{node}", {"id": "phone", "distance": round(distance, 2)})
        site.world.run(STEP)
        yield


def simulate(site, seed):
    random, rooms, pairs = Random(seed), [*NODES, "away"], []
    follow(site, "which-room.md")
    for room in rooms:  # the guide's walk through the house
        list(stay(site, random, room, 60))
        site.publish("hb/room/answer", {"class": room, "for": "3m"})
        list(stay(site, random, room, 190))
    for _ in range(2):
        for room in random.sample(rooms, len(rooms)):
            for _ in stay(site, random, room, random.randint(5, 25) * 60):
                pairs.append((room, site.last("state")))
    return recalls(pairs)


@pytest.mark.parametrize("seed", [0, 2])
def test_every_room_and_away_are_recalled_after_one_walk(site, seed):
    recall = simulate(site, seed)
    assert min(recall[name] for name in (*NODES, "away")) >= 0.8, recall
