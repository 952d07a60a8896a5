"""How fast the page loads on a month of rounds, and what an open page costs a gateway with many tasks.

python benchmarks/page.py [month] [tasks] [machines]
"""

import json
import random
import shutil
import statistics
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import click
import psutil
from playwright.sync_api import Page, sync_playwright

from aggregator.core.records import Detail, Kept, Round, StoredVote
from aggregator.core.settings import DAY
from aggregator.store import MIGRATIONS, TaskStore, path_of
from hb_runtime.environment import Environment
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.local_broker import free_port, local_broker
from hb_runtime.processes import Processes, exit_on_signals
from hb_runtime.terminal import percent, print_table
from protocol.messages import Label

CLASSES = ("empty", "working", "meeting")
AGENTS = ("ceiling", "desk", "door", "hall", "shelf")
EVERY = 10  # seconds
ROUNDS = 30 * DAY // EVERY
LABEL_EVERY = DAY // EVERY // 20  # rounds; twenty labels a day
LOADS = 9
TASKS = 200
WATCH = 30.0  # seconds

_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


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


@contextmanager
def gateway(
    broker: Broker, tasks: list[str], agents: tuple[str, ...], fill: Callable[[Path], None], **keys: str
) -> Iterator[str]:
    """Real processes. Gives the page's address once every agent is online."""
    with closing(Processes()) as processes:
        fill(processes.folder / "state")
        address, task = f"127.0.0.1:{free_port()}", {"classes": CLASSES, "every": f"{EVERY}s"} | keys
        top = {"broker": str(broker)}
        processes.run("aggregator", "gateway", top | {"web": address, "task": dict.fromkeys(tasks, task)})
        (processes.folder / "value").write_text("1")
        sensor = {"x": {"file": "value"}}
        cast = {f"{name}{at or ''}": {"task": t, "sensor": sensor} for at, t in enumerate(tasks) for name in agents}
        processes.run("edge_agent", "agents", top | {"agent": cast})
        online = 0
        while online < len(cast):
            processes.check()
            time.sleep(1)
            with suppress(OSError):
                statuses = json.load(_open(f"http://{address}/api/tasks"))["tasks"].values()
                online = sum(agent["online"] for status in statuses for agent in status["agents"].values())
        yield f"http://{address}"


def milliseconds(seconds: Sequence[float]) -> str:
    return f"{1000 * statistics.median(seconds):.0f} ({1000 * max(seconds):.0f})"


def latencies(url: str) -> dict[str, float]:
    """The histogram of all tasks together."""
    totals: dict[str, float] = {}
    for line in _open(f"{url}/metrics").read().decode().splitlines():
        if line.startswith("hb_round_latency_seconds_"):
            name = (
                line.split('le="')[1].partition('"')[0]
                if "_bucket" in line
                else line.partition("{")[0].rpartition("_")[2]
            )
            totals[name] = totals.get(name, 0) + float(line.rpartition(" ")[2])
    return totals


def gateway_cpu() -> float:
    [process] = [child for child in psutil.Process().children() if "aggregator" in child.cmdline()]
    return float(sum(process.cpu_times()[:2]))


def load(page: Page, url: str, path: str) -> tuple[float, float, float]:
    """Seconds from the overview to another page: on the clock, of the gateway's CPU, and of the tab's main thread."""
    page.goto(url)
    tab = page.context.new_cdp_session(page)
    tab.send("Performance.enable", {"timeDomain": "threadTicks"})
    before = gateway_cpu()
    page.goto(url + path)
    spent = gateway_cpu() - before
    metrics = {each["name"]: each["value"] for each in tab.send("Performance.getMetrics")["metrics"]}
    tab.detach()
    loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000
    return loaded, spent, metrics["TaskDuration"]


def a_month(broker: Broker, page: Page) -> None:
    rows = []
    for thinned in (True, False):
        with gateway(broker, ["office"], AGENTS, partial(store_a_month, thinned=thinned)) as url:
            for span in ("1d", "30d"):
                columns = zip(*(load(page, url, f"/tasks/office?span={span}") for _ in range(LOADS)), strict=True)
                rows.append(["thinned" if thinned else "all kept", span, *map(milliseconds, columns)])
    click.echo(f"A task's page on {ROUNDS:,} rounds; ms, median (worst) of {LOADS} loads in Chromium")
    print_table(["rounds", "timeline", "loaded", "gateway's CPU", "tab's CPU"], rows, right=(2, 3, 4))


def many_tasks(broker: Broker, page: Page) -> None:
    rows = []
    with gateway(broker, [f"task-{at}" for at in range(TASKS)], AGENTS[:1], lambda _: None) as url:
        for name, address in (("closed", "about:blank"), ("open", url)):
            page.goto(address)
            before, cpu = latencies(url), gateway_cpu()
            page.wait_for_timeout(1000 * WATCH)
            busy = percent((gateway_cpu() - cpu) / WATCH)
            rise = {key: value - before[key] for key, value in latencies(url).items()}
            mean, slow = 1000 * rise["sum"] / rise["count"], rise["count"] - rise["0.1"]
            rows.append([name, f"{rise['count']:.0f}", f"{mean:.1f}", f"{slow:.0f}", busy])
    click.echo(f"{TASKS} tasks with a round every {EVERY} s, for {WATCH:.0f} s")
    print_table(["page", "rounds", "mean latency, ms", "over 100 ms", "gateway's CPU"], rows, right=(1, 2, 3, 4))


def many_machines(broker: Broker, page: Page) -> None:
    with gateway(broker, [f"pump-{at}" for at in range(TASKS)], AGENTS[:1], lambda _: None, preset="machine") as url:
        columns = zip(*(load(page, url, "/machines") for _ in range(LOADS)), strict=True)
        click.echo(f"The page of {TASKS} machines; ms, median (worst) of {LOADS} loads in Chromium")
        print_table(["loaded", "gateway's CPU", "tab's CPU"], [[*map(milliseconds, columns)]], right=(0, 1, 2))


PARTS = {"month": a_month, "tasks": many_tasks, "machines": many_machines}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    exit_on_signals()
    with local_broker() as (broker, _), sync_playwright() as playwright:
        path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path).new_page()
        for part in parts or PARTS:
            PARTS[part](broker, page)


if __name__ == "__main__":
    main()
