"""The score of a run over a history: how often `state` was wrong, and how often it would have run an automation."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import click

from hb_lab.replay.plan import Teacher
from hb_lab.replay.play import Played
from hb_lab.replay.tally import Tally
from hb_runtime.terminal import count, percent, print_table
from protocol.durations import spoken

from .plan import HistoryPlan
from .play import HistoryPlayer

DAY, WEEK = 86_400, 604_800
NEAR = 180.0  # seconds by which an entry may be early or late, since nobody notes times more exactly

_Rounds = Iterable[tuple[float, Played]]


class StateScore:
    """Counts each class's wrong rounds and false entries, from a given time on."""

    def __init__(self, plan: HistoryPlan, start: float) -> None:
        self._plan, self._start = plan, start
        self._rounds, self._wrong, self._false_entries = Counter[str](), Counter[str](), Counter[str]()
        self._state: str | None = None

    def add(self, time: float, played: Played) -> None:
        state, before, self._state = played.decision, self._state, played.decision
        if time < self._start or played.truth is None:
            return
        self._rounds[played.truth] += 1
        self._wrong[played.truth] += state != played.truth
        if state is not None and state != before and state not in self._plan.truth.between(time - NEAR, time + NEAR):
            self._false_entries[state] += 1

    def result(self) -> dict[str, Any]:
        weeks = self._rounds.total() * self._plan.every / WEEK
        errors = {name: self._wrong[name] / rounds for name, rounds in self._rounds.items()}
        return {
            "balanced_error": mean(errors.values()) if errors else None,
            "false_entries_a_week": self._false_entries.total() / weeks if weeks else None,
            "classes": {
                name: {
                    "error": errors.get(name),
                    "false_entries_a_week": self._false_entries[name] / weeks if weeks else None,
                }
                for name in self._plan.settings.classes
            },
        }


def try_history(
    plan: HistoryPlan,
    *,
    teacher: Teacher | None = None,
    state_dir: Path | None = None,
    mark_spans: bool = False,
    sinks: Sequence[Callable[[Played], None]] = (),
    progress: Callable[[_Rounds], _Rounds] = iter,
) -> dict[str, Any]:
    """Run a plan and return its score as plain data. This prints nothing, and touches no broker and no device.

    What was learnt is left in `state_dir`, if there is one. `progress` wraps the rounds, of which there are about
    `plan.rounds`; an exception from it or from a sink ends the run cleanly.
    """
    history, tally = plan.history, Tally(plan)
    whole, later = StateScore(plan, history.start), StateScore(plan, (history.start + history.end) / 2)
    with TemporaryDirectory(prefix="hb-replay-") as scratch:
        player = HistoryPlayer(plan, state_dir or Path(scratch), teacher or Teacher(), mark_spans=mark_spans)
        with closing(player.play()) as rounds:
            for time, played in progress(rounds):
                whole.add(time, played)
                later.add(time, played)
                for sink in (tally.add, *sinks):
                    sink(played)
    result, scores, days = tally.result(), whole.result(), plan.rounds * plan.every / DAY
    return (
        result
        | scores
        | {
            "days": days,
            "labels_used": len(player.labelled),
            "questions_a_day": tally.questions / days,
            "classes": {name: each | scores["classes"][name] for name, each in result["classes"].items()},
            "second_half": later.result(),
            "entities": {f"{agent}.{sensor}": entity for (agent, sensor), entity in plan.entities.items()},
        }
    )


def print_score(result: dict[str, Any]) -> None:
    click.echo(
        f"{spoken(result['days'] * DAY)} of history in {count(result['rounds'], 'round')}, with "
        f"{count(result['questions'], 'question')} ({result['questions_a_day']:.1f} a day) and "
        f"{count(result['labels_used'], 'label')}."
    )
    if unscored := result["rounds"] - result["scored"]:
        click.echo(f"Not scored, for want of a truth: {count(unscored, 'round')}.")

    def figures(score: dict[str, Any], error: str = "error") -> list[str]:
        entries = score["false_entries_a_week"]
        return [percent(score[error]), "-" if entries is None else f"{entries:.1f}"]

    later = result["second_half"]
    rows = [
        [name, f"{each['rows']:,}", *figures(each), *figures(later["classes"][name])]
        for name, each in result["classes"].items()
    ]
    rows.append(
        [
            "all, balanced",
            f"{result['scored']:,}",
            *figures(result, "balanced_error"),
            *figures(later, "balanced_error"),
        ]
    )
    click.echo()
    header = ["class", "rounds", "error", "false entries a week", "second half: error", "false entries a week"]
    print_table(header, rows, right=(1, 2, 3, 4, 5))
