"""From trigger to decision with three agents on Mosquitto, against bare paho processes that pass the same four hops."""

import sys
import time
from pathlib import Path
from statistics import median, quantiles

import click
from rig import FULL_MEMORY, Rig, agent_table, on_mosquitto, verdict

AGENTS = ("desk", "door", "hall")
BLOCK = 50  # rounds of one side, before the other has its turn
LIMIT = 2.0  # times the floor's median


def timed_round(rig: Rig, task: str, pause: float) -> float:
    rig.sense(AGENTS if task == "office" else ())
    rig.idle(pause)
    start = time.perf_counter()
    decision = rig.trigger(task)
    took = time.perf_counter() - start
    if task == "office":
        if len(decision["votes"]) < len(AGENTS):
            raise click.ClickException(f"an agent did not vote: {decision['abstained']}")
        if decision["asked"]:
            rig.answer(task, decision["round"])
    return 1000 * took


@click.command(help=__doc__)
@click.option("--rounds", default=2000, show_default=True, help="Of each side.")
@click.option("--pause", default=0.005, show_default=True, help="Seconds between rounds.")
def main(rounds: int, pause: float) -> None:
    with on_mosquitto() as rig:
        rig.gateway({"office": {"budget": "2%"}})
        for name in AGENTS:
            rig.agents(name, {name: agent_table("office", name)})
        floor = [sys.executable, str(Path(__file__).with_name("latency_floor.py")), rig.url.rpartition(":")[2]]
        for role in ("gateway", *AGENTS):
            rig.start(f"bare-{role}", [*floor, str(len(AGENTS)), role])
        rig.wait(lambda: all(rig.log(f"bare-{role}") for role in ("gateway", *AGENTS)))
        rig.gather("office", len(AGENTS))
        rig.teach("office", AGENTS, FULL_MEMORY)
        took: dict[str, list[float]] = {"bare": [], "office": []}
        while len(took["office"]) < rounds:
            for task, times in took.items():
                times += [timed_round(rig, task, pause) for _ in range(BLOCK)]
    for name, times in zip(("bare paho", "hedged-bandits"), took.values(), strict=True):
        click.echo(f"{name:<16}median {median(times):.2f} ms, 99th percentile {quantiles(times, n=100)[-1]:.2f} ms")
    ratio = median(took["office"]) / median(took["bare"])
    click.echo(f"the median is {ratio:.2f} times the floor; at most {LIMIT:g}: {verdict(ratio <= LIMIT)}")


if __name__ == "__main__":
    main()
