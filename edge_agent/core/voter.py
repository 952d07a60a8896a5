"""From a reading to a vote, for the live agent and for `hb_lab.offline` alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from edge_agent.learning import LEARNERS, Feature, Learner
from edge_agent.learning.user_rules import UserRule, When, always, bind_rules
from hb_maths.model import Memo
from protocol import limits
from protocol.spec import TaskSpec
from protocol.votes import Event, Reading, Vote

from .background_rules import BackgroundRules, Submit


@dataclass(frozen=True)
class Setup:
    """What an agent is, apart from where its readings come from."""

    name: str
    features: Sequence[Feature]
    rules: Mapping[str, UserRule] = field(default_factory=dict)
    share_readings: bool = False
    find_learner: Callable[[str], Callable[..., Learner]] = LEARNERS.__getitem__  # by the name that the gateway gives
    threads: Mapping[str, Submit] = field(default_factory=dict)  # of the rules that run in the background
    only_when: When | None = None  # in any other round the agent abstains, and so learns nothing
    sensor_of: Mapping[str, str] = field(default_factory=dict)  # by feature, where that is not the feature's own name
    traced: Sequence[str] = ()  # the sensors whose readings the page may have


class Voter:
    """Makes an agent's learner for a task, and its votes. Raises ValueError if that learner cannot be had here."""

    def __init__(self, setup: Setup, spec: TaskSpec) -> None:
        self._setup, self._spec = setup, spec
        self._make, rules = setup.find_learner(spec.learner), bind_rules(setup.rules, spec.classes, spec.renamed)
        self.background = BackgroundRules(rules, setup.threads)
        self._rules = rules | self.background.stand_ins
        self._binding = {name: self._rules.pop(name) for name, rule in setup.rules.items() if isinstance(rule, always)}

    def new_learner(self) -> Learner:
        return self._make(self._spec, self._setup.features, self._rules, self._setup.name)

    def vote(self, learner: Learner, reading: Reading, clock: float, events: Sequence[Event] = ()) -> tuple[Vote, Memo]:
        learner.notice(events)
        vote, memo = learner.predict(reading, clock)
        if self._binding:
            vote = self.bound(vote, reading)
        if self._setup.share_readings and self._spec.instances:
            numbers = {name: value for name, value in reading.items() if not isinstance(value, str)}
            vote = replace(vote, instance=numbers)
        return vote, memo

    def bound(self, vote: Vote, reading: Reading) -> Vote:
        """A rule that always holds takes the place of the learner's opinion."""
        said = {
            name: int(probs.argmax()) for name, rule in self._binding.items() if (probs := rule(reading)) is not None
        }
        if not said:
            return vote
        name = max(said, key=lambda name: self._spec.precedence(said[name]))
        certain = tuple(float(y == said[name]) for y in range(len(vote.probs)))
        return replace(vote, probs=certain, guess=False, binding=name[: limits.NAME_LENGTH])
