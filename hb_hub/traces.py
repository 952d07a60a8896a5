"""The traces of the hub's own agents. They are read here, so no reading crosses the broker for them."""

import sqlite3
from contextlib import suppress

from aggregator.web.traces import Period, Series
from edge_agent.config import AgentConfig
from edge_agent.core.traces import traces
from edge_agent.store import MIGRATIONS, path_of
from hb_maths.model import Plain
from hb_runtime.readings.payloads import as_value
from hb_runtime.store import readers
from hb_runtime.store.plain import unpack

from .config_files import Configs
from .history import recorded_entities
from .sources import Sources

RECORDED = 86_400  # seconds, up to which a period is asked of Home Assistant; a longer one is too much to load


def own_traces(configs: Configs, sources: Sources, task: str, period: Period) -> dict[str, dict[str, Series]]:
    """Home Assistant's record of an entity comes first: it also has what happened between two rounds."""
    found = {}
    for agent in configs.agents_of(task).values():
        series = found[agent.name] = _kept(configs, agent, period)
        entities = {name: entity for name, entity in recorded_entities(agent).items() if name in series}
        if entities and period.end - period.start <= RECORDED:
            recorded = sources.history(set(entities.values()), period.start, period.end)
            for name, entity in entities.items():
                series[name] = [(wall, as_value(state)) for wall, state in recorded.get(entity, ())] or series[name]
    return found


def _kept(configs: Configs, agent: AgentConfig, period: Period) -> dict[str, Series]:
    def held(round: int) -> Plain:
        with suppress(sqlite3.Error, ValueError):  # damage is the agent's to report
            for (data,) in db.execute("SELECT data FROM held WHERE id = ?", (round,)):
                return unpack(data)
        return None

    with readers.reading(path_of(configs.agents.state_dir, agent.task, agent.name), MIGRATIONS) as db:
        found = traces(list(agent.sensors), list(period.rounds), held)
    return {sensor: period.series(trace) for sensor, trace in found.items()}
