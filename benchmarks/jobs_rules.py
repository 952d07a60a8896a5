"""The rules that people write by hand, for benchmarks/jobs.py. Each gives a log's state at every minute."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, pstdev
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jobs_logs import Log

States = Iterator[tuple[int, str]]


def home(log: "Log") -> States:
    """It goes by the sensor that changed last."""
    state = log.classes[0]
    for now, changes in log.by_minute():
        for _, entity, _ in changes:
            named = (name for name, pattern in log.about["rule"].items() if re.search(pattern, entity))
            state = next(named, log.classes[0])
        yield now, state


def room(log: "Log") -> States:
    """One sensor is above a threshold."""
    level, rule = 0.0, log.about["rule"]
    for now, changes in log.by_minute():
        level = [level, *(float(value) for _, entity, value in changes if entity == rule["occupied"])][-1]
        yield now, log.classes[level > rule["above"]]


def appliance(log: "Log") -> States:
    """It has finished after three minutes under 5 W, and is idle once the door opens."""
    state, quiet_since = "idle", None
    for now, changes in log.by_minute():
        for at, entity, value in changes:
            if not entity.endswith("door"):
                quiet_since = None if float(value) >= 5 else quiet_since or at
                state = "running" if float(value) > 10 else state
            elif (state, value) == ("finished", "on"):
                state = "idle"
        if state == "running" and quiet_since and now >= quiet_since + 180:
            state = "finished"
        yield now, state


def machine(log: "Log") -> States:
    """While it runs, a sensor has been four deviations from its first days for ten minutes."""
    state, latest, far_since = log.classes[0], {}, None
    first_days: dict[str, list[float]] = defaultdict(list)
    usual: dict[str, tuple[float, float]] = {}
    for now, changes in log.by_minute():
        latest |= {entity: value for _, entity, value in changes}
        numbers = {name: float(value) for name, value in latest.items() if name.startswith("sensor.")}
        is_running = latest.get("binary_sensor.running") != "off"
        if is_running and now < log.scored_from:
            for name, number in numbers.items():
                first_days[name].append(number)
        elif is_running:
            usual = usual or {name: (fmean(each), pstdev(each)) for name, each in first_days.items()}
            is_far = any(abs(numbers[name] - mean) > 4 * deviation for name, (mean, deviation) in usual.items())
            far_since = far_since or now if is_far else None
            state = log.classes[far_since is not None and now - far_since >= 600]
        yield now, state


RULES = {"home": home, "room": room, "appliance": appliance, "machine": machine}
