"""Recorded states in place of an agent's devices. No device is touched, and the features are the live ones."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path

from edge_agent.features.sensor import Sensor
from hb_runtime.environment import Environment
from hb_runtime.virtual_time import World
from protocol.documents import Payload

from . import Inputs, SensorConfig
from .base import MeasuredOptions
from .mqtt import MqttOptions, Subscriber
from .selection import NoValue

# No live sensor has it, so a live agent takes over a recorded sensor's unit, and none of its old values.
FINGERPRINT = -1

_OPPOSITE = {"on": "off", "off": "on"}

States = Sequence[tuple[float, str]]  # Unix times, and what an entity said


class Playback:
    """Plays entities' recorded states to the sensors of a world's agents, each at its time."""

    def __init__(self, world: World, states: Mapping[str, States], *, changes_only: bool = True) -> None:
        self.states, self.changes_only = states, changes_only
        self.feeds: dict[str, list[Callable[[str, float], None]]] = {entity: [] for entity in states}
        timed = ((at, entity, state) for entity, each in states.items() for at, state in each)
        self._world, self._coming = world, deque(sorted(timed, key=itemgetter(0)))

    def run_until(self, wall: float) -> None:
        while self._coming and self._coming[0][0] < wall:
            at, entity, state = self._coming.popleft()
            for feed in self.feeds[entity]:
                self._world.run_until(at)
                self._world.call(partial(feed, state, self._world.now))
        self._world.run_until(wall)


class RecordedInputs(Inputs):
    """Connects sensors to the entities of a playback. Only a clock keeps its own input."""

    def __init__(self, playback: Playback, entities: Mapping[int, str], env: Environment) -> None:
        """`entities` is by the id of a sensor's config."""
        super().__init__(Path(), env)
        self._playback, self._entities = playback, entities

    def add(self, name: str, config: SensorConfig) -> Sensor:
        options = config.options
        if not isinstance(options, MeasuredOptions):
            return super().add(name, config)
        # A recorder that keeps only changes, or samples seldom, says nothing of a device's silence.
        lasts = self._playback.changes_only and options.when_silent is None
        settings = replace(options.features, max_age=None if lasts else options.max_age, health=False, decimal=".")
        sensor = Sensor(name, settings, FINGERPRINT)
        sensor.listen(True, self._env.now())
        if entity := self._entities.get(id(config)):
            self._playback.feeds[entity].append(_Feed(sensor, config, options, entity).take)
        return sensor


class _Feed:
    """Reports an entity's states to one sensor. A state is the value itself, or the whole JSON that held it."""

    def __init__(self, sensor: Sensor, config: SensorConfig, live: MeasuredOptions, entity: str) -> None:
        self._sensor, self._live, self._inverted = sensor, live, is_inverted(config, entity)
        self._subscriber = Subscriber(sensor, live) if isinstance(live, MqttOptions) else None
        raw = saw_raw_values(config)
        pattern = live.pattern if raw and not live.picks else None
        self._bare = MeasuredOptions(scale=live.scale if raw else 1.0, pattern=pattern)

    def take(self, state: str, now: float) -> None:
        try:
            if not state.startswith(("{", "[")):
                self._bare.feed(self._sensor, _OPPOSITE.get(state, state) if self._inverted else state, now)
            elif self._subscriber:
                self._subscriber.receive(Payload(state.encode()), False, now)
            else:
                self._live.feed(self._sensor, state.encode(), now)
        except (NoValue, ValueError) as error:
            if not self._subscriber:  # on a topic, a message without the value leaves it as it was
                self._sensor.report(None, now, problem=str(error))


def is_inverted(sensor: SensorConfig, entity: str) -> bool:
    """Zigbee2MQTT's contact is true when the door is shut, and Home Assistant records that as off."""
    is_contact = sensor.kind == "mqtt" and getattr(sensor.options, "field", None) == "contact"
    return is_contact and entity.startswith("binary_sensor.")


def saw_raw_values(sensor: SensorConfig) -> bool:
    """A recorder beside such a sensor got the same numbers. Any other has them in their final scale."""
    return sensor.kind in ("mqtt", "entity")
