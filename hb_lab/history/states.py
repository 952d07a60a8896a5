"""A history in memory."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.readings.tables.csv_layout import bare


@dataclass(frozen=True)
class History:
    """Holds what each entity said and when, in the order of time."""

    states: dict[str, list[tuple[float, str]]]  # by entity: Unix times, and the states as text
    changes_only: bool  # a state that was reported again was not recorded again
    source: str  # for messages
    notices: list[str]  # of the lines that were set aside

    @cached_property
    def start(self) -> float:
        return min(states[0][0] for states in self.states.values())

    @cached_property
    def end(self) -> float:
        return max(states[-1][0] for states in self.states.values())

    def matches(self, name: str) -> list[str]:
        """The entities of this name, or else those that end in it: `washer_power` finds `sensor.washer_power`."""
        if name in self.states:
            return [name]
        wanted = bare(name)
        if whole := [entity for entity in self.states if bare(entity) == wanted]:
            return whole
        return [entity for entity in self.states if wanted in _endings(entity)]

    def find(self, name: str) -> str:
        """Raises BadInput."""
        found = self.matches(name)
        if not found:
            raise BadInput(f'{self.source}: there is no entity "{name}"; {suggest(name, islice(self.states, 200))}')
        if len(found) > 1:
            raise BadInput(f'{self.source}: "{name}" may be "{found[0]}" or "{found[1]}"; write the whole name')
        return found[0]


def _endings(entity: str) -> set[str]:
    parts = entity.replace("/", ".").split(".")
    return {bare("".join(parts[at:])) for at in range(1, len(parts))} - {""}
