"""An agent's answers to "why?". They are worked out on request, from the rounds that it keeps for late labels."""

import math
from collections import deque
from collections.abc import Callable

from protocol import limits
from protocol.messages import Explain, Explanation, Message

from .attribution import Attribution, Steps, of_score
from .stored_learner import StoredLearner

SLICE = 0.01  # seconds of work, after which votes get their turn
WAITING = 8  # requests
UNLABELLED, LABELLED = 96, 128  # stored rounds to compare with

NOT_KEPT = "it no longer has that round's reading, so this is what usually makes it say so"
NO_CONTRAST = "it says the same of every round that it has kept, so no sensor stands out"
A_GUESS = "it has not been taught enough to do more than guess"
CHANGED = 'it has learnt since, and would now vote for "{}"'
NOTHING_OFF = "it names sensors only for a round that it has kept, and in which they were off their baseline"
UNUSUAL = "its readings were far from normal"


class Explainer:
    """Works through requests for explanations in slices of time. The owner calls `work` when `due` comes."""

    def __init__(self, learner: StoredLearner, say: Callable[[Message], None], clock: Callable[[], float]) -> None:
        self._learner, self._say, self._clock = learner, say, clock
        self._jobs: deque[Steps[Explanation]] = deque()
        self.due = math.inf

    def ask(self, request: Explain, now: float) -> None:
        if len(self._jobs) >= WAITING:
            self._say(Explanation(request.nonce, note="it is busy with other explanations"))
        else:
            self._jobs.append(self._explain(request))
            self.due = min(self.due, now)

    def work(self) -> None:
        start = self._clock()
        while self._jobs and self._clock() - start < SLICE:
            job = self._jobs.popleft()  # so that one which raises is dropped
            try:
                next(job)
                self._jobs.appendleft(job)
            except StopIteration as done:
                self._say(done.value)
        self.due = self._clock() + SLICE / 4 if self._jobs else math.inf

    def _explain(self, request: Explain) -> Steps[Explanation]:
        subject = self._learner.what_if()
        attribution, classes = Attribution(subject), subject.classes
        round = None if request.round is None else self._learner.example_of(request.round, request.opened_by)
        if subject.has_baseline:
            shares = subject.off_baseline(round)
            return _explanation(request, shares, request.class_, UNUSUAL if shares else NOTHING_OFF)
        if round is None:
            yield from attribution.sort(*self._learner.examples(UNLABELLED, LABELLED))
            shares = yield from attribution.overall(
                classes.index(request.class_) if request.class_ in classes else None
            )
            note = NO_CONTRAST if not shares else "" if request.round is None else NOT_KEPT
            return _explanation(request, shares, request.class_, note)
        shares, y = {}, attribution.class_of(round)
        if y is not None:
            yield from attribution.sort(*self._learner.examples(UNLABELLED, LABELLED))
            shares = yield from attribution.of_round(round, y)
        labels_explain_it = shares and y is not None and classes[y] == request.class_
        if not labels_explain_it and (unusual := subject.fault_score(round, request.class_)):
            return _explanation(request, (yield from of_score(unusual, subject.sensors)), request.class_, UNUSUAL)
        if y is None:
            return Explanation(request.nonce, note=A_GUESS)
        note = CHANGED.format(classes[y]) if classes[y] != request.class_ else "" if shares else NO_CONTRAST
        return _explanation(request, shares, classes[y], note)


def _explanation(request: Explain, shares: dict[str, float], class_: str | None, note: str) -> Explanation:
    return Explanation(request.nonce, {name[: limits.KEY_LENGTH]: each for name, each in shares.items()}, class_, note)
