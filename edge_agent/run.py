"""Agents live: their cores joined to inputs, stores and the broker."""

from hb_runtime.config_file import in_file, inside
from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode, Node
from hb_runtime.mqtt.link import Link
from hb_runtime.service import Service
from hb_runtime.store.journal import Journal
from protocol.errors import Displaced
from protocol.topics import Topics

from .config import Config
from .core import Agent, Setup
from .features.readings import Readings
from .inputs import Inputs
from .source import Source
from .store import MIGRATIONS, path_of

SAVE_EVERY = 60.0  # seconds of the sensors' history that a crash may lose


class HistorySaver(IdleNode):
    """Keeps the history of one agent's sensors over a restart."""

    def __init__(self, readings: Readings, journal: Journal, env: Environment) -> None:
        self._readings, self._journal, self._wall = readings, journal, env.wall
        if past := journal.get("sensors"):
            readings.load(past, env.now(), env.wall())
        self._save_at = env.now() + SAVE_EVERY

    def next_wake(self) -> float:
        return self._save_at

    def wake(self, now: float) -> None:
        self._save_at = now + SAVE_EVERY
        self._save(now, stopping=False)

    def stop(self, now: float) -> None:
        self._save(now, stopping=True)

    def _save(self, now: float, *, stopping: bool) -> None:
        self._journal.put("sensors", self._readings.dump(now, self._wall(), stopping=stopping))
        self._journal.db.flush()  # it reaches the disk with the agent's next sync


class KeyedNotifier(IdleNode):
    """Tells an agent of each message for its keyed sensors, since a round may be waiting for that measurement."""

    def __init__(self, agent: Agent, topics: list[str]) -> None:
        self.routes = dict.fromkeys(topics, lambda _topic, _payload, _retained, now: agent.measured(now))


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


def assemble(config: Config, env: Environment) -> list[Node]:
    inputs = Inputs(config.path.parent, env)
    nodes: list[Node] = []
    for setup, readings in prepare(config, inputs):
        journal = _open_journal(config, setup, env)
        agent = _agent(config, setup, readings, journal, env)
        nodes += [agent, HistorySaver(readings, journal, env)]
        sensors = config.agents[setup.name].sensors.values()
        if topics := [each.topic for each in sensors if each.topic and each.options.features.keep]:
            nodes.append(KeyedNotifier(agent, topics))
    return [*inputs.start(), *nodes]  # inputs come first, so that an agent hears of a value after its sensor has it


def open_agent(config: Config, setup: Setup, source: Source, env: Environment) -> Agent:
    """One agent of `config`, with its readings from `source` in place of its sensors."""
    return _agent(config, setup, source, _open_journal(config, setup, env), env)


def _open_journal(config: Config, setup: Setup, env: Environment) -> Journal:
    return Journal(env.database(path_of(config.state_dir, config.agents[setup.name].task, setup.name), MIGRATIONS))


def _agent(config: Config, setup: Setup, source: Source, journal: Journal, env: Environment) -> Agent:
    topics, will = Topics(config.prefix, config.agents[setup.name].task), config.availability
    return Agent(setup, topics, will=will, source=source, journal=journal, send=env.send, draw=env.draw)


def run(config: Config) -> None:
    service = Service()
    link = Link(config.broker, availability=config.availability)
    env = Environment(link.send)
    with env.cleanup:
        service.run(link, assemble(config, env), fatal=(Displaced,))
