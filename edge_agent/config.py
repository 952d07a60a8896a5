"""`agent.toml`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from hb_runtime import config_file, plugins
from hb_runtime.config_file import SettingError, convert, inside
from hb_runtime.mqtt.broker import Broker
from hb_runtime.program_file import ProgramFile
from protocol.topics import DEFAULT_PREFIX, Topics, check_name, check_prefix

from .core import Setup
from .learning.given import RuleSettings, parse_rule
from .readings import Readings
from .sensors import parse_sensor
from .user_learner import find_learner


class _File(ProgramFile):
    prefix: str = DEFAULT_PREFIX
    agent: dict[str, Any] = field(default_factory=dict)


class _AgentTable(Struct, forbid_unknown_fields=True):
    task: str
    sensor: dict[str, Any] = {}
    rule: dict[str, Any] = {}
    key: str | None = None
    share_readings: bool = False


@dataclass(frozen=True)
class AgentConfig:
    task: str
    setup: Setup
    readings: Readings


@dataclass(frozen=True)
class Config:
    broker: Broker
    prefix: str
    state_dir: Path
    agents: dict[str, AgentConfig]

    @property
    def availability(self) -> str:
        name, first = next(iter(self.agents.items()))
        return Topics(self.prefix, first.task).availability(name)


def load(path: Path) -> Config:
    """Raises BadInput."""
    table, folder = config_file.read(path, "name your config, or write one with: edge-agent init"), path.parent
    with config_file.in_file(path):
        file = convert(table, _File)
        with inside("prefix"):
            check_prefix(file.prefix)
        if not file.agent:
            raise SettingError("agent", "there is none; add a table such as [agent.desk]")
        agents = {}
        for name, settings in file.agent.items():
            with inside(f"agent.{name}"):
                file.refuse_inside(settings)
                agents[name] = parse_agent(name, settings, folder)
        return Config(file.find_broker(folder), file.prefix, file.find_state(folder), agents)


def parse_agent(name: str, raw: object, folder: Path) -> AgentConfig:
    """One `[agent.NAME]`. Raises ValueError."""
    check_name(name)
    table = convert(raw, _AgentTable)
    with inside("task"):
        check_name(table.task)
    sensors, rules = {}, {}
    for sensor, settings in table.sensor.items():
        if table.key and isinstance(settings, dict) and "mqtt" in settings:
            settings = {"key": table.key} | settings
        with inside(f"sensor.{sensor}"):
            sensors[sensor] = parse_sensor(settings, folder)
    if not sensors:
        raise SettingError("sensor", 'there is none; add one such as sensor.co2 = { mqtt = "desk", field = "co2" }')
    with inside("sensor"):
        readings = Readings(sensors)
    features = [feature.name for feature in readings.features]
    for rule, settings in table.rule.items():
        with inside(f"rule.{rule}"):
            rules[rule] = parse_rule(convert(settings, RuleSettings), features, partial(plugins.load, folder=folder))
    setup = Setup(name, readings.features, rules, table.share_readings, partial(find_learner, folder=folder))
    return AgentConfig(table.task, setup, readings)
