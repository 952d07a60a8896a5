"""The sensors' traces over a period: fetched from the agents, and drawn as steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from aggregator import queries
from aggregator.client.asking import ASKED, ask_agents
from aggregator.config import Config
from aggregator.queries import timeline
from hb_runtime.environment import draw_id
from protocol import limits
from protocol.messages import ShowTraces, Trace, Traces

WIDTH = limits.TRACE_ROUNDS  # of a drawing, whose height is 100
MISSED = 3  # rounds after which a trace has a gap
WORDS = 4  # that are named, of a sensor whose values are words

Series = Sequence[tuple[float, float | str | None]]
"""Times, each with the value that holds from then on."""


class Period(NamedTuple):
    """A stretch of time, and the rounds that stand for it."""

    start: float
    end: float
    rounds: Mapping[int, float]  # their times, by number
    reach: float  # seconds for which a round's readings are drawn

    def series(self, trace: Trace) -> Series:
        changes, value = dict(trace), None
        series: list[tuple[float, float | str | None]] = []
        for (round, wall), (_, following) in pairwise([*self.rounds.items(), (0, math.inf)]):
            value = changes.get(round, value)
            series.append((wall, value))
            if following - wall > self.reach:
                series.append((wall + self.reach, None))
        return series


OwnTraces = Callable[[str, Period], Mapping[str, Mapping[str, Series]]]
"""Gives a task's series, by agent and sensor, for the agents that run in this program."""


class Drawing(NamedTuple):
    """One sensor's trace."""

    agent: str
    sensor: str
    scale: str  # what its height stands for
    path: str
    changes: bool


def drawings(
    config: Config, task: str, online: Sequence[str], own: OwnTraces, start: float, end: float, now: float
) -> tuple[list[Drawing], dict[str, str]]:
    """Those that change come first. The second result says, by agent, why it gave none. It waits for the agents."""
    with queries.reading(config, task) as db:
        rounds = timeline.kept_between(db, start, end, WIDTH)
    period = Period(start, end, rounds, MISSED * max(config.tasks[task].every or math.inf, (end - start) / WIDTH))
    series, notes = dict(own(task, period)), {}
    request = ShowTraces(draw_id(), tuple(rounds))
    asked = dict.fromkeys([agent for agent in online if rounds and agent not in series][:ASKED], request)
    for agent, reply in ask_agents(config, task, asked, Traces).items():
        series[agent] = {sensor: period.series(trace) for sensor, trace in reply.sensors.items()}
        if reply.note:
            notes[agent] = reply.note
    drawn = [
        Drawing(agent, sensor, *_draw(each, period, min(end, now)))
        for agent, sensors in series.items()
        for sensor, each in sensors.items()
    ]
    return sorted((each for each in drawn if each.path), key=lambda each: not each.changes), notes


def _draw(series: Series, period: Period, until: float) -> tuple[str, str, bool]:
    """Each column shows the lowest and the highest value that it holds, so that a short pulse is not lost."""
    levels, scale = _levels([value for _, value in series])
    columns = [
        round(WIDTH * (min(max(wall, period.start), until) - period.start) / (period.end - period.start))
        for wall in (*(wall for wall, _ in series), until)
    ]
    path = ""
    for is_gap, run in groupby(zip(pairwise(columns), levels, strict=True), lambda step: step[1] is None):
        steps = [] if is_gap else [(*edges, round(95 - 90 * (level or 0))) for edges, level in run]
        if steps:
            (x, _, y), moves = steps[0], ""
            for column, held in groupby(steps, lambda step: step[0]):
                heights = [height for *_, height in held]
                if set(heights) != {y}:
                    turns = [min(heights), max(heights)] if heights[1:] else []
                    moves, y = moves + f"H{column}" + "".join(f"V{each}" for each in (*turns, heights[-1])), heights[-1]
            path += f"M{x} 110V{steps[0][2]}{moves}H{steps[-1][1]}V110"
    return scale, path, len(set(levels) - {None}) > 1


def _levels(values: Sequence[float | str | None]) -> tuple[list[float | None], str]:
    """Heights from 0 to 1, and what they stand for. Among numbers, a word is a gap."""
    numbers = {value for value in values if isinstance(value, float) and math.isfinite(value)}
    heights: dict[float | str | None, float]
    if numbers:
        low, high = min(numbers), max(numbers)
        heights = {each: (each / 2 - low / 2) / (high / 2 - low / 2 or 1) for each in numbers}
        scale = " to ".join(dict.fromkeys(f"{float(f'{each:.4g}'):g}" for each in (low, high)))
    else:
        words = sorted({value for value in values if isinstance(value, str)})
        heights = {word: at / (len(words) - 1 or 1) for at, word in enumerate(words)}
        scale = ", ".join(words[:WORDS] + ["…"] * (len(words) > WORDS))
    return [heights.get(value) for value in values], scale
