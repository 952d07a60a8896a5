"""How fast the page loads on a month of rounds, and with many machines. many_tasks.py has what an open one costs.

python benchmarks/page.py [month] [machines]
"""

import random
import shutil
import statistics
import time
from pathlib import Path

import click
from playwright.sync_api import Page, sync_playwright
from rig import Rig, on_mosquitto

from aggregator.core.records import Detail, Kept, Round, StoredVote
from aggregator.core.settings import DAY
from aggregator.store import MIGRATIONS, TaskStore, path_of
from hb_runtime.environment import Environment
from hb_runtime.mqtt.local_broker import LOOPBACK, free_port
from hb_runtime.terminal import print_table
from protocol.messages import Label

CLASSES = ("empty", "working", "meeting")
AGENTS = ("ceiling", "desk", "door", "hall", "shelf")
EVERY = 10  # seconds
ROUNDS = 30 * DAY // EVERY
LABEL_EVERY = DAY // EVERY // 20  # rounds; twenty labels a day
LOADS = 9
MACHINES = 200
COLUMNS = ["loaded", "gateway's CPU", "tab's CPU"]


def store_a_month(state_dir: Path, thinned: bool) -> None:
    """Simulated rounds. Thinned is as a gateway leaves them: one a minute, but for the last day."""
    draw, truth, start = random.Random(0), 0, time.time() - ROUNDS * EVERY
    store = TaskStore(Environment(print).database(path_of(state_dir, "office"), MIGRATIONS))
    for number in range(1, ROUNDS + 1):
        truth = draw.randrange(3) if draw.random() < 0.005 else truth
        if thinned and number % 6 and number < ROUNDS - DAY // EVERY:
            continue
        votes = [truth if draw.random() < 0.8 else draw.randrange(3) for _ in AGENTS]
        stored = [StoredVote(tuple(0.8 if at == vote else 0.1 for at in range(3)), False, 0.2) for vote in votes]
        detail = Detail(CLASSES, stored[0].probs, dict(zip(AGENTS, stored, strict=True)), {}, [], None)
        at = number * EVERY
        store.put_round(Round(number, 1, number, at, start + at, None, Kept.SAMPLE, CLASSES[votes[0]], 0.8, detail))
        if number % LABEL_EVERY == 0:
            label = Label(number // LABEL_EVERY, 1, number, 1, CLASSES[truth])
            store.add_label(label, None, start + at, draw.random() < 0.15)
    store.db.close()


def start(rig: Rig, tasks: list[str], agents: tuple[str, ...], **keys: str) -> str:
    """Returns the page's address, once every agent is online."""
    address, sensor = f"{LOOPBACK}:{free_port()}", {"x": {"file": "value"}}
    (rig.folder / "value").write_text("1")
    rig.gateway(dict.fromkeys(tasks, {"classes": CLASSES, "every": f"{EVERY}s"} | keys), web=address)
    cast = {f"{name}{at or ''}": {"task": t, "sensor": sensor} for at, t in enumerate(tasks) for name in agents}
    rig.agents("agents", cast)
    rig.gather(tasks[-1], len(agents))
    return f"http://{address}"


def load(rig: Rig, page: Page, url: str, path: str) -> tuple[float, float, float]:
    """Seconds from the overview to another page: on the clock, of the gateway's CPU, and of the tab's main thread."""
    page.goto(url)
    tab = page.context.new_cdp_session(page)
    tab.send("Performance.enable", {"timeDomain": "threadTicks"})
    before = rig.cpu("gateway")
    page.goto(url + path)
    spent = rig.cpu("gateway") - before
    metrics = {each["name"]: each["value"] for each in tab.send("Performance.getMetrics")["metrics"]}
    tab.detach()
    loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000
    return loaded, spent, metrics["TaskDuration"]


def loads(rig: Rig, page: Page, url: str, path: str) -> list[str]:
    columns = zip(*(load(rig, page, url, path) for _ in range(LOADS)), strict=True)
    return [f"{1000 * statistics.median(seconds):.0f} ({1000 * max(seconds):.0f})" for seconds in columns]


def a_month(page: Page) -> None:
    rows = []
    for kept in ("thinned", "all kept"):
        with on_mosquitto() as rig:
            store_a_month(rig.folder / "state", kept == "thinned")
            url = start(rig, ["office"], AGENTS)
            rows += [[kept, span, *loads(rig, page, url, f"/tasks/office?span={span}")] for span in ("1d", "30d")]
    click.echo(f"A task's page on {ROUNDS:,} rounds; ms, median (worst) of {LOADS} loads in Chromium")
    print_table(["rounds", "timeline", *COLUMNS], rows, right=(2, 3, 4))


def many_machines(page: Page) -> None:
    with on_mosquitto() as rig:
        url = start(rig, [f"pump-{at}" for at in range(MACHINES)], AGENTS[:1], preset="machine")
        click.echo(f"The page of {MACHINES} machines; ms, median (worst) of {LOADS} loads in Chromium")
        print_table(COLUMNS, [loads(rig, page, url, "/machines")], right=(0, 1, 2))


PARTS = {"month": a_month, "machines": many_machines}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    with sync_playwright() as playwright:
        path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path).new_page()
        for part in parts or PARTS:
            PARTS[part](page)


if __name__ == "__main__":
    main()
