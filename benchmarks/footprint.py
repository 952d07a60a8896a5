"""What one agent takes of its device: resident memory, the bytes of a vote, and CPU with 10-second rounds."""

import sys
import time

import click
from rig import FULL_MEMORY, Rig, agent_table, on_mosquitto, verdict

EVERY = 10  # seconds between rounds
DAY = 86_400 // EVERY  # rounds
MEMORY_LIMIT = 1.35  # times the floor
VOTE_LIMIT = 100  # bytes
CPU_LIMIT = 0.2  # per cent of a core
FLOOR = """
import os; os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the agent does
import click, msgpack, numpy, paho.mqtt.client, signal
print("ready", flush=True); signal.pause()
"""


def live_a_day(rig: Rig) -> int:
    """At full speed. Every round has a key, so its reading is kept. Returns the bytes of the longest vote."""
    said: list[bytes] = []
    rig.listeners["desk"] = lambda _task, payload: said.append(payload)
    longest = 0
    for number in range(DAY):
        rig.sense(["desk"])
        decision = rig.trigger("office", f"part-{number}")
        rig.wait(lambda: said)
        if not decision["votes"]:
            raise click.ClickException(f"the agent did not vote: {decision['reason']}")
        longest = max(longest, *map(len, said))
        said.clear()
        if number % (DAY // FULL_MEMORY) == 0:
            rig.answer("office", decision["round"])
    return longest


def cpu_share(rig: Rig, seconds: int) -> float:
    start, before = time.monotonic(), rig.cpu("desk")
    for _ in range(seconds // EVERY):
        rig.sense(["desk"])
        rig.idle(EVERY / 2)
        rig.trigger("office")
        rig.idle(EVERY / 2)
    return 100 * (rig.cpu("desk") - before) / (time.monotonic() - start)


@click.command(help=__doc__)
@click.option("--seconds", type=click.IntRange(EVERY), default=180, show_default=True, help="Of 10-second rounds.")
def main(seconds: int) -> None:
    with on_mosquitto("hb/office/from/desk") as rig:
        rig.start("floor", [sys.executable, "-c", FLOOR])
        rig.gateway({"office": {"deadline": "30s"}})
        (rig.folder / "temperature").write_text("21437\n")
        desk = agent_table("office", "desk")
        desk["sensor"]["heat"] = {"file": "temperature", "scale": 0.001}  # read every second, in a thread
        rig.agents("desk", {"desk": desk})
        rig.gather("office", 1)
        vote = live_a_day(rig)
        share = cpu_share(rig, seconds)
        agent, floor = rig.resident("desk"), rig.resident("floor")
        labels = rig.status("office")["agents"]["desk"]["labels_applied"]
    click.echo(
        f"memory after {DAY:,} readings and {labels} labels: {agent:.1f} MiB, {agent / floor:.2f} times the floor of "
        f"{floor:.1f} MiB; at most {MEMORY_LIMIT}: {verdict(agent / floor <= MEMORY_LIMIT)}"
    )
    click.echo(f"the longest vote: {vote} bytes; at most {VOTE_LIMIT}: {verdict(vote <= VOTE_LIMIT)}")
    click.echo(f"CPU with {EVERY}-second rounds: {share:.3f} %; under {CPU_LIMIT}: {verdict(share < CPU_LIMIT)}")


if __name__ == "__main__":
    main()
