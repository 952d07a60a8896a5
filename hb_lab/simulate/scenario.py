"""One seed: a storm of faults, then calm in which all must come right, and last a second gateway and a namesake."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

from aggregator import config as gateway_config
from aggregator import store as task_store
from aggregator.running.task_runner import TaskRunner
from edge_agent import config as agent_config
from edge_agent import store as agent_store
from edge_agent.run import open_agent
from hb_maths import checkpoints
from hb_runtime.environment import Environment
from hb_runtime.mqtt.broker import Broker
from protocol.topics import DEFAULT_PREFIX, Topics

from .agent_watch import AgentWatch
from .disk import Disk
from .faults import Faults
from .gateway_watch import BATCH, Broken, GatewayWatch, expect
from .ledger import FEATURE, Device
from .network import ENDS, Host, Network, Observer, Weather
from .person import Person

STORM = 1800.0  # seconds
CALM = 100.0  # seconds for delayed messages to arrive, and for everybody to catch up
FAULTS = 40  # in a storm
SLOW_LABEL = 0.15  # seconds that a slow agent takes to learn a label

_TOPICS, _NOWHERE = Topics(DEFAULT_PREFIX, "office"), Broker("", 0)
_TASK = {
    "classes": ["empty", "occupied"],
    "every": "25s",
    "keep": "5m",
    "teaching": {"expire": "20m", "keep_timed": "2m", "keep_keyed": "2m"},
}


@dataclass(frozen=True)
class Outcome:
    """The result of one seed."""

    seed: int
    failure: str | None
    tally: Counter[str]
    story: list[str]


def simulate(seed: int) -> Outcome:
    network, failure = Network(Random(seed)), None
    logging.disable()
    try:
        # A run has too few labels for a correction to go back past the checkpoints, unless their reach is cut.
        short_reach = network.random.random() < 0.3
        spacing, reach = (2, 2) if short_reach else (checkpoints.SPACING, checkpoints.REACH)
        with patch.multiple(checkpoints, SPACING=spacing, REACH=reach):
            _Scenario(network).play()
    except Broken as broken:
        failure = str(broken)
    except Exception as error:
        failure = f"a program failed: {error!r}"
    finally:
        logging.disable(logging.NOTSET)
    return Outcome(seed, failure and f"at {network.now:.3f} s, {failure}", network.tally, network.story)


class _Scenario(Observer):
    """Sets up the programs of one seed, and takes them through its phases."""

    def __init__(self, network: Network) -> None:
        self._network, random = network, network.random
        choices = {"budget": ("all", "20/day", "10/hour"), "fuser": ("stacked-hedge", "hedge")}
        settings = gateway_config.parse_task(_TASK | {key: random.choice(each) for key, each in choices.items()})
        self._config = gateway_config.Config(_NOWHERE, _TOPICS.prefix, Path(), Path(), {_TOPICS.task: settings})
        self._faults, self._person = Faults(network), Person(network, _TOPICS, settings)
        self._gateway = GatewayWatch(network, self._add_gateway(), _TOPICS, settings, self._person)
        names = ("desk", "hall", "loft")[: random.randint(1, 3)]
        devices = {name: Device(random.choice((0, 0, SLOW_LABEL))) for name in names}
        self._agents = [
            AgentWatch(network, self._add_agent(name, device), device, self._gateway, settings)
            for name, device in devices.items()
        ]
        self._residents = list(network.hosts)
        network.observers = [self._gateway, *self._agents, self]

    def play(self) -> None:
        self._storm()
        self._calm()
        self._newcomers()

    def befell(self, host: Host | None, event: str) -> None:
        if host and host in self._residents:
            expect(event != "yields", 8, f"{host.name} has yielded, though it was there first")
            if event in ENDS:
                self._faults.revive(host)
            elif event == "has a full disk" and host is self._gateway.host:  # so that answers meet it
                self._network.later(0, partial(self._person.load, self._person.latest_rounds()))

    def _load_around_a_restore(self) -> None:
        """Results are loaded after a backup, and again once the gateway is restored from it."""
        network, gateway = self._network, self._gateway.host
        load = partial(self._person.load, self._person.latest_rounds())
        self._faults.strike("backup", gateway)
        load()
        network.later(30, partial(self._faults.strike, "restore", gateway))
        network.later(30 + network.random.uniform(0, 60), load)

    def _storm(self) -> None:
        """Each seed leaves out some kinds of fault, so that the others are not hidden behind them."""
        network, random = self._network, self._network.random
        network.weather = Weather(*(random.choice((0, 0.02, 0.15)) for _ in range(3)))
        kinds = {kind: often for kind, (_, often) in self._faults.kinds.items() if random.random() < 0.7}
        for kind in random.choices([*kinds, "crash"], [*kinds.values(), 1], k=FAULTS):
            host = random.choice([self._gateway.host, *network.hosts])
            network.later(random.uniform(0, STORM), partial(self._faults.strike, kind, host))
        if random.random() < 0.5:
            network.later(random.uniform(0, STORM - 100), self._load_around_a_restore)
        for host in network.hosts:
            network.later(random.uniform(0, 5), partial(network.start, host))
        network.run(STORM)

    def _calm(self) -> None:
        network = self._network
        network.weather = Weather()
        self._faults.mend_all()
        self._person.starts_spans = False  # one would still be giving labels when they are counted
        network.run(CALM)
        self._person.awake = False
        network.run(CALM + BATCH)
        self._gateway.read_log()
        self._gateway.check_tidy()
        self._check_in_step()
        for agent in self._agents:
            agent.check_tidy()
        network.tally["labels"] = len(self._gateway.log)

    def _newcomers(self) -> None:
        newcomers = self._add_gateway(), self._add_agent("desk", Device())
        for host in newcomers:
            host.name = f"a second {host.name}"
            self._network.later(self._network.random.uniform(0, 5), partial(self._network.start, host))
        self._network.run(10)
        for host in newcomers:
            expect(host.displaced, 8, f"{host.name} has not yielded")
        self._check_in_step()

    def _check_in_step(self) -> None:
        gateway, labels = self._gateway.host.node, len(self._gateway.log)
        assert isinstance(gateway, TaskRunner)
        expect(not gateway.report.fault, 6, "a disk that has room again is not used")
        for agent in self._agents:
            name, shown = agent.host.name, gateway.report.agents.get(agent.host.name)
            expect(shown and shown.online, 2, f"{name} is not back in the task")
            applied = {shown.labels_applied if shown else 0, agent.progress.applied if agent.progress else 0}
            expect(applied == {labels}, 1, f"{name} has applied {min(applied)} of {labels} labels")
            agent.check_learnt()

    def _add_gateway(self) -> Host:
        disk = Disk(task_store.MIGRATIONS, self._network.tally)

        def assemble(env: Environment) -> TaskRunner:
            runner = TaskRunner(self._config, _TOPICS.task, env, show_after=1.0)
            runner.set_watched(self._network.random.random() < 0.3)
            return runner

        self._network.hosts.append(Host("gateway", disk, assemble, _TOPICS.availability()))
        return self._network.hosts[-1]

    def _add_agent(self, name: str, device: Device) -> Host:
        agent = agent_config.parse_agent(name, {"task": _TOPICS.task, "sensor": {FEATURE: {"mqtt": name}}}, Path())
        rules, threads = {"own": lambda _reading: None}, {"own": device.submit}
        setup = replace(agent.load_setup(), find_learner=lambda _: device.learner, rules=rules, threads=threads)
        config = agent_config.Config(_NOWHERE, _TOPICS.prefix, Path(), {name: agent})
        disk = Disk(agent_store.MIGRATIONS, self._network.tally)
        device.host = Host(name, disk, partial(open_agent, config, setup, device), config.availability)
        self._network.hosts.append(device.host)
        return device.host
