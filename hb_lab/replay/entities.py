"""Which entity of a history recorded which sensor of a config."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from edge_agent import config as agent_config
from edge_agent.inputs.base import MeasuredOptions
from edge_agent.inputs.recorded import is_inverted, saw_raw_values
from hb_lab.history.states import History
from hb_lab.history.truth import Truth
from hb_runtime.config_file import suggest
from hb_runtime.errors import BadInput
from hb_runtime.readings.tables.csv_layout import bare


def pair(
    history: History,
    truth: Truth,
    configs: Sequence[agent_config.Config],
    given: Mapping[str, str],
    notices: list[str],
) -> dict[tuple[str, str], str]:
    """The entities by agent and sensor. `given` holds those that the user named. Raises BadInput."""
    entities, known = {}, list[str]()
    agents = [agent for config in configs for agent in config.agents.values()]
    if len({agent.name for agent in agents}) < len(agents):
        raise BadInput("--agent: two of the files have an agent of the same name; rename one")
    for agent in agents:
        for name, sensor in agent.sensors.items():
            if not isinstance(sensor.options, MeasuredOptions):
                continue
            known += [full := f"{agent.name}.{name}", name]
            said = given.get(full) or given.get(name)
            entity = history.find(said) if said else _entity_for(history, agent, name)
            if entity is None:
                flag = shlex.join(["--entity", f"{name}=ENTITY"])
                notices.append(f"No entity fits the sensor {full}, so it has no value; {flag} names one.")
                continue
            if entity == truth.entity:
                raise BadInput(f'the sensor {full} would see the truth, "{entity}"; leave it out, or set --label')
            entities[agent.name, name] = entity
            how = ", with on and off exchanged" * is_inverted(sensor, entity)
            how += f", times {sensor.options.scale:g}" * (saw_raw_values(sensor) and sensor.options.scale != 1)
            if history.changes_only and "count" in sensor.options.features.stats:
                how += "; its count misses the reports that changed nothing"
            notices.append(f"The sensor {full} reads {entity}{how}.")
    for name in given.keys() - known:
        raise BadInput(f'--entity: there is no sensor "{name}"; {suggest(name, known)}')
    if not entities:
        listed = ", ".join(list(history.states)[:20])
        raise BadInput(f"{history.source}: no entity fits any sensor; pair them with --entity SENSOR=ENTITY: {listed}")
    return entities


def _entity_for(history: History, agent: agent_config.AgentConfig, name: str) -> str | None:
    """The entity that recorded a sensor, as far as names tell."""
    sensor = agent.sensors[name]
    address, field = getattr(sensor.options, sensor.kind, None), getattr(sensor.options, "field", None)
    if sensor.kind == "entity":
        return exact if (exact := f"{address}.{field}" if field else str(address)) in history.states else None
    if sensor.topic in history.states:  # a log of the broker's messages
        return sensor.topic
    levels = re.split(r"[/.]", address) if isinstance(address, str) else []
    if field:  # zigbee2mqtt/desk and co2 give sensor.desk_co2
        guesses = [f"{'.'.join(run)}.{field}" for run in _runs(levels)]
    else:  # ha/sensor/hall/state gives sensor.hall
        guesses = [".".join(run) for run in _runs(levels) if len(run) > 1 or len(levels) == 1]
    guesses += [f"{agent.task}.{name}", f"{agent.name}.{name}", name, *([] if field else levels[-1:])]
    return next((found[0] for guess in guesses if bare(guess) and len(found := history.matches(guess)) == 1), None)


def _runs(levels: list[str]) -> Iterator[list[str]]:
    """Every run of neighbouring levels, the longest first."""
    for length in range(min(len(levels), 8), 0, -1):
        for at in range(len(levels) - length, -1, -1):
            yield levels[at : at + length]
