"""A new task taught from recorded values and a few marked stretches, for programs that have no files to give."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from hb_lab.replay.outputs import saved_state
from hb_runtime.errors import BadInput

from .configs import Choices, ConfigTable
from .plan import make_plan
from .score import try_history
from .states import History
from .truth import Span, from_spans

T = TypeVar("T")


def warm_start(
    values: Mapping[str, Iterable[tuple[float, object]]],
    spans: Iterable[Span],
    *,
    gateway: Path,
    agents: Sequence[Path],
    task: str,
    state_dir: Path,
    until: float | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Run the task's own configs over the values, and leave what they learn from the spans in `state_dir`.

    `values` has Unix times and values, by SENSOR or AGENT.SENSOR. A value is text, a number, or the document from which
    the sensor picks one, and it holds until the next, or `until`. Nothing is assumed of the time between the spans.
    `progress` is told the share that is done. If it raises, or anything fails, no state is left.

    Returns the score that `hb-lab replay --json` prints. Raises BadInput, also if the task already has state.
    """
    recorded = {name: sorted(map(_as_state, timed), key=itemgetter(0)) for name, timed in values.items()}
    if not (states := {name: timed for name, timed in recorded.items() if timed}):
        raise BadInput("none of the sensors has a history; teach the task as it runs")
    choices = Choices(
        ConfigTable.read(gateway),
        [ConfigTable.read(path) for path in agents],
        task,
        assignments=["budget=none", "spot_checks=0"],
        entities={name: name for name in states},
        guess=False,
    )
    plan = make_plan(History(states, until=until), from_spans(spans, "the marked stretches"), choices)

    def reporting(rounds: Iterable[T]) -> Iterator[T]:
        for done, each in enumerate(rounds):
            progress(done / plan.rounds)
            yield each

    with saved_state(state_dir, task, plan.devices) as scratch:
        return try_history(plan, state_dir=scratch, mark_spans=True, progress=reporting)


def _as_state(timed: tuple[float, object]) -> tuple[float, str]:
    time, value = timed
    return time, value if isinstance(value, str) else json.dumps(value)
