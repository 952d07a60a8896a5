"""A task's agents and gateway as one object, without MQTT, disk or clock: `predict`, then `learn`.

These are the live system's learners and its decision engine. docs/python.md has an example.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from aggregator.config import ensemble_of, parse_task
from aggregator.core.engine import DecisionEngine, Verdict
from edge_agent.core.voter import Setup, Voter
from edge_agent.learning import Feature
from edge_agent.learning.user_rules import UserRule, always
from edge_agent.user_learner import find_learner
from hb_maths.model import Memo
from hb_runtime.readings.payloads import as_value
from protocol.votes import Reading, Vote, Votes

from .settings import task_table

__all__ = ["Decision", "Task", "always"]


@dataclass(frozen=True)
class Decision:
    """The result of a round. Keep it for as long as a label may come."""

    class_: str | None  # None when no agent had a reading, or a required one had none
    probabilities: dict[str, float]
    votes: Votes
    asked: bool  # whether the gateway would ask for this round's label
    reason: str | None = None  # for the decision, where the votes do not explain it
    unusual: float = 0.0  # how far the most unusual agent's readings are from its usual ones, in standard deviations
    _agents: dict[str, tuple[Reading, Memo]] = field(default_factory=dict, repr=False, compare=False)
    _gateway: tuple[int, Verdict] | None = field(default=None, repr=False, compare=False)


class Task:
    """Plays the agents and the gateway of one task, one round for each call of `predict`.

    `agents` says which agent sees which features, and `rules` gives some of them callables by name.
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
        self.settings = parse_task(task_table(classes, overrides, **settings) | {"lockstep": True})
        if strangers := {name for each in self.settings.requires.values() for name in each} - agents.keys():
            raise ValueError(f"requires: there is no agent {min(strangers)!r}; choose from {', '.join(agents)}")
        self.ensemble = ensemble_of(self.settings)
        find = partial(find_learner, folder=Path(), trusted=True)
        self._voters = {  # every agent shares its readings if the task asks, as none leaves the process
            name: Voter(Setup(name, _features(name, agents[name]), rules.get(name, {}), True, find), self.settings.spec)
            for name in sorted(agents)
        }
        self.learners = {name: voter.new_learner() for name, voter in self._voters.items()}
        self._engine, self._round = DecisionEngine(self.settings, lambda: self.ensemble), 0

    def predict(self, values: Mapping[str, Any]) -> Decision:
        """Decide the next round. A value is a number or text; None, NaN or none at all is a missing one."""
        clock, self._round = self._engine.open_round(), self._round + 1
        votes: dict[str, Vote] = {}
        held: dict[str, tuple[Reading, Memo]] = {}
        for name, learner in self.learners.items():
            if reading := _reading(learner.features, values):
                votes[name], memo = self._voters[name].vote(learner, reading, clock)
                held[name] = reading, memo
        verdict = self._engine.decide(votes, {name: "no value" for name in self.learners if name not in votes})
        if asked := verdict.why is not None:
            self._engine.asked(self._round)
            for name, example in held.items():
                self.learners[name].asked(*example)
        probs = dict(zip(self.settings.classes, verdict.fused.probs.tolist(), strict=True)) if verdict.fused else {}
        unusual = max((vote.unusual for vote in votes.values()), default=0.0)
        return Decision(verdict.class_, probs, votes, asked, verdict.reason, unusual, held, (self._round, verdict))

    def learn(self, decision: Decision, label: str) -> None:
        """Learn the true class of an earlier round, asked about or not. Labels may come late and in any order."""
        if label not in self.settings.classes:
            raise ValueError(f"{label!r} is not a class; choose from {', '.join(self.settings.classes)}")
        y = self.settings.classes.index(label)
        for name, example in decision._agents.items():
            self.learners[name].learn(*example, y)
        if decision._gateway:
            self._engine.learn(*decision._gateway, y)


def _features(agent: str, features: Sequence[str | Feature]) -> list[Feature]:
    if isinstance(features, str) or not features:
        raise ValueError(f'agent {agent!r} needs a list of features, such as ["co2", "lux"]')
    return [Feature(feature) if isinstance(feature, str) else feature for feature in features]


def _reading(features: Sequence[Feature], values: Mapping[str, Any]) -> Reading:
    read = ((feature.name, as_value(values.get(feature.name))) for feature in features)
    return {name: value for name, value in read if value is not None}
