"""The tasks that a house could have: a room for each area with fitting sensors, and each appliance with cycles."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from statistics import quantiles
from typing import Any

from hb_runtime.home_assistant.client import Entity
from protocol.topics import UNFIT_IN_NAME

from .chart import KEPT, STEP, Step, recorder, series
from .config_files import Configs
from .sensors import Listener
from .starting_points import STARTING_POINTS

PRESENCE = ("motion", "occupancy", "presence", "carbon_dioxide")  # device classes; a room needs one of them
HELPING = ("door", "sound", "sound_pressure")  # not illuminance, since the task may come to switch the light
WATTS = {"W": 1, "kW": 1000}
MOST_SENSORS = 12  # of a room

AWAKE, PEAK = 10, 250  # watts above its standby, at which an appliance works, and which a cycle reaches
PAUSE, SHORTEST, LONGEST = 1200, 1200, 6 * 3600  # seconds of rest within a cycle, and of a cycle
FEWEST, MOST_A_DAY = 2, 5  # cycles; a fridge or a boiler has more
BUSIEST = 0.4  # the share of the time for which an appliance works, at most


def propose(configs: Configs, entities: Iterable[Entity], start: str) -> list[dict[str, Any]]:
    """For the starting point `room` or `appliance`, without what a task covers already. Raises Failure."""
    point, tasks = STARTING_POINTS[start], configs.gateway.tasks
    alike = [name for name, task in tasks.items() if task.preset in (start, None)]
    used = {getattr(source, "entity", None) for task in alike for source in configs.sources_of(task)}
    ours = f"{configs.gateway.prefix.partition('/')[0]}_"
    fit = [e for e in entities if not (e.is_auxiliary or any(id.startswith(ours) for id in e.device_ids))]
    found = _rooms(fit, used) if start == "room" else _appliances(configs, [e for e in fit if e.id not in used])
    taken, proposals = {name.casefold() for name in tasks}, []
    for title, sensors, reason in found:
        stem = UNFIT_IN_NAME.sub(" ", title.lower()[:56]).strip(" _$.") or point.name
        name = next(each for n in count(1) if (each := f"{stem} {n}" if n > 1 else stem).casefold() not in taken)
        taken.add(name.casefold())
        listeners = [*(Listener(entity=each.id) for each in sensors), *point.sensors]
        task = {"name": name, "start": start, "classes": point.classes, "sensors": [each.table for each in listeners]}
        proposals.append({"task": task | {"from_history": start == "appliance"}, "reason": reason})
    return proposals


def _rooms(entities: Sequence[Entity], used: set[str | None]) -> Iterator[tuple[str, list[Entity], str]]:
    for area in sorted({each.area for each in entities if each.area}):
        here = [each for each in entities if each.area == area and each.id.startswith(("sensor.", "binary_sensor."))]
        telling = [each for each in here if each.device_class in PRESENCE]
        if telling and used.isdisjoint(each.id for each in telling):
            sensors = [*telling, *(each for each in here if each.device_class in HELPING)][:MOST_SENSORS]
            yield area, sensors, ", ".join(each.name for each in sensors)


def _appliances(configs: Configs, entities: Sequence[Entity]) -> Iterator[tuple[str, list[Entity], str]]:
    plugs, end = [each for each in entities if each.device_class == "power" and each.unit in WATTS], time.time()
    with recorder(configs, ()) as client:
        for plug in plugs:
            steps = series(client.history(plug.id, end - KEPT), end - KEPT, end).steps
            if cycles := count_cycles(steps, WATTS[plug.unit or "W"]):
                title = plug.name.casefold().removesuffix(" power")
                yield title, [plug], f"{plug.name} shows {cycles} cycles"


def count_cycles(steps: Sequence[Step], watts: float = 1) -> int:
    """Stretches of work between long rests. It is 0 for what is no appliance with cycles."""
    peaks = [watts * step[1] for step in steps if step]
    if len(peaks) < SHORTEST / STEP:
        return 0
    standby, runs, at = quantiles(peaks, n=10)[0], list[tuple[int, int]](), 0
    for is_awake, same in groupby(peak > standby + AWAKE for peak in peaks):
        start, at = at, at + len(list(same))
        if is_awake:
            runs.append((runs.pop()[0] if runs and (start - runs[-1][1]) * STEP <= PAUSE else start, at))
    cycles = sum(SHORTEST <= (b - a) * STEP <= LONGEST and max(peaks[a:b]) >= standby + PEAK for a, b in runs)
    most = MOST_A_DAY * max(1, len(peaks) * STEP / 86_400)
    return cycles if FEWEST <= cycles <= most and sum(b - a for a, b in runs) <= BUSIEST * len(peaks) else 0
