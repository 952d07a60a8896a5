"""A sensor whose every reading is unique, and a learner that only keeps count: together they show what was learnt."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future

from edge_agent.learning.base import Feature, GivenRule, Learner
from edge_agent.source import Sample
from hb_maths.model import Memo, Plain, Probs, chance
from protocol.spec import TaskSpec
from protocol.votes import Reading, Vote

from .network import Host

FEATURE = "serial"
BLANK_EVERY = 17  # readings, of which one is missing


class Ledger(Learner):
    """A learner that only lists the labels it gets, so that they can be checked."""

    device: "Device"
    latest = 0.0  # the reading of the latest vote
    examples: tuple[tuple[float, str], ...] = ()  # of reading and class

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        self.latest = float(x[FEATURE])
        self.device.awaits_vote.pop(self.latest, None)
        self.device.voted_on = self.latest
        share = chance(self.name, self.latest)
        return Vote((share, 1 - share), True), None

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        self.device.host.worked += self.device.seconds_a_label
        self.examples += ((float(x[FEATURE]), self.spec.classes[y]),)

    def seen(self) -> Plain:
        return self.latest

    def learnt(self) -> Plain:
        return self.examples

    def load(self, seen: Plain, learnt: Plain) -> None:
        self.latest, self.examples = seen or 0.0, tuple(map(tuple, learnt or ()))


class Device:
    """The source, the learner and the rule's thread of one agent, through all of its lives."""

    host: Host

    def __init__(self, seconds_a_label: float = 0.0) -> None:
        self.seconds_a_label = seconds_a_label
        self.serial = self.voted_on = 0.0
        self.awaits_vote: dict[float, float] = {}  # when each reading was taken, by the host's clock
        self.ledger: Ledger | None = None

    def sample(self, key: str | None, now: float) -> Sample:
        self.serial += 1
        if not self.serial % BLANK_EVERY:
            return Sample({}, "no fresh value")
        self.awaits_vote[self.serial] = now
        return Sample({FEATURE: self.serial})

    def submit(self, call: Callable[[], Probs | None]) -> Future[Probs | None]:
        future: Future[Probs | None] = Future()

        def finish() -> None:
            if not future.cancelled():
                future.set_result(call())

        if self.host.hung_rules is None:
            finish()
        else:
            self.host.hung_rules.append(finish)
        return future

    def learner(self, spec: TaskSpec, features: Sequence[Feature], rules: Mapping[str, GivenRule], name: str) -> Ledger:
        self.ledger = Ledger(spec, features, rules, name)
        self.ledger.device = self
        return self.ledger
