"""Agents live: their cores joined to inputs, stores and the broker."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click

from hb_runtime.commands import config_argument
from hb_runtime.config_file import in_file, inside
from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode, Node
from hb_runtime.memory import MemoryTrimmer
from hb_runtime.mqtt.link import Link
from hb_runtime.service import Service
from hb_runtime.store import readers, warm_start
from hb_runtime.store.journal import Journal
from protocol.errors import Displaced
from protocol.topics import Topics

from .config import AgentConfig, Config, load
from .core import Agent, Setup
from .core.background_rules import Submit
from .features.readings import Readings
from .features.sensor import Sensor
from .inputs import Inputs
from .rule_thread import RuleThread
from .source import Source
from .store import MIGRATIONS, path_of

SAVE_EVERY = 60.0  # seconds between saves of the sensors' history
HABITS_EVERY = 6 * 3600.0  # seconds between saves of the sensors' habits, once these have had time to form


class HistorySaver(IdleNode):
    """Keeps the history of one agent's sensors over a restart."""

    def __init__(self, readings: Readings, journal: Journal, agent: Agent, env: Environment) -> None:
        self._readings, self._journal, self._wall = readings, journal, env.wall
        if past := journal.get("sensors"):
            readings.load(past, env.now(), env.wall())
        readings.load_habits(journal.get("habits") or {}, env.now(), env.wall())
        self._has_parts = any(sensor.settings.keep for sensor in readings.sensors)
        self._agent, agent.before_save = agent, self._join_save
        self._started = self._habits_at = env.now()
        self._save_at, self._silent = env.now() + SAVE_EVERY, self._silent_now()

    def next_wake(self) -> float:
        return self._save_at

    def wake(self, now: float) -> None:
        if now >= self._save_at:  # it may just have gone along with the agent's save
            self._save_at = now + SAVE_EVERY
            if self._has_parts or not self._agent.will_save:
                self._save(now, stopping=False)

    def stop(self, now: float) -> None:
        self._save(now, stopping=True)

    def _join_save(self, now: float) -> None:
        """Go along with the agent's own save, which spares the disk."""
        self._save_at = now + SAVE_EVERY + 1  # by when the next round of a timed task has come
        self._write(now, stopping=False)

    def _save(self, now: float, *, stopping: bool) -> None:
        self._write(now, stopping=stopping)
        with suppress(OSError):
            self._journal.sync()

    def _write(self, now: float, *, stopping: bool) -> None:
        self._journal.put("sensors", self._readings.dump(now, self._wall(), stopping=stopping))
        was_silent, self._silent = self._silent, self._silent_now()
        if stopping or self._silent != was_silent or now >= self._habits_at:
            self._habits_at = now + min(HABITS_EVERY, 3 * (now - self._started))
            self._journal.put("habits", self._readings.dump_habits(now, self._wall()))

    def _silent_now(self) -> list[bool]:
        return [sensor.tracker.habits.silent for sensor in self._readings.sensors]


class Notifier(IdleNode):
    """Tells an agent of each report of its sensors, since a round may be waiting for it, or be worth opening."""

    def __init__(self, agent: Agent, topics: dict[Sensor, str | None], env: Environment) -> None:
        """A sensor with a topic is fed on the loop, and the agent is told once all sensors have had the message."""
        heard = filter(None, topics.values())
        self.routes = dict.fromkeys(heard, lambda _topic, _payload, _retained, now: agent.measured(now))
        for sensor, topic in topics.items():
            if topic is None:
                sensor.measured = partial(env.soon, lambda: agent.measured(env.now()))


def prepare(config: Config, inputs: Inputs) -> list[tuple[Setup, Readings]]:
    """Import the user's code, and add each agent's sensors to `inputs`. It touches no state. Raises BadInput."""
    prepared = []
    for agent in config.agents.values():
        with in_file(config.path), inside(f"agent.{agent.name}"):
            sensors = []
            for name, sensor in agent.sensors.items():
                with inside(f"sensor.{name}"):
                    sensors.append(inputs.add(name, sensor))
            prepared.append((agent.load_setup(config.path.parent), Readings(sensors)))
    return prepared


def assemble(
    config: Config,
    env: Environment,
    thread_for: Callable[[str], Submit] | None = None,
    inputs_for: Callable[[Environment], Inputs] | None = None,
) -> list[Node]:
    """`thread_for` gives the thread of a Python rule. Without it, as on virtual time, rules run on the loop.

    `inputs_for` gives inputs that stand in for the real ones, and so hear no topics.
    """
    inputs = inputs_for(env) if inputs_for else Inputs(config.path.parent, env, config.home_assistant_server)
    nodes: list[Node] = []
    for each, (setup, readings) in zip(config.agents.values(), prepare(config, inputs), strict=True):
        journal = _open_journal(config, each, env)
        threads = {name: thread_for(rule.python) for name, rule in each.rules.items() if thread_for and rule.python}
        agent = _agent(config, each.task, replace(setup, threads=threads), readings, journal, env)
        topics = {sensor: None if inputs_for else each.sensors[sensor.name].topic for sensor in readings.sensors}
        nodes += [agent, HistorySaver(readings, journal, agent, env), Notifier(agent, topics, env)]
    return [*inputs.start(), *nodes]  # inputs come first, so that an agent hears of a value after its sensor has it


def open_agent(config: Config, setup: Setup, source: Source, env: Environment) -> Agent:
    """One agent of `config`, with its readings from `source` in place of its sensors."""
    agent = config.agents[setup.name]
    return _agent(config, agent.task, setup, source, _open_journal(config, agent, env), env)


def _open_journal(config: Config, agent: AgentConfig, env: Environment) -> Journal:
    journal = Journal(env.database(path_of(config.state_dir, agent.task, agent.name), MIGRATIONS))
    readers.share(journal.db)  # the hub's page draws traces from it

    def fill() -> None:
        if agent.start_from and (source := config.state_to_copy(agent)):
            warm_start.copy_learnt(source, journal)

    journal.fill = fill
    if warm_start.is_new(journal):
        fill()
    return journal


def _agent(config: Config, task: str, setup: Setup, source: Source, journal: Journal, env: Environment) -> Agent:
    topics, will = Topics(config.prefix, task), config.availability
    health = source.health if isinstance(source, Readings) else None
    return Agent(
        setup,
        topics,
        will=will,
        source=source,
        journal=journal,
        send=env.send,
        draw=env.draw,
        clock=env.now,
        health=health,
        changes=source.take_events if isinstance(source, Readings) else tuple,
    )


def run(config: Config) -> None:
    service = Service()
    link = Link(config.broker, availability=config.availability)
    env = Environment(link.send, soon=service.soon)
    with env.cleanup:
        thread_for = cache(lambda _function: RuleThread().submit)  # so a shared function never runs twice at once
        service.run(link, [*assemble(config, env, thread_for), MemoryTrimmer()], fatal=(Displaced,))


@click.command("run", epilog="Example: edge-agent run agent.toml")
@config_argument("agent.toml")
def command(config: Path) -> None:
    """Run the agents in CONFIG until stopped."""
    run(load(config))
