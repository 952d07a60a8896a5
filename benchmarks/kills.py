"""Random `kill -9` of the gateway, two agents and Mosquitto while answers flow. None may be lost or doubled.

Each round's reading is its key, and `uniform` keeps the readings that it has learnt, so they can be counted.
"""

import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import click

from aggregator import store as task_store
from edge_agent import store as agent_store
from edge_agent.learning.uniform import KEPT
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Link, Received
from hb_runtime.mqtt.local_broker import LOOPBACK, find_mosquitto, free_port
from hb_runtime.processes import Processes, exit_on_signals
from hb_runtime.store.database import Database
from hb_runtime.store.journal import Journal
from hb_runtime.store.on_disk import OnDisk
from protocol import codec
from protocol.messages import Open, Progress, Reply

AGENTS, CLASSES = ("desk", "hall"), ("good", "bad")
VICTIMS = ("gateway", *AGENTS, "broker")
BURST = 8  # rounds, in the course of which a kill comes
GAP = 0.02  # seconds between them
HASTE = 0.25  # the share of kills that do not wait for the last victim to be back
PATIENCE = 120.0  # seconds


class Field(Processes):
    def __init__(self) -> None:
        super().__init__()
        self.broker = Broker(LOOPBACK, free_port())
        config = self.folder / "mosquitto.conf"
        config.write_text(f"listener {self.broker.port} {LOOPBACK}\nallow_anonymous true\nuser root\n")
        top = {"broker": str(self.broker)}
        task = {"classes": CLASSES, "budget": "all", "learner": "uniform", "deadline": "2s"}
        agent = {"task": "line", "key": "id", "sensor": {"serial": {"mqtt": "station", "field": "id"}}}
        self.starters: dict[str, Callable[[], None]] = {
            "broker": partial(self.start, "broker", [find_mosquitto() or "mosquitto", "-c", config]),
            "gateway": partial(self.run, "aggregator", "gateway", top | {"web": False, "task": {"line": task}}),
            **{name: partial(self.run, "edge_agent", name, top | {"agent": {name: agent}}) for name in AGENTS},
        }

    def end(self, name: str, *, kill: bool) -> None:
        child = self._children[name]
        child.kill() if kill else child.terminate()
        child.wait()


