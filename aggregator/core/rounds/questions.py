"""The questions that are open, in the store and on the topics."""

from collections.abc import Sequence

from aggregator.core.context import Context
from aggregator.core.engine import DecisionEngine
from aggregator.core.records import Round
from aggregator.core.settings import TaskSettings
from protocol import limits, public
from protocol.messages import Keep
from protocol.public import OpenQuestions, Question


class Questions:
    """Publishes the questions that the engine chooses, and keeps them until they are answered or expire."""

    def __init__(self, context: Context, engine: DecisionEngine) -> None:
        self._context, self.engine = context, engine
        if saved := context.store.get("asker"):
            engine.load(saved)
        self.open = {round.number: round for round in context.store.open_questions(limits.OPEN_QUESTIONS)}
        engine.open_questions = {number: round.at for number, round in self.open.items()}

    def save(self) -> None:
        self.engine.set_time(self._context.now, self._context.wall())
        self._context.store.put("asker", self.engine.dump())

    def ask(self, round: Round) -> None:
        """The round and its question are on the disk."""
        context = self._context
        for number in self.engine.asked(round.number, round.at):
            context.store.close_question(self.open.pop(number).number)
        self.open[round.number] = round
        context.tell_all(Keep(context.run, round.number, round.open_until or 0.0))
        context.send(context.topics["question"], public.encode(question_of(round, context.settings)), qos=1)
        self.announce()

    def closed(self, numbers: list[int]) -> None:
        for number in numbers:
            self.engine.close_question(number)
        if [number for number in numbers if self.open.pop(number, None)]:
            self.announce()

    def reopened(self, rounds: Sequence[Round]) -> None:
        """Their answer was taken back. They are not asked again, but wait among the others."""
        if rounds:
            self.open = {round.number: round for round in rounds} | self.open
            self.engine.open_questions = {number: round.at for number, round in self.open.items()}
            self.announce()

    def expire(self) -> None:
        now = self._context.now
        expired = [number for number, round in self.open.items() if (round.open_until or 0) < now]
        for number in expired:
            self._context.store.close_question(number)
        self.closed(expired)

    def announce(self) -> None:
        latest = question_of(next(reversed(self.open.values())), self._context.settings) if self.open else None
        payload = public.encode(OpenQuestions(len(self.open), latest))
        self._context.send(self._context.topics["questions"], payload, retain=True)


def question_of(round: Round, settings: TaskSettings) -> Question:
    classes = settings.classes
    odds = dict(zip(round.detail.classes, round.detail.probs, strict=False))
    likeliest = sorted(classes, key=lambda name: -odds.get(name, 0.0))
    time, why = public.timestamp(round.wall), round.why or "all"
    question = Question(
        round.number, time, round.key, why, round.decision, classes, likeliest, settings.teaching.answers
    )
    if round.detail.stretch:
        question.start, question.end = map(public.timestamp, round.detail.stretch)
        if round.decision and (guess := round.detail.classes[round.detail.guess]) in classes:
            question.guess, question.likeliest = guess, sorted(likeliest, key=guess.__ne__)
    return question
