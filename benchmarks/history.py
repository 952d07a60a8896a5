"""The time that `hb-lab replay` takes over ten days of a made-up home with 20 entities, in Home Assistant's form.

The home has twelve motion sensors and doors, and eight meters that change about once a minute. The configs have a round
a minute and ten questions a day. The time is that of the whole command, from its start.
"""

import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from aggregator.config import parse_task
from edge_agent.config import load
from hb_hub.history_worker import learn
from hb_lab.history.long_table import open_history
from hb_lab.history.truth import from_file

START, HOUR, DAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp(), 3600, 86_400
SWITCHES = [f"binary_sensor.motion_{n}" for n in range(12)]
METERS = [f"sensor.meter_{n}" for n in range(8)]
GATEWAY = """
[task.home]
classes = ["awake", "asleep", "away"]
every = "1m"
budget = "10/day"
output = { hold = "2m" }
"""


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(START + seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write_home(folder: Path, days: int) -> int:
    """Returns the number of rows."""
    draw, spans, rows = random.Random(0), [], []
    for day in range(days):
        for start, end, name in ((0.5, 7, "asleep"), (9, 17, "away")):
            spans.append((*(day * DAY + (hour + draw.uniform(-0.5, 0.5)) * HOUR for hour in (start, end)), name))

    def truth(at: float) -> str:
        return next((name for start, end, name in spans if start <= at < end), "awake")

    for entity in SWITCHES:
        rows.append(f"{entity},off,{stamp(0)}")
        at = 0.0
        while (at := at + 60 + draw.expovariate(1 / 600)) < days * DAY - 60:
            if draw.random() < {"awake": 1, "asleep": 0.03, "away": 0.002}[truth(at)]:
                rows += [f"{entity},on,{stamp(at)}", f"{entity},off,{stamp(at + 30)}"]
    for n, entity in enumerate(METERS):
        at = 0.0
        while at < days * DAY:
            level = {"awake": 30, "asleep": 10, "away": 5}[truth(at)] * (n % 3)
            rows.append(f"{entity},{draw.gauss(100 + level, 20):.1f},{stamp(at)}")
            at += draw.uniform(30, 90)
    (folder / "history.csv").write_text("\n".join(["entity_id,state,last_changed", *rows, ""]))
    (folder / "truth.csv").write_text("from,to,class\n" + "".join(f"{stamp(a)},{stamp(b)},{c}\n" for a, b, c in spans))
    (folder / "gateway.toml").write_text(GATEWAY)
    lines = ["[agent.room]", 'task = "home"']
    for entity in SWITCHES + METERS:
        lines.append(f'sensor.{entity.partition(".")[2]} = {{ mqtt = "ha/{entity.replace(".", "/")}/state" }}')
    (folder / "agent.toml").write_text("\n".join(lines))
    return len(rows)


def learn_in_hub(folder: Path) -> float:
    """Returns the seconds of CPU."""
    history, truth = open_history(folder / "history.csv"), from_file(folder / "truth.csv")
    assert history
    settings = parse_task({"classes": ["away", "awake", "asleep"], "preset": "home"})
    [agent] = load(config := folder / "agent.toml").agents.values()
    states = {entity.partition(".")[2]: timed for entity, timed in history.states.items()}
    marked = truth.renamed({None: "awake", "away": "away", "asleep": "asleep"}).spans(START, START + 2 * DAY)
    began = time.process_time()
    learn(folder / "state", config, settings, agent, states, marked, [], history.end, lambda share: None)
    return time.process_time() - began


@click.command(help=__doc__)
@click.option("--days", type=click.IntRange(1), default=10, show_default=True)
@click.option("--hub", is_flag=True, help="Time the hub's learning, with the preset home and two days marked.")
def main(days: int, hub: bool) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = write_home(folder, days)
        if hub:
            click.echo(f"{rows:,} rows: {learn_in_hub(folder) / days:.2f} s of CPU for each day")
            return
        command = [sys.executable, "-m", "hb_lab", "replay", folder / "history.csv", "--truth", folder / "truth.csv"]
        command += ["--gateway", folder / "gateway.toml", "--agent", folder / "agent.toml", "--json"]
        began = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        wall, used = time.monotonic() - began, os.times()
    if done.returncode:
        raise click.ClickException(done.stderr)
    result = json.loads(done.stdout)
    click.echo(
        f"{rows:,} rows, {result['rounds']:,} rounds, {result['labels_used']:,} labels: "
        f"{used.children_user + used.children_system:.1f} s of CPU, {wall:.1f} s on the clock; "
        f"balanced error {100 * result['balanced_error']:.1f} %"
    )


if __name__ == "__main__":
    main()
