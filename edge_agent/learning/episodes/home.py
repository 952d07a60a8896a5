"""The learner of episodes, for any classes. A room's and an appliance's add what is known of those."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from edge_agent.learning.base import Feature, GivenRule, Learner
from hb_maths.model import Memo, Plain, Probs
from protocol.messages import Open
from protocol.spec import TaskSpec
from protocol.votes import Event, News, Reading, Vote

from .design import Design, Sizes
from .examples import Example, Examples
from .history import History
from .logistic import Logistic
from .tracks import DAY, MINUTE, Switch

DOUBT = 0.1  # the share of the other classes, above which it explores
KNOWN = 12  # labelled stretches of a class, until which it explores wherever it sees that class
RULE = 2.0  # the deviation of a user's rule's weight in log odds; its mean is twice that
TOLD = 15 * MINUTE  # for which a label about now stands, unless a sensor changes
SETTLES = 20 * MINUTE  # after an event, over which a change of class becomes unlikely again
UNNOTICED = 20 * MINUTE  # for which a sensor that has fallen silent may keep its value
CATEGORIES = 24  # of a text, that get a column each


class Home(Learner):
    """Learns the classes from the order of events, the silence since, and the levels of numbers.

    A memo has each feature's entry, and then the time, the seconds of silence and the preset's own terms.
    """

    sizes, evenness, slip = Sizes(), 0.5, 0.1
    promptness = 0.3  # of numbers, where there is no switch: how far one round may change the state

    def __init__(
        self, spec: TaskSpec, features: Sequence[Feature], rules: Mapping[str, GivenRule] | None = None, name: str = ""
    ) -> None:
        super().__init__(spec, features, rules, name)
        self._names = [feature.name for feature in features]
        self._sensors = [at for at, feature in enumerate(features) if not feature.period]
        self._history, self._examples = History(), Examples(spec.classes, self._names)
        self._fit: tuple[object, Design, Logistic] | None = None  # made when it is needed, and under what
        self._stretches: list[int] | None = None  # of each class
        self._is_timed = False

    def attend(self, opening: Open) -> None:
        if not self.spec.lockstep:
            others = {agent: time for agent, time in opening.events.items() if agent != self.name}
            self._history.set_time(opening.time, others, opening.state_since)
            self._is_timed = True

    def notice(self, events: Sequence[Event]) -> News:
        history, news = self._history, set()
        for name, value, time in () if self.spec.lockstep else events:
            if name in self._names:
                history.now = max(history.now, time + history.ahead)
                news.add(self._report(name, value))
        return "event" if "event" in news else "jump" if "jump" in news else None

    def predict(self, x: Reading, clock: float = 0.0) -> tuple[Vote, Memo]:
        history = self._history
        if not self._is_timed:
            history.now += self.spec.every or MINUTE
        self._is_timed, before = False, history.ended
        tracked = iter(history.end_round(x, [self._names[at] for at in self._sensors]))
        entries = [[x.get(each.name), None, None, None] if each.period else next(tracked) for each in self.features]
        memo = [*entries, [history.now, history.quiet, self._own_terms(x, history.now - before)]]
        return self._vote(self._example(x, memo), is_now=True), memo

    def learn(self, x: Reading, memo: Memo | None, y: int) -> None:
        if self._examples.add(self._example(x, memo), y):
            self._refresh()

    def reconsider(self, x: Reading, memo: Memo | None) -> Sequence[float]:
        return self._vote(self._example(x, memo)).probs

    def owners(self, memo: Memo) -> list[str | None]:
        """The silence belongs to the sensor that changed last, and without a switch to the one that moves most."""
        known = [
            (entry[1] or 0, -(entry[3] or 0), self._names[at])
            for at in self._sensors
            if (entry := memo[at]) and entry[0] is not None
        ]
        switches = [each for each in known if each[2] in self._history.switches]
        return [*self._names, min(switches or known)[2] if known else None]

    def deviate(self, x: Reading) -> float:
        return 0.0

    def seen(self) -> Plain:
        return {"history": msgspec.to_builtins(self._history)}

    def learnt(self) -> Plain:
        return self._examples.dump() if self._examples.rounds else None

    def load(self, seen: Plain, learnt: Plain) -> None:
        if seen:
            history = self._history = msgspec.convert(seen["history"], History)
            for tracks in (history.switches, history.levels, history.scales):
                for gone in tracks.keys() - self._names:
                    del tracks[gone]
        if learnt:
            self._examples.load(learnt)

    def _refresh(self) -> None:
        """The examples have changed."""
        self._fit = self._stretches = None

    def _report(self, name: str, value: float | str) -> News:
        track = self._history.report(name, value, self._history.now)
        return None if track is None else "event" if isinstance(track, Switch) else "jump"

    def _own_terms(self, x: Reading, seconds: float) -> dict[str, float]:
        """Called once in each round, so many seconds after the last."""
        return {}

    def _prior(self, design: Design, weights: Probs) -> None:
        """Fill in what is known before any label."""
        for at, term in enumerate(design.terms, len(weights) - len(design.terms)):
            if term.startswith("rule ") and (name := term.partition("\n")[2]) in self.spec.classes:
                weights[at, self.spec.classes.index(name)] = 2.0

    def _example(self, x: Reading, memo: Memo | None) -> Example:
        """Of a round without a memo, only the readings are known."""
        if memo is None:
            values = [x.get(name) for name in self._names]
            entries = [
                None if value is None else [0 if isinstance(value, str) else value, None, None, None]
                for value in values
            ]
            memo = [*entries, [-2 * DAY * len(self._examples.rounds), math.nan, {}]]
        time, quiet, own = memo[-1]
        terms = own | {f"{name}={value}": self.sizes.on for name, value in x.items() if isinstance(value, str)}
        for name, rule in self.rules.items():
            if (probs := rule(x)) is not None:
                terms |= {
                    f"rule {name}\n{each}": RULE * p for each, p in zip(self.spec.classes, probs.tolist(), strict=True)
                }
        return Example.of(time, memo[:-1], terms, quiet)

    def _vote(self, example: Example, *, is_now: bool = False) -> Vote:
        if self._is_blind(example):
            return self._vote_in_silence()
        design, fit = self._fitted()
        columns = design.columns([example])[0]
        probs, variance = self._sure(example, fit.predict(columns)), fit.variance(columns)
        jumped = max((level.changed for level in self._history.levels.values()), default=0.0)
        change = max(math.exp(min(0.0, jumped - example.time) / MINUTE) / 2, math.exp(-example.quiet / SETTLES))
        change = max(change, self.promptness * math.isnan(example.quiet))
        if is_now and self._was_just_told(example, design):
            probs, change = 0.2 * probs + 0.8 * np.eye(len(probs))[self._examples.labels[-1]], 1.0
        novelty = round(variance / (variance + 4), 2)
        exploring, guess = self._explores(probs) or novelty > 0.5, self._guesses(example)
        return Vote(tuple(probs.tolist()), exploring, novelty=novelty, change=round(change, 2), guess=guess)

    def _explores(self, probs: Probs) -> bool:
        if self._stretches is None:
            self._stretches = [self._examples.count(y) for y in range(len(probs))]
        return bool(probs.max() < 1 - DOUBT or self._stretches[probs.argmax()] < KNOWN)

    def _sure(self, example: Example, probs: Probs) -> Probs:
        """What a preset knows for sure, whatever the regression says."""
        return probs

    def _was_just_told(self, example: Example, design: Design) -> bool:
        """Whether the latest label is fresh, and nothing has changed since."""
        told = self._examples.rounds[-1] if self._examples.rounds else None
        if not told or told.time < max(self._history.last_event, example.time - TOLD) or self._is_blind(told):
            return False
        then, now = design.columns([told, example])[:, : design.levels]
        return bool((abs(now - then) < self.sizes.level).all())

    def _guesses(self, example: Example) -> bool:
        return not self._examples.rounds and not self._is_ruled(example)

    def _is_ruled(self, example: Example) -> bool:
        return bool(self.rules) and any(term.startswith("rule ") for term in example.terms)

    def _is_blind(self, example: Example) -> bool:
        return bool(self._sensors) and bool(np.isnan(example.entries[self._sensors, 0]).all())

    def _vote_in_silence(self, agreement: float = 0.75) -> Vote:
        """With no sensor left, only labels can tell whether that means something, as when a phone has left."""
        examples, count = self._examples, len(self.spec.classes)
        blind = [self._is_blind(each) for each in examples.rounds]
        masses = np.bincount(np.array(examples.labels, int)[blind], examples.weights()[blind], count) + 0.1 / count
        probs = masses / masses.sum()
        if probs.max() < agreement:
            return Vote((1 / count,) * count, True, novelty=1.0, guess=True)
        return Vote(tuple(probs.tolist()), self._explores(probs), change=1.0)

    def _fitted(self) -> tuple[Design, Logistic]:
        history, examples = self._history, self._examples
        under = history.scaled, history.effects, len(history.switches), len(history.others)
        if not self._fit or self._fit[0] != under:
            named = {term for each in examples.rounds for term in each.terms if term[0] != "."} | set(
                self._known_terms()
            )
            terms = sorted(named, key=lambda term: ("=" in term, term))[
                : 20 + CATEGORIES * (len(self._names) + len(self.rules))
            ]
            design = Design(self.features, history.scales, under[1], terms, self.sizes, 1 + len(history.others))
            columns = design.columns([self._example({}, None), *examples.rounds])[1:]
            prior = np.zeros((columns.shape[1], len(self.spec.classes)))
            self._prior(design, prior)
            labels = np.array(examples.labels, np.intp)
            weights = examples.weights(1.0 if history.others else self.evenness)  # or the product counts the odds twice
            weights[self._stale()] = 0
            self._fit = under, design, Logistic(columns, labels, weights, examples.stretches(), prior, self.slip)
        return self._fit[1:]

    def _stale(self) -> list[int]:
        """The examples that still had the values from before a silence, which was not yet noticed."""
        stale, silence = [], (math.inf, -1)
        for at, (each, y) in reversed([*enumerate(zip(self._examples.rounds, self._examples.labels, strict=True))]):
            if self._is_blind(each):
                silence = each.time, y
            elif y == silence[1] and silence[0] - each.time < UNNOTICED:
                stale.append(at)
        return stale

    def _known_terms(self) -> list[str]:
        """Those that have a prior."""
        return [f"rule {name}\n{each}" for name in self.rules for each in self.spec.classes]
