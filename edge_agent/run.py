"""Agents live: their cores joined to sensors, stores and the broker."""

from functools import partial

from hb_runtime.environment import Environment
from hb_runtime.loop import Node
from hb_runtime.mqtt.link import Link
from hb_runtime.service import Service
from hb_runtime.store.journal import Journal
from protocol.errors import Displaced
from protocol.topics import Topics

from .config import AgentConfig, Config
from .core import Agent
from .readings import Readings
from .source import Source
from .store import MIGRATIONS, path_of

SAVE_EVERY = 60.0  # seconds of the sensors' past that a crash may lose


class Sensing:
    """The node that feeds one agent's MQTT sensors, and keeps the past of all its sensors over a restart."""

    def __init__(self, readings: Readings, agent: Agent, journal: Journal, env: Environment) -> None:
        self._readings, self._agent, self._journal, self._wall = readings, agent, journal, env.wall
        if past := journal.get("sensors"):
            readings.load(past, env.now(), env.wall())
        self._save_at = env.now() + SAVE_EVERY
        self.routes = {topic: partial(self._receive, topic) for topic in readings.topics}

    def connected(self, now: float) -> None:
        self._readings.link_back(now)

    def disconnected(self, now: float) -> None:
        self._readings.link_lost(now)

    def next_wake(self) -> float:
        return self._save_at

    def wake(self, now: float) -> None:
        self._save_at = now + SAVE_EVERY
        self._save(now, stopping=False)

    def stop(self, now: float) -> None:
        self._readings.stop()
        self._save(now, stopping=True)

    def _save(self, now: float, *, stopping: bool) -> None:
        self._journal.put("sensors", self._readings.dump(now, self._wall(), stopping=stopping))
        self._journal.db.flush()  # it reaches the disk with the agent's next sync

    def _receive(self, route: str, topic: str, payload: bytes, retained: bool, now: float) -> None:
        self._readings.receive(route, topic, payload, retained, now)
        self._agent.measured(now)


def assemble(config: Config, env: Environment) -> list[Node]:
    nodes: list[Node] = []
    for each in config.agents.values():
        journal = _open_journal(config, each, env)
        agent = _agent(config, each, each.readings, journal, env)
        nodes += [agent, Sensing(each.readings, agent, journal, env)]
        each.readings.start(env.wall)
    return nodes


def open_agent(config: Config, agent: AgentConfig, source: Source, env: Environment) -> Agent:
    return _agent(config, agent, source, _open_journal(config, agent, env), env)


def _open_journal(config: Config, agent: AgentConfig, env: Environment) -> Journal:
    return Journal(env.database(path_of(config.state_dir, agent.task, agent.setup.name), MIGRATIONS))


def _agent(config: Config, agent: AgentConfig, source: Source, journal: Journal, env: Environment) -> Agent:
    topics, will = Topics(config.prefix, agent.task), config.availability
    return Agent(agent.setup, topics, will=will, source=source, journal=journal, send=env.send, draw=env.draw)


def run(config: Config) -> None:
    service = Service()
    link = Link(config.broker, availability=config.availability)
    env = Environment(link.send)
    with env.cleanup:
        service.run(link, assemble(config, env), fatal=(Displaced,))
