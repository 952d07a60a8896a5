"""What an agent's sensors read over time, from the rounds that it keeps for late labels."""

from collections.abc import Callable, Sequence

from hb_maths.model import Plain
from protocol import limits
from protocol.messages import Trace

from .stored_learner import RoundRecord

WORD = 16  # characters of a value that is text


def traces(sensors: Sequence[str], rounds: Sequence[int], held: Callable[[int], Plain]) -> dict[str, Trace]:
    """`held` gives a round's record, or None. Of many sensors, those that changed are given."""
    if not sensors:
        return {}
    readings = [RoundRecord(*record).reading if (record := held(round)) else {} for round in rounds]
    found: dict[str, Trace] = {}
    for sensor in sensors:
        trace: Trace = found.setdefault(sensor[: limits.KEY_LENGTH], [])
        for round, reading in zip(rounds, readings, strict=True):
            value = reading.get(sensor)
            value = value[:WORD] if isinstance(value, str) else value
            if not trace or trace[-1][1] != value:
                trace.append((round, value))
    changed_first = sorted(found.items(), key=lambda each: len({value for _, value in each[1]} - {None}) < 2)
    return dict(changed_first[: limits.TRACES])
