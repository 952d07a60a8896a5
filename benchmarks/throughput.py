"""Rounds a second at full speed with one gateway, and with two that share one config through `--task`.

Real agents would take most of this machine from the gateways, so stand-ins give a fixed vote. No question is asked.
"""

import sys
import time
from collections import Counter

import click
import tomlkit
from rig import CLASSES, Rig, on_mosquitto

from protocol import codec
from protocol.messages import Hello, Open, Reply, RollCall
from protocol.votes import Vote

TASKS = [f"room-{number}" for number in range(40)]
AGENTS = ("desk", "door", "hall")
VOTE = Vote((0.3, 0.7), exploring=False)


class Load:
    """Keeps one round of each task open."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.rounds: Counter[str] = Counter()
        rig.listeners |= {"all": self._stand_in, "decision": self._decided}

    def _stand_in(self, task: str, payload: bytes) -> None:
        message = codec.to_agent(payload)
        if isinstance(message, RollCall):
            self._say(task, codec.encode(Hello(1, 1, 1, "none", 0, (), 0)))
            self._rig.send(f"hb/{task}/trigger")
        elif isinstance(message, Open):
            self._say(task, codec.encode(Reply(1, message.run, 0, 0, message.round, VOTE)))

    def _say(self, task: str, payload: bytes) -> None:
        for agent in AGENTS:
            self._rig.send(f"hb/{task}/from/{agent}", payload)

    def _decided(self, task: str, payload: bytes) -> None:
        self.rounds[task] += b'"abstained":{}' in payload and b'"reason":null' in payload
        self._rig.send(f"hb/{task}/trigger")


def measure(gateways: int, seconds: int) -> str:
    with on_mosquitto("hb/+/all") as rig:
        load, config = Load(rig), rig.folder / "gateway.toml"
        tasks = {task: {"classes": CLASSES, "budget": "none"} for task in TASKS}
        config.write_text(tomlkit.dumps({"broker": rig.url, "web": False, "task": tasks}))
        names = [f"gateway-{at}" for at in range(gateways)]
        for at, name in enumerate(names):
            share = [f"--task={task}" for task in TASKS[at::gateways]]
            rig.start(name, [sys.executable, "-P", "-m", "aggregator", "run", config, *share])
        rig.wait(lambda: all(load.rounds[task] for task in TASKS))
        rounds, cpu, own = load.rounds.total(), sum(map(rig.cpu, names)), time.process_time()
        rig.idle(seconds)
        rounds, cpu, own = load.rounds.total() - rounds, sum(map(rig.cpu, names)) - cpu, time.process_time() - own
    return (
        f"with {gateways}: {rounds / seconds:,.0f} rounds a second, {1000 * cpu / rounds:.2f} ms "
        f"of gateway CPU a round; cores used: {cpu / seconds:.2f} by gateways, {own / seconds:.2f} by the stand-ins"
    )


@click.command(help=__doc__)
@click.option("--seconds", type=click.IntRange(1), default=20, show_default=True, help="Of each measurement.")
def main(seconds: int) -> None:
    for gateways in (1, 2):
        click.echo(measure(gateways, seconds))


if __name__ == "__main__":
    main()
