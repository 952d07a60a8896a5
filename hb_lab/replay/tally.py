"""The score of a replay. A null decision is wrong, as is an agent that abstains; a row with no label is not scored."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Protocol

import click

from aggregator.core.settings import TaskSettings
from hb_runtime.terminal import count, percent, print_table

from .play import Played


class Plan(Protocol):
    """Says which task and which agents a replay has, whether of rows or of a history."""

    @property
    def settings(self) -> TaskSettings: ...
    @property
    def devices(self) -> Collection[str]: ...


class Tally:
    """Counts a replay's errors, questions and labels."""

    def __init__(self, plan: Plan) -> None:
        self.classes = plan.settings.classes
        self.rounds = self.questions = self.labels = self.exploring = 0
        self.confusion: Counter[tuple[str, str | None]] = Counter()  # by truth and decision
        self._agents_right = dict.fromkeys(plan.devices, 0)

    def add(self, played: Played) -> None:
        self.rounds += 1
        self.questions += played.why is not None
        self.labels += played.answered
        self.exploring += any(vote.exploring for vote in played.votes.values())
        if played.truth is not None:
            self.confusion[played.truth, played.decision] += 1
            for agent, vote in played.votes.items():
                self._agents_right[agent] += self.classes[vote.choice] == played.truth

    def result(self) -> dict[str, Any]:
        scored = self.confusion.total()
        rows = {name: sum(n for (truth, _), n in self.confusion.items() if truth == name) for name in self.classes}
        right = {name: self.confusion[name, name] for name in self.classes}
        commonest = max(rows, key=rows.__getitem__)

        def error(right: int) -> float | None:
            return (scored - right) / scored if scored else None

        return {
            "rounds": self.rounds,
            "scored": scored,
            "questions": self.questions,
            "labels_used": self.labels,
            "exploring_share": self.exploring / self.rounds,
            "error": error(sum(right.values())),
            "agents": {agent: {"error": error(right)} for agent, right in self._agents_right.items()},
            "commonest": {"class": commonest, "error": error(rows[commonest])},
            "classes": {
                name: {"rows": rows[name], "recall": right[name] / rows[name] if rows[name] else None}
                for name in self.classes
            },
        }


def print_summary(result: dict[str, Any]) -> None:
    rounds, labels, commonest = result["rounds"], result["labels_used"], result["commonest"]
    click.echo(
        f"{count(rounds, 'round')}, {count(labels, 'label')} used ({percent(labels / rounds)}). "
        f"An agent was exploring in {percent(result['exploring_share'], 0)} of the rounds."
    )
    if unscored := rounds - result["scored"]:
        click.echo(f"Not scored, for want of a label: {count(unscored, 'row')}.")
    errors = [
        ("fused decision", result),
        *((f"agent {name} alone", agent) for name, agent in result["agents"].items()),
        (f'always "{commonest["class"]}"', commonest),
    ]
    click.echo()
    print_table(["", "error"], [[who, percent(score["error"])] for who, score in errors], right=(1,))
    click.echo()
    recalls = [[name, f"{each['rows']:,}", percent(each["recall"])] for name, each in result["classes"].items()]
    print_table(["class", "rows", "recall"], recalls, right=(1, 2))
