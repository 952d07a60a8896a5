"""One gateway with 200 tasks of 5 agents, a round a second and a 1 s deadline. Every question is answered."""

import json
import threading
import time
from collections import defaultdict
from statistics import median, quantiles

import click
from rig import Rig, agent_table, fetch, on_mosquitto, verdict

from hb_runtime.environment import repeat_in_thread
from hb_runtime.mqtt.local_broker import LOOPBACK, free_port
from protocol import codec
from protocol.messages import Open

AGENTS = ("a", "b", "c", "d", "e")  # each has a process, which serves every task
DEADLINE = 1.0  # seconds, and also the time between rounds
ON_TIME = 99.0  # per cent of decisions
FLAT = 2.0  # per cent by which the gateway's memory may grow after the first fifth of the run
SETTLING = 5  # seconds after the first rounds that do not count: the agents join, and have no reading yet


def tick_of(openings: list[float]) -> float:
    """A moment at which a task's timer ticked. No round opens early, so it is the one that leaves them least late."""
    return min(openings, key=lambda tick: sum((at - tick) % DEADLINE for at in openings))


class Watch:
    """When each round opened, and when it was decided with every vote, as a subscriber hears it."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.opened: dict[str, dict[int, float]] = defaultdict(dict)
        self.decided: dict[tuple[str, int], float] = {}
        self.labels = 0
        rig.listeners |= {"all": self._opening, "decision": self._decision, "question": self._question}

    def delays(self, start: float, end: float) -> list[float]:
        """From the tick of a task's timer, so that a round which opens late is late."""
        delays = []
        for task, rounds in self.opened.items():
            tick = tick_of(list(rounds.values()))
            for number, at in rounds.items():
                due = at - (at - tick) % DEADLINE
                if start <= due < end and (task, number) in self.decided:
                    delays.append(self.decided[task, number] - due)
        return delays

    def _opening(self, task: str, payload: bytes) -> None:
        if isinstance(message := codec.to_agent(payload), Open):
            self.opened[task][message.round] = time.monotonic()

    def _decision(self, task: str, payload: bytes) -> None:
        decision = json.loads(payload)
        if len(decision["votes"]) == len(AGENTS):
            self.decided[task, decision["round"]] = time.monotonic()

    def _question(self, task: str, payload: bytes) -> None:
        self.labels += 1
        self._rig.send(f"hb/{task}/answer", {"round": json.loads(payload)["round"], "class": self._rig.room.truth})


def live(rig: Rig, seconds: int) -> None:
    for _ in range(seconds):
        rig.sense(AGENTS)
        rig.idle(1)
    rig.check()


@click.command(help=__doc__)
@click.option("--tasks", type=click.IntRange(1), default=200, show_default=True)
@click.option("--seconds", type=click.IntRange(5), default=300, show_default=True)
@click.option("--page", is_flag=True, help="Load the page of all tasks once a second meanwhile.")
def main(tasks: int, seconds: int, page: bool) -> None:
    web, ended = page and f"{LOOPBACK}:{free_port()}", threading.Event()
    names = [f"room-{number}" for number in range(tasks)]
    with on_mosquitto("hb/+/all") as rig:
        watch = Watch(rig)
        for agent in AGENTS:
            rig.agents(agent, {f"{agent}-{task}": agent_table(task, agent) for task in names})
        rig.wait(lambda: all("connected" in rig.log(agent) for agent in AGENTS))
        rig.gateway({task: {"every": "1s", "deadline": "1s"} for task in names}, web=web)
        rig.wait(lambda: len(watch.opened) == tasks)
        live(rig, SETTLING)
        if web:
            repeat_in_thread(lambda: fetch(f"http://{web}/") and 1.0, ended)
        start, cpu, memory = time.monotonic(), rig.cpu("gateway"), [rig.resident("gateway")]
        agents_cpu = sum(map(rig.cpu, AGENTS))
        for _ in range(5):
            live(rig, seconds // 5)
            memory.append(rig.resident("gateway"))
        length = int(time.monotonic() - start)
        share = (rig.cpu("gateway") - cpu) / (time.monotonic() - start)
        agents = (sum(map(rig.cpu, AGENTS)) - agents_cpu) / (time.monotonic() - start)
        ended.set()
        live(rig, 2)
    delays, due = watch.delays(start, start + length), tasks * length
    on_time, growth = 100 * sum(each <= DEADLINE for each in delays) / due, 100 * (memory[-1] / memory[1] - 1)
    click.echo(f"{due:,} rounds due in {length} s, and {watch.labels:,} questions answered")
    click.echo(f"decided in time with every vote: {on_time:.2f} %; at least {ON_TIME:g}: {verdict(on_time >= ON_TIME)}")
    slowest = quantiles(delays, n=100)[-1]
    click.echo(f"delay: median {1000 * median(delays):.0f} ms, 99th percentile {1000 * slowest:.0f} ms")
    click.echo(
        f"cores used: {agents:.2f} by the agents, {share:.2f} by the gateway ({1e3 * share / tasks:.2f} ms a round)"
    )
    click.echo(f"the gateway's memory at each fifth of the run: {', '.join(f'{each:.1f}' for each in memory)} MiB")
    click.echo(f"growth after the first fifth: {growth:.1f} %; at most {FLAT:g}: {verdict(growth <= FLAT)}")


if __name__ == "__main__":
    main()