class Teacher:
    """Answers every question until it has a receipt, and notes what each agent is bound to learn."""

    def __init__(self, link: Link) -> None:
        self._link, self._serial = link, 0
        self.unconfirmed: set[int] = set()
        self.confirmed: set[int] = set()
        self.serials: dict[int, int] = {}  # by round
        self.progress: dict[str, Progress | Reply] = {}
        self.owed: dict[str, set[int]] = {name: set() for name in AGENTS}
        self._voted: dict[str, set[int]] = {name: set() for name in AGENTS}
        self._asked: set[int] = set()  # questions since the last round that was seen to open
        self._asked_before: dict[int, set[int]] = {}  # by the round that opened next
        self._heard: set[str] = set()

    def burst(self) -> None:
        for _ in range(BURST):
            self._serial += 1
            self._send("station", {"id": self._serial})
            self._send("hb/line/trigger", {"key": self._serial})
            self._listen(GAP)

    def wait_for_all(self) -> None:
        """Until every answer has its receipt, and every agent is in a round and has applied every label."""
        give_up = time.monotonic() + PATIENCE
        self._heard.clear()
        while self.unconfirmed or len(self._heard) < len(AGENTS) or not self._in_step():
            if time.monotonic() > give_up:
                raise click.ClickException(f"not back after {PATIENCE:.0f} s: {self.unconfirmed}, {self.progress}")
            self._send("hb/line/trigger", {})
            for round in self.unconfirmed:
                self._answer(round)
            self._listen(0.1)

    def _in_step(self) -> bool:
        return all(each.applied >= len(self.confirmed) for each in self.progress.values())

    def _listen(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            for event in self._link.poll(left):
                if not isinstance(event, Received):
                    self._voted = {name: set() for name in AGENTS}  # a broker has died, perhaps with a question
                elif "/from/" in event.topic:
                    self._overhear(event.topic.rpartition("/")[2], codec.from_agent(event.payload))
                elif event.topic.endswith("/all"):
                    if isinstance(opening := codec.to_agent(event.payload), Open):
                        self._asked_before[opening.round], self._asked = self._asked, set()
                else:
                    self._read(event.topic, json.loads(event.payload))

    def _read(self, topic: str, said: dict[str, Any]) -> None:
        round = said["round"]
        if topic.endswith("receipt"):
            if not said["ok"]:
                raise click.ClickException(f"the answer to a question was refused: {said}")
            self.unconfirmed.discard(round)
            self.confirmed.add(round)
        elif said["key"]:
            self.serials[round] = int(said["key"])
            self._asked.add(round)
            self.unconfirmed.add(round)
            self._answer(round)

    def _overhear(self, name: str, said: object) -> None:
        """One connection keeps its order, so an agent that replies has seen the questions before that round."""
        if not isinstance(said, Progress | Reply):
            return
        earlier, self.progress[name] = self.progress.get(name), said
        if earlier is None or (earlier.session, earlier.run) != (said.session, said.run):
            self._voted[name].clear()
        if isinstance(said, Reply):
            self._heard.add(name)
            self.owed[name] |= self._voted[name] & self._asked_before.get(said.round, set())
            if said.vote:
                self._voted[name].add(said.round)

    def _answer(self, round: int) -> None:
        self._send("hb/line/answer", {"round": round, "class": CLASSES[round % 2], "id": round})

    def _send(self, topic: str, document: object) -> None:
        self._link.send(topic, json.dumps(document).encode())


def audit(field: Field, teacher: Teacher) -> dict[str, int]:
    state = field.folder / "state"
    with closing(Database(OnDisk(task_store.path_of(state, "line"), task_store.MIGRATIONS))) as db:
        labels = Counter(db.rows("SELECT round, truth FROM labels"))
    lost = sum(not labels[round, CLASSES[round % 2]] for round in teacher.confirmed)
    doubled = labels.total() - len(labels)
    for name in AGENTS:
        with closing(Database(OnDisk(agent_store.path_of(state, "line", name), agent_store.MIGRATIONS))) as db:
            model = Journal(db).checkpoint("uniform")[1]
        learnt = Counter(model["features"]["serial"]["kept"])
        lost += sum(not learnt[teacher.serials[round]] for round in teacher.owed[name])
        doubled += model["labels"] - len(learnt)
    owed = sum(map(len, teacher.owed.values()))
    return {"receipts": len(teacher.confirmed), "owed_to_agents": owed, "lost": lost, "doubled": doubled}


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(1, KEPT // BURST - 1), default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    exit_on_signals()
    draw = random.Random(seed)
    victims = draw.sample(VICTIMS * -(-kills // len(VICTIMS)), kills)
    with closing(Field()) as field, closing(Link(field.broker, quiet=True)) as link:
        link.filters = [f"hb/line/{leaf}" for leaf in ("question", "receipt", "all", "from/+")]
        teacher = Teacher(link)
        for start in field.starters.values():
            start()
        teacher.wait_for_all()
        for victim in victims:
            timer = threading.Timer(draw.uniform(0, BURST * GAP), field.end, [victim], {"kill": True})
            timer.start()
            teacher.burst()
            timer.join()
            field.starters[victim]()
            if draw.random() > HASTE:
                teacher.wait_for_all()
        teacher.wait_for_all()
        teacher.burst()
        teacher.wait_for_all()
        for name in (*AGENTS, "gateway"):
            field.end(name, kill=False)
        found = audit(field, teacher)
    click.echo(json.dumps({"kills": Counter(victims), **found}))
    raise SystemExit(bool(found["lost"] or found["doubled"]))


if __name__ == "__main__":
    main()
