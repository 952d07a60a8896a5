"""The questions and the span that recent answers have ended, so that to take an answer back also brings those back."""

from msgspec import Struct, convert, to_builtins

from aggregator.core.context import Context
from aggregator.core.records import Round, RunningSpan, Store

KEPT = 50  # answers


class Ended(Struct):
    """What one answer has ended."""

    questions: list[tuple[int, float]] = []  # each one's round and expiry
    span: RunningSpan | None = None
    labels: int = 0  # the length of the label log after the answer

    def questions_to_reopen(self, context: Context) -> list[Round]:
        """Not those that have expired, or that have got a label since."""
        rounds = []
        for number, until in self.questions:
            if until > context.now and (round := context.store.round(number)):
                label = context.store.label_of(round.moved_to or number)
                if label is None or label[0].number <= self.labels or label[0].truth is None:
                    round.open_until, round.moved_to = until, None
                    rounds.append(round)
        return rounds


def ended_by(store: Store, id: str) -> Ended | None:
    return convert((store.get("endings") or {}).get(id), Ended | None)


def note(store: Store, id: str, ended: Ended) -> None:
    """One that has ended nothing is forgotten."""
    stored = store.get("endings") or {}
    others = [each for each in stored.items() if each[0] != id]
    if ended.questions or ended.span:
        store.put("endings", dict([*others, (id, to_builtins(ended))][-KEPT:]))
    elif id in stored:
        store.put("endings", dict(others))
