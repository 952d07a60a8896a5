"""A sensor whose every reading is unique, and a learner that only keeps count: together they show what was learnt."""

from collections.abc import Mapping, Sequence

from edge_agent.learning.base import Feature, GivenRule, Learner
from edge_agent.source import Sample
from hb_maths.model import Memo, Plain, chance
from protocol.spec import TaskSpec
from protocol.votes import Reading, Vote

FEATURE = "serial"
BLANK_EVERY = 17  # readings, of which one is missing


class Ledger(Learner):
    """A learner that only lists the labels it gets, so that they can be checked."""

    latest = 0.0  # the reading of the latest vote
    examples: tuple[tuple[float, str], ...] = ()  # of reading and class

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        self.latest = float(x[FEATURE])
        share = chance(self.name, self.latest)
        return Vote((share, 1 - share), True), None

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        self.examples += ((float(x[FEATURE]), self.spec.classes[y]),)

    def seen(self) -> Plain:
        return self.latest

    def learnt(self) -> Plain:
        return self.examples

    def load(self, seen: Plain, learnt: Plain) -> None:
        self.latest, self.examples = seen or 0.0, tuple(map(tuple, learnt or ()))


class Device:
    """The source of one agent, through all of its lives."""

    def __init__(self) -> None:
        self.serial = 0.0
        self.ledger: Ledger | None = None

    def sample(self, key: str | None, now: float) -> Sample:
        self.serial += 1
        return Sample({FEATURE: self.serial}) if self.serial % BLANK_EVERY else Sample({}, "no fresh value")

    def learner(self, spec: TaskSpec, features: Sequence[Feature], rules: Mapping[str, GivenRule], name: str) -> Ledger:
        self.ledger = Ledger(spec, features, rules, name)
        return self.ledger
