"""Home Assistant's last ten days, read a few hours at a time and kept in short steps, for charts and proposals."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any, NamedTuple

from hb_runtime.errors import BadInput, Failure
from hb_runtime.home_assistant.client import Client
from hb_runtime.home_assistant.server import Unavailable, check_entity
from hb_runtime.readings.payloads import as_value

from .config_files import Configs
from .words import NO_SERVER

KEPT = 10 * 86_400  # seconds; what Home Assistant's recorder keeps by default
STEP = 120  # seconds of the chart that share one lowest and one highest value
SHORTEST = 7200  # seconds of a chart
WORDS_SHOWN, WORDS_KEPT = 4, 50  # of an entity whose states are words

NO_HISTORY = "Home Assistant has no history of these sensors; teach the task as it runs"

Step = tuple[float, float] | None


class Series(NamedTuple):
    """Holds an entity's lowest and highest value in each step. Words are numbered."""

    steps: list[Step]
    lowest: float
    highest: float
    scale: str


@contextmanager
def recorder(configs: Configs, entities: Iterable[str]) -> Iterator[Client]:
    """Raises Failure, also for what goes wrong inside."""
    if (server := configs.agents.home_assistant_server) is None:
        raise BadInput(NO_SERVER)
    try:
        for entity in entities:
            check_entity(entity)
    except ValueError as error:
        raise BadInput(str(error)) from error
    try:
        with Client(server) as client:
            yield client
    except Unavailable as error:
        raise Failure(f"the history cannot be read: {error}") from error


def chart(configs: Configs, entities: Sequence[str], since: float = 0.0) -> dict[str, Any]:
    """One series for each entity, in their order. Raises Failure."""
    end = time.time()
    start = math.ceil(max(end - KEPT, min(since, end - STEP)) / STEP) * STEP
    with recorder(configs, entities) as client:
        found = [series(client.history(entity, start), start, end) for entity in entities]
    firsts = [at for each in found if (at := next((n for n, step in enumerate(each.steps) if step), None)) is not None]
    if not firsts:
        raise BadInput(NO_HISTORY)
    empty = max(0, min(*firsts, int(end - SHORTEST - start) // STEP))
    shown = [each._replace(steps=each.steps[empty:])._asdict() for each in found]
    return {"start": start + empty * STEP, "end": end, "step": STEP, "series": shown}


def series(states: Iterable[tuple[float, str]], start: float, end: float) -> Series:
    """Of an entity with both numbers and words, whichever it has more of."""
    length, words, switches, balance = int((end - start) // STEP) + 1, dict[str, float](), False, 0
    numbers: list[Step] = [None] * length
    numbered = numbers.copy()
    for (since, state), (until, _) in pairwise(chain(states, [(end, "")])):
        value, switches = as_value(state), switches or state in ("on", "off")
        if isinstance(value, str):
            steps, balance = numbered, balance - 1
            level = words.setdefault(value, len(words)) if len(words) < WORDS_KEPT else words.get(value, WORDS_KEPT)
        elif value is not None:
            steps, balance, level = numbers, balance + 1, value
        else:
            continue
        for at in range(max(0, int((since - start) // STEP)), min(math.ceil((until - start) / STEP), length)):
            low, high = steps[at] or (level, level)
            steps[at] = min(low, level), max(high, level)
    steps = numbers if balance > 0 else numbered
    if not (known := [level for step in steps if step for level in step]):
        return Series(steps, 0.0, 0.0, "no history")
    if steps is numbered:
        scale = ", ".join([*words][:WORDS_SHOWN]) + (", …" if len(words) > WORDS_SHOWN else "")
    else:
        scale = "off, on" if switches else f"{min(known):g} to {max(known):g}"
    return Series(steps, min(known), max(known), scale)
