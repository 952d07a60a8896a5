"""Where values come from. An input polls or is pushed values, and reports them with their time to its sensors.

A new kind is one file and one line in KINDS. Loading its keys imports no library: only making its input does.
"""

import json
import pkgutil
import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import convert, inside, suggest
from hb_runtime.environment import Environment
from hb_runtime.errors import require
from hb_runtime.home_assistant.server import Server

from .base import Input, MeasuredOptions, Options
from .waveform import Measure

KINDS = {  # the key that marks a kind in a sensor's table, the class of its keys, and its input
    "mqtt": ("mqtt:MqttOptions", "mqtt:MqttInput"),
    "entity": ("entity:EntityOptions", "entity:EntityInput"),
    "file": ("file:FileOptions", "file:FileInput"),
    "onewire": ("onewire:OneWireOptions", "onewire:OneWireInput"),
    "command": ("command:CommandOptions", "command:CommandInput"),
    "python": ("python:PythonOptions", "python:PythonInput"),
    "modbus": ("modbus:ModbusOptions", "modbus:ModbusInput"),
    "opcua": ("opcua_options:OpcUaOptions", "opcua:OpcUaInput"),
    "serial": ("serial:SerialOptions", "serial:SerialInput"),
    "clock": ("clock:ClockOptions", "clock:ClockInput"),
}
# No value depends on these.
_KEEP_THE_PAST = {"stats", "range", "every", "timeout", "keep", "health", "login", "security", "plain_password"}


@dataclass(frozen=True)
class SensorConfig:
    """Holds one checked `sensor.NAME`."""

    kind: str
    options: Options
    fingerprint: int  # of the keys that give its values their meaning

    @property
    def topic(self) -> str | None:
        """The topic filter that it listens to, if it depends on the broker."""
        return getattr(self.options, "mqtt", None)

    def parts(self) -> dict[str, "SensorConfig"]:
        """The sensors that this line stands for, by the suffix of their names. A waveform has one for each measure."""
        options = self.options
        if not isinstance(options, MeasuredOptions) or not (waveform := options.waveform):
            return {"": self}
        measures = (Measure(waveform.rate, waveform.bands, name, options.scale) for name in waveform.measures)
        return {
            f".{each.name}": SensorConfig(self.kind, replace(options, waveform=each, scale=1.0), self.fingerprint)
            for each in measures
        }


def parse_sensor(table: object, folder: Path) -> SensorConfig:
    """Check one sensor's table, whose kind is told by its key. Raises ValueError."""
    if not isinstance(table, dict) or not table:
        raise ValueError('expected a table, such as { mqtt = "zigbee2mqtt/desk", field = "co2" }')
    kinds = [kind for kind in KINDS if kind in table]
    if not kinds:
        known = {key for kind in KINDS for key in _options_class(kind).__struct_fields__}
        stray = next((key for key in table if key not in known), "")
        problem = f'unknown key "{stray}"' if stray else "no key says where its values come from"
        raise ValueError(f"{problem}; {suggest(stray, KINDS)}")
    if len(kinds) > 1:
        raise ValueError(f'"{kinds[0]}" and "{kinds[1]}" cannot be one sensor; make it two')
    options = convert(table, _options_class(kinds[0]))
    options.check(folder)
    meaning = json.dumps({key: table[key] for key in table.keys() - _KEEP_THE_PAST}, sort_keys=True, default=str)
    return SensorConfig(kinds[0], options, zlib.crc32(meaning.encode()))


class Inputs:
    """Connects a program's sensors to its inputs. Sensors with one source share an input, even across agents."""

    def __init__(self, folder: Path, env: Environment, home_assistant: Server | None = None) -> None:
        self._folder, self._env, self._home_assistant = folder.absolute(), env, home_assistant
        self._by_source: dict[tuple[str, Hashable], Input[Any]] = {}

    def add(self, name: str, config: SensorConfig) -> Sensor:
        """This may import a user's code, and starts nothing. Raises ValueError."""
        source = config.kind, config.options.source
        if source not in self._by_source:
            with inside(config.kind):
                kind = require(f"{__name__}.{KINDS[config.kind][1]}", config.kind)
                self._by_source[source] = kind(config.options, self._folder, self._env, self._home_assistant)
        sensor = Sensor(name, config.options.features, config.fingerprint)
        self._by_source[source].add(sensor, config.options)
        return sensor

    def start(self) -> list[Input[Any]]:
        """Returns the inputs, which are nodes for the program's loop. The environment's cleanup ends them too."""
        for each in self._by_source.values():
            self._env.cleanup.callback(each.stop, self._env.now())
            each.start()
        return list(self._by_source.values())


def _options_class(kind: str) -> type[Options]:
    found: type[Options] = pkgutil.resolve_name(f"{__name__}.{KINDS[kind][0]}")
    return found
