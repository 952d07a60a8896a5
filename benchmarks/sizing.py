"""Traffic and disk of one task with five agents, 10-second rounds and 20 questions a day, on virtual time."""

import json
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import tomlkit
from rig import CLASSES, Room, agent_table

from aggregator import config as gateway_config
from aggregator import run as gateway
from edge_agent import config as agent_config
from edge_agent import run as agents
from hb_runtime.virtual_time import World

AGENTS = ("desk", "door", "hall", "lamp", "roof")
EVERY = 10  # seconds between rounds
DAY = 86_400 // EVERY  # rounds
FRAMING = 5  # bytes that MQTT 5 adds to a short message's topic and payload
MB = 1e6


class Metered(World):
    def __init__(self) -> None:
        super().__init__()
        self.traffic: Counter[str] = Counter()

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> None:
        if topic.startswith("hb/"):
            passes = 1 + (len(AGENTS) if topic.endswith("/all") else 1)  # into the broker, and out to each reader
            self.traffic.update(messages=passes, bytes=passes * (FRAMING + len(topic) + len(payload)))
        super().publish(topic, payload, qos=qos, retain=retain)


def live_a_day(world: World, room: Room) -> None:
    for _ in range(DAY):
        room.step()
        for agent in AGENTS:
            world.publish(f"room/{agent}", json.dumps(room.read()).encode())
        world.run(EVERY)


@click.command(help=__doc__)
@click.option("--days", type=click.IntRange(3), default=3, show_default=True)
def main(days: int) -> None:
    room = Room()
    with TemporaryDirectory() as name, closing(Metered()) as world:
        folder, task = Path(name), {"classes": CLASSES, "every": f"{EVERY}s"}
        (folder / "gateway.toml").write_text(tomlkit.dumps({"web": False, "task": {"office": task}}))
        (folder / "agent.toml").write_text(
            tomlkit.dumps({"agent": {each: agent_table("office", each) for each in AGENTS}})
        )
        world.start(partial(gateway.assemble, gateway_config.load(folder / "gateway.toml")))
        world.start(partial(agents.assemble, agent_config.load(folder / "agent.toml")))

        def answer(question: bytes) -> None:
            reply = {"round": json.loads(question)["round"], "class": room.truth}
            world.publish("hb/office/answer", json.dumps(reply).encode())

        world.listen("hb/office/question", answer)
        for day in range(1, days + 1):
            live_a_day(world, room)
            ours, theirs = (next(folder.rglob(f"{stem}.db")).stat().st_size / MB for stem in ("office", AGENTS[0]))
            click.echo(f"after day {day}: the task's database has {ours:.2f} MB, an agent's {theirs:.2f} MB")
        messages, size = (world.traffic[key] / (days * DAY) for key in ("messages", "bytes"))
    click.echo(f"through the broker, with one reader of decisions: {messages:.1f} messages, {size:.0f} bytes a round")


if __name__ == "__main__":
    main()
