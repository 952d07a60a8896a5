"""`hb-lab demo --live`: a simulated room, real agents, a real gateway and its page."""

import importlib.util
import json
import random
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import click

from aggregator.web.server import LIBRARIES
from hb_runtime.errors import Failure, how_to_install
from hb_runtime.mqtt.local_broker import LOOPBACK, START_WAIT, free_port, local_broker
from protocol import public
from protocol.topics import DEFAULT_PREFIX, Topics

from .live import LiveSite

TASK = "simulated-room"
ROUND = 2.0  # seconds
SCENE = 2  # rounds; time enough to read what is going on


class Scene(NamedTuple):
    """What goes on becomes the key of its rounds, so the page shows it to the visitor. The agents cannot read it."""

    story: str
    co2: float
    lux: float
    sound: float


SCENES = (
    Scene("Nobody in, lights off", 430, 5, 30),
    Scene("Nobody in, lights left on", 450, 420, 31),
    Scene("Nobody in, a noisy street", 440, 60, 58),
    Scene("Somebody is reading", 720, 450, 35),
    Scene("Two people are talking", 980, 480, 60),
    Scene("Somebody is watching a film", 760, 25, 55),
)
AGENTS = {"desk": "co2", "ceiling": "lux", "shelf": "sound", "cellar": "temperature"}


def run() -> None:
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        raise Failure(f"--live shows the page, which needs the extra web; {how_to_install('web')}")
    address = f"{LOOPBACK}:{free_port()}"
    with local_broker() as (broker, _), closing(LiveSite(broker)) as site:
        _start(site, address)
        _wait_for_page(address, site)
        click.echo(
            "This room is simulated, and so are its four sensors. The agents and the gateway are real.\n\n"
            f"Open http://{address}/tasks/{TASK}\n\n"
            "Each question says what was going on. Answer whether the room was empty or occupied (keys 1 and 2).\n"
            "The agents see only CO2, light, sound and a cellar's temperature. Watch the decisions come right.\n"
            "Ctrl-C ends it, and nothing is kept."
        )
        with suppress(KeyboardInterrupt):
            _play(site)


def rounds(draw: random.Random) -> Iterator[tuple[str, dict[str, float]]]:
    """Each round's key and sensor values, without end. Every scene has its turn before any comes again."""
    while True:
        for scene in draw.sample(SCENES, len(SCENES)):
            for _ in range(SCENE):
                co2, lux, sound = (level * draw.gauss(1, 0.06) for level in scene[1:])
                values = {"co2": co2, "lux": lux, "sound": sound, "temperature": draw.gauss(12, 0.5)}
                yield scene.story, values


def _start(site: LiveSite, address: str) -> None:
    # A visitor stays for minutes, so the budget and the share of spot checks are far above a real task's.
    task = {"classes": ["empty", "occupied"], "budget": "15/minute", "spot_checks": 0.4}
    site.gateway({TASK: task}, web=address)
    agents = {
        name: {"task": TASK, "sensor": {sensor: {"mqtt": "room", "field": sensor}}} for name, sensor in AGENTS.items()
    }
    site.agents("agents", agents)


def _wait_for_page(address: str, site: LiveSite) -> None:
    direct, give_up = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + START_WAIT
    while time.monotonic() < give_up:
        site.check()
        with suppress(OSError), direct.open(f"http://{address}/api/tasks/{TASK}", timeout=START_WAIT) as reply:
            if len(json.load(reply)["agents"]) == len(AGENTS):
                return
        time.sleep(0.1)
    raise Failure(f"the page did not come up; the gateway said: {site.log('gateway').strip()[-300:]}")


def _play(site: LiveSite) -> None:
    trigger = Topics(DEFAULT_PREFIX, TASK)["trigger"]
    for key, values in rounds(random.Random()):
        site.publish("room", public.encode(values))
        site.publish(trigger, public.encode({"key": key}))
        site.idle(ROUND)
        site.check()
