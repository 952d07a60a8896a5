"""Recorded states in place of an agent's devices. No device is touched, and the features are the live ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from edge_agent.features.sensor import Sensor
from edge_agent.inputs import Inputs, SensorConfig
from edge_agent.inputs.base import MeasuredOptions, NoValue
from edge_agent.inputs.mqtt import MqttOptions, Subscriber
from hb_runtime.environment import Environment
from hb_runtime.readings.quantities import Mark, read_quantity
from protocol.documents import Payload

from .entities import is_inverted, saw_raw_values
from .states import History

# No live sensor has it, so a live agent takes over a recorded sensor's unit, and none of its old values.
FINGERPRINT = -1

_OPPOSITE = {"on": "off", "off": "on"}

Feeds = dict[str, list[Callable[[str, float], None]]]  # by entity; each takes a state and the time


class RecordedInputs(Inputs):
    """Connects sensors to the entities of a history. Only a clock keeps its own input."""

    def __init__(self, history: History, entities: Mapping[int, str], feeds: Feeds, env: Environment) -> None:
        """`entities` is by the id of a sensor's config. Each sensor that has one adds itself to `feeds`."""
        super().__init__(Path(), env)
        self._history, self._entities, self._feeds = history, entities, feeds

    def add(self, name: str, config: SensorConfig) -> Sensor:
        options = config.options
        if not isinstance(options, MeasuredOptions):
            return super().add(name, config)
        # A recorder that keeps only changes, or samples seldom, says nothing of a device's silence.
        lasts = self._history.changes_only and options.when_silent is None
        settings = replace(options.features, max_age=None if lasts else options.max_age, health=False)
        sensor = Sensor(name, settings, FINGERPRINT)
        sensor.listen(True, self._env.now())
        if entity := self._entities.get(id(config)):
            sensor.reader.notation.mark = _mark_of(self._history, entity)
            self._feeds.setdefault(entity, []).append(_Feed(sensor, config, options, entity).take)
        return sensor


class _Feed:
    """Reports an entity's states to one sensor. A state is the value itself, or the whole JSON that held it."""

    def __init__(self, sensor: Sensor, config: SensorConfig, live: MeasuredOptions, entity: str) -> None:
        self._sensor, self._live, self._inverted = sensor, live, is_inverted(config, entity)
        self._subscriber = Subscriber(sensor, live) if isinstance(live, MqttOptions) else None
        raw, picks = saw_raw_values(config), live.field is not None or live.query is not None
        self._bare = MeasuredOptions(
            scale=live.scale if raw else 1.0, pattern=live.pattern if raw and not picks else None
        )

    def take(self, state: str, now: float) -> None:
        try:
            if not state.startswith(("{", "[")):
                self._bare.feed(self._sensor, _OPPOSITE.get(state, state) if self._inverted else state, now)
            elif self._subscriber:
                self._subscriber.receive(Payload(state.encode()), False, now)
            else:
                self._live.feed(self._sensor, state.encode(), now)
        except NoValue as error:
            if not self._subscriber:  # on a topic, a message without the value leaves it as it was
                self._sensor.report(None, now, problem=str(error))


def _mark_of(history: History, entity: str) -> Mark | None:
    found = (read_quantity(state) for _, state in history.states[entity] if "," in state)
    return next((next(iter(each.by_mark)) for each in found if each and len(each.by_mark) == 1), None)
