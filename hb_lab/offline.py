"""A task's agents and gateway as one object, without MQTT, disk or clock: `predict`, then `learn`.

These are the live system's learners, ensemble and asker, called in the live order. docs/python.md has an example.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aggregator.asking.policy import Asker
from aggregator.config import ensemble_of, parse_task
from edge_agent.learning import Feature
from edge_agent.learning.given import UserRule, bind_rules
from edge_agent.user_learner import find_learner
from hb_maths.model import Memo
from protocol.payloads import as_value
from protocol.votes import Reading, Vote, Votes

from .settings import task_table

__all__ = ["Decision", "Task"]


@dataclass(frozen=True)
class Decision:
    """The result of a round. Keep it for as long as a label may come."""

    class_: str | None  # None when no agent had a reading
    probabilities: dict[str, float]
    votes: Votes
    asked: bool  # whether the gateway would ask for this round's label
    _agents: dict[str, tuple[Reading, Memo]] = field(default_factory=dict, repr=False, compare=False)
    _gateway: tuple[Memo, Memo] | None = field(default=None, repr=False, compare=False)


class Task:
    """`agents` says which agent sees which features, and `rules` gives some of them callables by name.

    Other keywords are those of `[task.X]`. `overrides` are the same as `--set` takes, and win over them.
    Raises ValueError.
    """

    def __init__(
        self,
        classes: Sequence[str],
        agents: Mapping[str, Sequence[str | Feature]],
        *,
        rules: Mapping[str, Mapping[str, UserRule]] | None = None,
        overrides: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        rules = rules or {}
        if strangers := rules.keys() - agents.keys():
            raise ValueError(f"rules: there is no agent {min(strangers)!r}; choose from {', '.join(agents)}")
        if "preset" not in settings:
            settings.setdefault("budget", "2%")  # as in replay: here no day goes by
        self.settings = parse_task(task_table(classes, overrides, **settings))
        self.ensemble = ensemble_of(self.settings)
        spec = self.settings.spec
        learner = find_learner(spec.learner, Path(), trusted=True)
        self.learners = {
            name: learner(spec, _features(name, agents[name]), bind_rules(rules.get(name, {}), spec.classes), name)
            for name in sorted(agents)
        }
        self._asker = Asker(spec, self.settings.budget, self.settings.spot_checks)

    def predict(self, values: Mapping[str, Any]) -> Decision:
        """Decide the next round. A value is a number or text; None, NaN or none at all is a missing one."""
        self._asker.advance(float(self.settings.every or 0))
        votes: dict[str, Vote] = {}
        held: dict[str, tuple[Reading, Memo]] = {}
        for name, learner in self.learners.items():
            if reading := _reading(learner.features, values):
                vote, memo = learner.predict(reading, self._asker.bucket.clock)
                votes[name], held[name] = self._shared(vote, reading), (reading, memo)
        if not votes:
            return Decision(None, {}, votes, self.settings.budget == "all")
        fused, memo = self.ensemble.decide(votes)
        why, asker_memo = self._asker.ask(fused, votes, self.ensemble.threshold)
        if why:
            for name, material in held.items():
                self.learners[name].asked(*material)
        classes = self.settings.classes
        probabilities = dict(zip(classes, fused.probs.tolist(), strict=True))
        gateway = memo, asker_memo
        return Decision(classes[fused.choice], probabilities, votes, why is not None, held, gateway)

    def learn(self, decision: Decision, label: str) -> None:
        """Learn the true class of an earlier round, asked about or not. Labels may come late and in any order."""
        if label not in self.settings.classes:
            raise ValueError(f"{label!r} is not a class; choose from {', '.join(self.settings.classes)}")
        y = self.settings.classes.index(label)
        for name, material in decision._agents.items():
            self.learners[name].learn(*material, y)
        if decision._gateway:
            memo, asker_memo = decision._gateway
            self.ensemble.learn(memo, y)
            if asker_memo is not None:
                self._asker.answered(asker_memo, y)

    def _shared(self, vote: Vote, reading: Reading) -> Vote:
        """Here every agent opts into `instances`, as no reading leaves the process."""
        if self.settings.clusters != "instances":
            return vote
        numbers = {name: value for name, value in reading.items() if not isinstance(value, str)}
        return replace(vote, instance=numbers)


def _features(agent: str, features: Sequence[str | Feature]) -> list[Feature]:
    if isinstance(features, str) or not features:
        raise ValueError(f'agent {agent!r} needs a list of features, such as ["co2", "lux"]')
    return [Feature(feature) if isinstance(feature, str) else feature for feature in features]


def _reading(features: Sequence[Feature], values: Mapping[str, Any]) -> Reading:
    read = ((feature.name, as_value(values.get(feature.name))) for feature in features)
    return {name: value for name, value in read if value is not None}
