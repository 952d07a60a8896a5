"""The list of all machines, and the chart of one's distance from its baseline."""

import time
from typing import NamedTuple

from starlette.requests import Request

from aggregator.queries import Status, alarms, timeline, wear
from protocol.public import AgentCondition, Alarm
from protocol.votes import ALARM, WARNING

from .gateway import Gateway
from .teaching import Context

DAY = 86_400
WEEKS = 8  # that a chart shows, if rounds are kept that long
POINTS = {"chart": 120, "trend": 24}
STEPS = 20  # of an alarm's history

# The worst first: an alarm's state, or else what the agents see.
STANDINGS = {
    "unacknowledged": "Alarm",
    "acknowledged": "Alarm, acknowledged",
    "alarm": "Far from its baseline",
    "returned": "Alarm gone, not acknowledged",
    "warning": "Warning",
    "unseen": "Cannot be seen",
    "no-baseline": "No baseline",
    "new-mode": "Runs in a new way",
    "unsure": "Not sure",
    "shelved": "Shelved",
    "commissioning": "Commissioning",
    "well": "Well",
}


class Machine(NamedTuple):
    """How one machine stands."""

    standing: str  # a key of STANDINGS
    alarm: Alarm
    condition: AgentCondition | None  # of the agent that sees the worst

    @property
    def words(self) -> str:
        return STANDINGS[self.standing]

    @property
    def rank(self) -> tuple[int, float]:
        return _rank(self.standing), -self.condition.distance if self.condition else 0.0


def machine_of(status: Status) -> Machine | None:
    """It is never called well while one of its devices is not."""
    if (alarm := status.alarm) is None:
        return None
    worst = min(alarm.conditions.values(), key=lambda each: (_rank(each.level), -each.distance), default=None)
    standing = worst.level if worst else "unseen"
    if any(problem.agent for problem in status.problems) or not status.serving:
        standing = min(standing, "unseen", key=_rank)
    return Machine(standing if alarm.state == "normal" else alarm.state, alarm, worst)


def machines(gateway: Gateway, _request: Request) -> Context:
    found = [(task, status, machine) for task, status in gateway.statuses().items() if (machine := machine_of(status))]
    return {"machines": sorted(found, key=lambda each: each[2].rank)}


def chart(gateway: Gateway, task: str, form: str) -> Context:
    """Places are percentages. A gross fault is drawn at the top, so that the limits stay apart."""
    end = time.time()
    with gateway.store(task) as db:
        first = (timeline.extent(db) or (end, end))[0]
        start = max(end - min(7 * WEEKS * DAY, gateway.config.tasks[task].keep), min(first, end - DAY))
        points = wear.points(db, start, end, POINTS[form])
        moves = [each for each in alarms.history(db, STEPS) if each.round and each.wall > start]
    top = min(4 * ALARM, max([1.5 * ALARM, *(1.1 * each.condition.distance for each in points)]))

    def x(wall: float) -> float:
        return round(100 * (wall - start) / (end - start), 2)

    def y(distance: float) -> float:
        return round(97 - 97 * min(1, distance / top), 1)

    return {
        "start": start,
        "end": end,
        "points": [(x(wall), y(condition.distance), condition) for wall, condition in points],
        "limits": [("alarm", ALARM, y(ALARM)), ("warning", WARNING, y(WARNING))],
        "moves": [(x(each.wall), each.event) for each in moves],
        "off": next((each for each in reversed(points) if each.condition.distance >= WARNING), None),
    }


def _rank(standing: str) -> int:
    return list(STANDINGS).index(standing)
