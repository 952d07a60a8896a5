"""The states and attributes of Home Assistant's entities."""

from dataclasses import replace
from pathlib import Path

from edge_agent.features.base import FeatureSettings
from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import inside
from hb_runtime.home_assistant.server import NO_TABLE, State, check_entity

from .base import Input, MeasuredOptions, log_failure
from .selection import NoValue


class EntityOptions(MeasuredOptions, kw_only=True, frozen=True):
    """Holds the keys of an `entity` sensor. It reads the state, or with `field` or `query`, an attribute."""

    entity: str

    @property
    def features(self) -> FeatureSettings:
        return replace(super().features, vouched_for=True)

    def check(self, folder: Path) -> None:
        self.refuse("key", why="is for messages about parts, and an entity has one state; leave it out")
        super().check(folder)
        with inside("entity"):
            check_entity(self.entity)

    def said(self, state: State) -> object:
        """What the sensor's value is picked from."""
        return state.attributes if self.picks and state.state != "unavailable" else state.state

    def feed_state(self, sensor: Sensor, state: State, now: float, *, retained: bool = False) -> None:
        """Home Assistant always gives the whole state, so what that lacks is missing."""
        unit, about = None, state.attributes
        if not self.picks and self.pattern is None:  # a user may change an entity's unit, as from W to kW
            unit = str(about.get("unit_of_measurement", "")), str(about.get("device_class", ""))
        try:
            self.feed(sensor, self.said(state), now, retained=retained, unit=unit)
        except NoValue as error:
            sensor.report(None, now, retained=retained, problem=str(error))


class EntityInput(Input[EntityOptions]):
    """Follows the entities of all of a program's sensors, over one connection."""

    def __post_init__(self) -> None:
        from hb_runtime.home_assistant.link import HomeAssistantLink

        if self._home_assistant is None:
            raise ValueError(NO_TABLE)
        self._link = HomeAssistantLink(self._home_assistant)
        self._entities: dict[Sensor, str] = {}

    def add(self, sensor: Sensor, options: EntityOptions) -> None:
        last: object = None

        def on_state(state: State | None, is_copy: bool) -> None:
            nonlocal last
            before, last, now = last, state and options.said(state), self._env.now()
            sensor.renamed_to = self._link.renamed.get(options.entity, "")
            if state is None:
                sensor.report(None, now, retained=True, problem=self._link.why_no_state(options.entity))
            elif last != before:  # a change of attributes alone is no report of the state
                options.feed_state(sensor, state, now, retained=is_copy)
                if _is_word(last):
                    log_failure(sensor, f"{options.entity} is {last}")
            if (state is None) != (before is None):
                sensor.listen(state is not None, now)

        self._entities[sensor] = options.entity
        sensor.listen(False, self._env.now())
        sensor.explain = lambda now: self._link.problem or (f"{options.entity} is {last}" if _is_word(last) else "")
        self._link.watch(options.entity, on_state)

    def start(self) -> None:
        self._link.renamed = {entity: each.renamed_to for each, entity in self._entities.items() if each.renamed_to}
        self._link.start()

    def stop(self, now: float) -> None:
        self._link.stop()


def _is_word(document: object) -> bool:
    return document in ("unavailable", "unknown")
