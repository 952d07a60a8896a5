"""A gateway, three agents and the broker on five hosts, with packet loss and partitions. Needs root, ip and nft.

The hosts are network namespaces on a bridge of their own, which has no way to any other network.
Each round is due a second after the last, with a 1 s deadline. The teacher, beside the broker, answers every
question, and repeats an answer until it has the receipt.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from typing import NamedTuple

import click
import tomlkit
from rig import CLASSES, Rig

from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.local_broker import find_mosquitto
from hb_runtime.processes import Processes, exit_on_signals

AGENTS = ("desk", "door", "hall")
HOSTS = ("gateway", *AGENTS)
NETWORK = "10.77.0"  # the broker is .1
BROKER = Broker(f"{NETWORK}.1", 1883)
LATE = 2.1  # seconds after a decision's `time`, which is rounded down, by which the deadline has surely passed
PHASES: dict[str, dict[str, int]] = {  # per cent of packets lost, in each direction, on a host's link
    "no loss": {},
    "20 % loss at the agents": dict.fromkeys(AGENTS, 20),
    "20 % loss at the gateway too": dict.fromkeys(HOSTS, 20),
    "no loss again": {},
    "one agent cut off": {"hall": 100},
    "the gateway cut off": {"gateway": 100},
    "mended": {},
}


def namespace(host: str) -> str:
    return f"hb-{os.getpid()}-{host}"


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


@contextmanager
def network() -> Iterator[None]:
    """This process is already in a namespace of its own, which gets the bridge."""
    for words in ("link set lo up", "link add name hub up type bridge", f"addr add {BROKER.host}/24 dev hub"):
        ip(words)
    with ExitStack() as stack:
        for number, host in enumerate(HOSTS, 2):
            name = namespace(host)
            ip(f"netns add {name}")
            stack.callback(ip, f"netns del {name}")
            ip(f"link add name {host} up master hub type veth peer name eth0 netns {name}")
            ip(f"-n {name} addr add {NETWORK}.{number}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
        yield


def lose(shares: dict[str, int]) -> None:
    """Packets are dropped as they arrive, at both ends of a link, so that their sender is not told."""
    for number, host in enumerate(HOSTS, 2):
        drop = f"ip saddr {{peer}} numgen random mod 100 <= {shares[host] - 1} drop;" if host in shares else ""
        for inside, peer in ((f"ip netns exec {namespace(host)}", BROKER.host), ("", f"{NETWORK}.{number}")):
            chain = f"chain loss {{ type filter hook input priority 0; {drop.format(peer=peer)} }}"
            rules = f"add table ip {host}\nflush table ip {host}\ntable ip {host} {{\n{chain}\n}}\n"
            subprocess.run([*inside.split(), "nft", "-f", "-"], input=rules, text=True, check=True)


class Heard(NamedTuple):
    opened: float
    votes: int
    late: bool


class Teacher:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.decisions: list[Heard] = []
        self.unconfirmed: dict[int, str] = {}
        self.confirmed: set[int] = set()
        rig.listeners |= {"decision": self._decision, "question": self._question, "receipt": self._receipt}

    def live(self, seconds: int) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._rig.room.step()
            for agent in AGENTS:
                (self._rig.folder / "next").write_text(str(self._rig.room.read()["co2"]))
                (self._rig.folder / "next").replace(self._rig.folder / f"{agent}.sensor")
            for round in self.unconfirmed:
                self._answer(round)
            self._rig.idle(min(1, end - time.monotonic()))
        self._rig.check()

    def _answer(self, round: int) -> None:
        self._rig.send("hb/office/answer", {"round": round, "class": self.unconfirmed[round]})

    def _decision(self, _task: str, payload: bytes) -> None:
        decision = json.loads(payload)
        opened = datetime.fromisoformat(decision["time"]).timestamp()
        self.decisions.append(Heard(opened, len(decision["votes"]), time.time() > opened + LATE))

    def _question(self, _task: str, payload: bytes) -> None:
        if (round := json.loads(payload)["round"]) not in self.confirmed:
            self.unconfirmed.setdefault(round, self._rig.room.truth)
            self._answer(round)

    def _receipt(self, _task: str, payload: bytes) -> None:
        if (receipt := json.loads(payload))["ok"]:
            self.unconfirmed.pop(receipt["round"], None)
            self.confirmed.add(receipt["round"])


def start(rig: Rig, host: str, package: str, config: dict[str, object]) -> None:
    path = rig.folder / f"{host}.toml"
    path.write_text(tomlkit.dumps({"broker": rig.url, "state_dir": host, **config}))
    rig.start(host, ["ip", "netns", "exec", namespace(host), sys.executable, "-P", "-m", package, "run", path])


def row(name: str, cells: Iterable[object]) -> None:
    click.echo(f"{name:<30}" + "".join(f"{cell:>13}" for cell in cells))


def experiment(rig: Rig, seconds: int) -> None:
    teacher = Teacher(rig)
    teacher.live(1)
    task = {"classes": CLASSES, "every": "1s", "budget": "all"}
    start(rig, "gateway", "aggregator", {"web": False, "task": {"office": task}})
    for name in AGENTS:
        table = {"task": "office", "sensor": {"co2": {"file": f"{name}.sensor"}}}
        start(rig, name, "edge_agent", {"agent": {name: table}})
    rig.gather("office", len(AGENTS))
    starts = {}
    for phase, shares in PHASES.items():
        lose(shares)
        starts[phase] = math.ceil(time.time())
        teacher.live(seconds + 1)
    del rig.listeners["question"]
    teacher.live(5)

    row("", ("rounds due", "missed", "1 or 2 votes", "3 votes", "heard late"))
    for phase, first in starts.items():
        heard = [each for each in teacher.decisions if first <= each.opened < first + seconds and each.votes]
        full, late = sum(each.votes == len(AGENTS) for each in heard), sum(each.late for each in heard)
        row(phase, (seconds, max(0, seconds - len(heard)), len(heard) - full, full, late))
    status = rig.status("office")
    click.echo(f"answers: {len(teacher.confirmed)} confirmed, {len(teacher.unconfirmed)} never confirmed")
    click.echo(f"labels: {status['labels']} at the gateway, {max(0, len(teacher.confirmed) - status['labels'])} lost")
    for name, agent in status["agents"].items():
        click.echo(f"  {name}: {agent['labels_applied']} applied, {agent['labels_unlearnt']} of them without a reading")


@click.command(help=__doc__)
@click.option("--seconds", type=click.IntRange(1), default=60, show_default=True, help="Of each phase.")
def main(seconds: int) -> None:
    if os.geteuid() != 0 or not (mosquitto := find_mosquitto()):
        raise click.ClickException("this needs Mosquitto, and root to make network namespaces")
    if not os.environ.get("HB_UNSHARED"):
        os.execvpe("unshare", ["unshare", "--net", *sys.orig_argv], os.environ | {"HB_UNSHARED": "1"})
    exit_on_signals()
    with network(), closing(Processes()) as beside:
        config = beside.folder / "mosquitto.conf"
        config.write_text(f"listener 1883 {BROKER.host}\nallow_anonymous true\nset_tcp_nodelay true\nuser root\n")
        beside.start("mosquitto", [mosquitto, "-c", config])
        with closing(Rig(BROKER)) as rig:
            experiment(rig, seconds)


if __name__ == "__main__":
    main()
