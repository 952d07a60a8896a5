"""`agent.toml`, as inert data: loading it starts no thread, opens no connection and runs none of the user's code."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hb_runtime import config_file, many, plugins
from hb_runtime.config_file import SettingError, convert, inside
from hb_runtime.errors import BadInput
from hb_runtime.home_assistant.server import NO_TABLE, Server, ServerTable
from hb_runtime.mqtt.broker import Broker
from hb_runtime.program_file import ProgramFile
from protocol import limits
from protocol.topics import DEFAULT_PREFIX, Topics, check_name, check_prefix

from .core import Setup
from .inputs import SensorConfig, parse_sensor
from .learning.base import Feature
from .learning.user_rules import RuleSettings, parse_rule, parse_when
from .store import path_of
from .user_learner import find_learner


class _File(ProgramFile):
    """Holds the keys at the top of the file."""

    prefix: str = DEFAULT_PREFIX
    home_assistant: ServerTable | None = None
    agent: dict[str, Any] = msgspec.field(default_factory=dict)


class _AgentTable(msgspec.Struct, forbid_unknown_fields=True):
    """Holds the keys of an `[agent.NAME]`, before its sensors and rules are checked."""

    task: str
    sensor: dict[str, Any] = {}
    rule: dict[str, Any] = {}
    key: str | None = None
    share_readings: bool = False
    share_traces: bool = False
    only_when: str | None = None
    start_from: str | None = None
    each: Any = None  # gone by now, but named so that a misspelling of it gets its suggestion


@dataclass(frozen=True)
class AgentConfig:
    """Holds one checked `[agent.NAME]`."""

    name: str
    task: str
    sensors: dict[str, SensorConfig]
    rules: dict[str, RuleSettings]
    start_from: str | None
    inert: Setup  # without the user's code

    def load_setup(self, folder: Path = Path()) -> Setup:
        """What the agent's core needs. This imports the user's rules from `folder`. Raises ValueError."""
        names, rules = [feature.name for feature in self.inert.features], {}
        for rule, settings in self.rules.items():
            with inside(f"rule.{rule}"):
                rules[rule] = parse_rule(settings, names, partial(plugins.load, folder=folder))
        return replace(self.inert, rules=rules, find_learner=partial(find_learner, folder=folder))


@dataclass(frozen=True)
class Config:
    """Holds one checked `agent.toml`."""

    broker: Broker
    prefix: str
    state_dir: Path
    agents: dict[str, AgentConfig]  # by name, or by "task/name" where `each` gives many agents one name
    path: Path = Path("agent.toml")
    table: dict[str, Any] = field(default_factory=dict, repr=False)  # as written; to change it, `parse` an edited copy
    home_assistant_server: Server | None = None

    @property
    def availability(self) -> str:
        first = next(iter(self.agents.values()))
        return Topics(self.prefix, first.task).availability(first.name)

    def state_to_copy(self, agent: AgentConfig) -> Path | None:
        """The file that an agent's `start_from` means, or None if that agent is as new as this one. Raises BadInput."""
        like = agent.start_from or ""
        task, _, name = like.partition("/")
        name = name or agent.name
        path = self.path.parent / like if like.endswith(".db") else path_of(self.state_dir, task, name)
        if path.exists() and (task, name) != (agent.task, agent.name):
            return path
        if any((each.task, each.name) == (task, name) for each in self.agents.values()):
            return None
        way_out = 'name a task with an agent of this name, or "task/agent", or the .db file of an agent'
        raise BadInput(f"{self.path}: agent.{agent.name}.start_from: there is no {path}; {way_out}")


def load(path: Path) -> Config:
    """Raises BadInput."""
    return parse(config_file.read(path, "name your config, or write one with: edge-agent init"), path)


def parse(table: dict[str, Any], path: Path) -> Config:
    """Check a table as if it were the file at `path`, which need not exist. Raises BadInput."""
    folder = path.parent
    with config_file.in_file(path):
        file = convert(table, _File)
        with inside("prefix"):
            check_prefix(file.prefix)
        if not file.agent:
            raise SettingError("agent", "there is none; add a table such as [agent.desk]")
        with inside("home_assistant"):
            server = file.home_assistant.locate(folder) if file.home_assistant else None
        agents: dict[str, AgentConfig] = {}
        for written, template in file.agent.items():
            with inside(f"agent.{written}"):
                file.refuse_inside(template)
                for name, settings in many.expand(written, template):
                    agent = parse_agent(name, settings, folder)
                    for sensor, config in agent.sensors.items():
                        if config.kind == "entity" and not server:
                            raise SettingError(f"sensor.{sensor}", NO_TABLE)
                    listed = f"{agent.task}/{name}" if many.is_many(template) and name == written else name
                    if listed in agents or (agent.task, name) in ((each.task, each.name) for each in agents.values()):
                        way_out = 'let the machines in "each" differ in their task or their name, as in task = "{name}"'
                        raise ValueError(f'the agent "{listed}" is there twice; {way_out}')
                    agents[listed] = agent
        return Config(file.find_broker(folder), file.prefix, file.find_state(folder), agents, path, table, server)


def parse_agent(name: str, raw: object, folder: Path) -> AgentConfig:
    """One `[agent.NAME]`. Raises ValueError."""
    check_name(name)
    table = convert(raw, _AgentTable)
    with inside("task"):
        check_name(table.task)
    sensors: dict[str, SensorConfig] = {}
    rules = {}
    for sensor, settings in table.sensor.items():
        if table.key and isinstance(settings, dict) and ("mqtt" in settings or "serial" in settings):
            settings = {"key": table.key} | settings
        with inside(f"sensor.{sensor}"):
            for suffix, part in parse_sensor(settings, folder).parts().items():
                if sensors.setdefault(sensor + suffix, part) is not part:
                    raise ValueError(f'"{sensor + suffix}" is both a sensor and a measure of a waveform; rename it')
    with inside("sensor"):
        features = _features_of(sensors)
    names = [feature.name for feature in features]
    for rule, settings in table.rule.items():
        with inside(f"rule.{rule}"):
            rules[rule] = convert(settings, RuleSettings)
            parse_rule(rules[rule], names, partial(plugins.find, folder=folder))
    with inside("only_when"):
        only_when = None if table.only_when is None else parse_when(table.only_when, names)
    sensor_of = {own + suffix: own for own, each in sensors.items() for suffix in each.options.features.ranges}
    traced = tuple(sensors) if table.share_traces else ()
    inert = Setup(name, features, {}, table.share_readings, only_when=only_when, sensor_of=sensor_of, traced=traced)
    return AgentConfig(name, table.task, sensors, rules, table.start_from, inert)


def _features_of(sensors: dict[str, SensorConfig]) -> tuple[Feature, ...]:
    if not sensors:
        raise ValueError('there is none; add one such as sensor.co2 = { mqtt = "desk", field = "co2" }')
    features = tuple(
        Feature(name + suffix, bounds, sensor.options.features.period)
        for name, sensor in sensors.items()
        for suffix, bounds in sensor.options.features.ranges.items()
    )
    if len(features) > limits.FEATURES:
        raise ValueError(f"{len(features)} features are over {limits.FEATURES}; share them among more agents")
    for name, count in Counter(feature.name for feature in features).items():
        if count > 1:
            raise ValueError(f'"{name}" is both a sensor and a feature of another sensor; rename it')
    return features
