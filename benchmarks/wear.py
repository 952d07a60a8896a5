"""Bytes a day that a gateway and an agent write to their disk, while a page is open, as Linux counts them."""

import json
import os
import random
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import click
import psutil  # type: ignore[import-untyped]
import tomlkit
from rig import CLASSES, Room, agent_table, fetch, on_mosquitto, verdict

from aggregator import config as gateway_config
from aggregator import run as gateway
from aggregator.queries import status_of
from aggregator.running.task_runner import TaskRunner
from edge_agent import config as agent_config
from edge_agent import run as agent
from hb_runtime.mqtt.local_broker import LOOPBACK, free_port
from hb_runtime.store import on_disk
from hb_runtime.virtual_time import World

DAY = 86_400
EVERY = 10  # seconds between rounds
WRITEBACK = 30  # seconds after which Linux writes a changed page, so that the next change counts again
LABEL_EVERY = DAY // 20  # seconds
LIMIT = 60  # MB a day, for both programs together
RADAR = {"mqtt": "radar", "field": "presence", "map": {"true": CLASSES[1], "false": CLASSES[0]}}
TASK = {"classes": CLASSES, "every": f"{EVERY}s", "budget": "none", "teaching": {"answers_from": RADAR}}
CASES = {  # with a page open in each
    "no labels": (0, False),
    "10 ignored messages a second": (10, False),
    "20 labels a day": (0, True),
}


def show(case: str, written: dict[str, int], seconds: float) -> None:
    daily = {name: size / seconds * DAY / 1e6 for name, size in written.items()}
    each, total = ", ".join(f"{name} {size:.0f}" for name, size in daily.items()), sum(daily.values())
    click.echo(f"{case}: {each} MB a day; at most {LIMIT}: {verdict(total <= LIMIT)}")


def live(minutes: int) -> None:
    with on_mosquitto() as rig:
        web = f"{LOOPBACK}:{free_port()}"
        rig.gateway({"office": TASK}, web=web)
        rig.agents("agent", {"desk": agent_table("office", "desk")})
        rig.gather("office", 1)
        rig.sense(["desk"])
        rig.idle(75)  # past the first save and the first good copy
        for case, (rate, _) in list(CASES.items())[:2]:
            before, start = {name: rig.written(name) for name in ("gateway", "agent")}, time.monotonic()
            for _ in range(minutes * 60 // EVERY):
                rig.sense(["desk"])
                for _ in range(EVERY):
                    for _ in range(rate):
                        rig.send("radar", {"distance": random.random()})
                    fetch(f"http://{web}/tasks/office")
                    rig.idle(1)
            show(case, {name: rig.written(name) - size for name, size in before.items()}, time.monotonic() - start)


class VirtualSite:
    """Runs both programs on virtual time and real files. Their disks are used as when they run live."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.world, self._room = folder, World(), Room()
        (folder / "gateway.toml").write_text(tomlkit.dumps({"web": False, "task": {"office": TASK}}))
        (folder / "agent.toml").write_text(tomlkit.dumps({"agent": {"desk": agent_table("office", "desk")}}))

    def start(self) -> None:
        self._config = gateway_config.load(self.folder / "gateway.toml")
        gateways = partial(gateway.assemble, self._config)
        agents = partial(agent.assemble, agent_config.load(self.folder / "agent.toml"))
        for node in self.world.start(lambda env: gateways(replace(env, medium=on_disk.OnDisk))).nodes:
            if isinstance(node, TaskRunner):
                node.set_watched(False)  # as when no other program reads its state
        self.world.start(lambda env: agents(replace(env, medium=on_disk.OnDisk)))

    def run(self, seconds: int, rate: int, labels: bool) -> None:
        for second in range(0, seconds, EVERY):
            self._room.step()
            self.world.publish("room/desk", json.dumps(self._room.read()).encode())
            for _ in range(rate * EVERY or 1):
                if rate:
                    self.world.publish("radar", b'{"distance": 1.5}')
                self.world.run(1 / rate if rate else EVERY)
            status_of(self._config, "office")  # as a page that is open reads it
            if labels and second % LABEL_EVERY == 0:
                self.world.publish("hb/office/answer", self._room.truth.encode())
            for thread in threading.enumerate():
                if thread.name == "good-copy":
                    thread.join()
            if second % WRITEBACK == 0:
                self._write_back()

    def _write_back(self) -> None:
        for path in self.folder.glob("state/**/*.db*"):
            with path.open("rb") as file:
                os.fsync(file.fileno())


def virtual(days: float, hours: int) -> None:
    with TemporaryDirectory(dir=".") as folder:
        site = VirtualSite(Path(folder))
        clock = SimpleNamespace(monotonic=lambda: site.world.now)  # good copies go by it
        with closing(site.world), patch.object(on_disk, "time", clock):
            site.start()
            site.run(int(days * DAY), 0, labels=True)
            for case, (rate, labels) in CASES.items():
                before = psutil.Process().io_counters().write_bytes
                site.run(seconds := hours * 3600, rate, labels)
                show(case, {"both": psutil.Process().io_counters().write_bytes - before}, seconds)


@click.command(help=__doc__)
@click.option("--days", type=click.FloatRange(0), default=3, show_default=True, help="To age the files, virtually.")
@click.option("--hours", type=click.IntRange(1), default=6, show_default=True, help="Of virtual time, for each case.")
@click.option("--live", "minutes", type=click.IntRange(1), metavar="MINUTES", help="Measure real processes instead.")
def main(days: float, hours: int, minutes: int | None) -> None:
    if minutes:
        live(minutes)
    else:
        virtual(days, hours)


if __name__ == "__main__":
    main()
