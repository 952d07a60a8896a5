"""What a task with episodes does beyond deciding rounds: it logs them, keeps a record, and asks about stretches."""

from aggregator.core.context import Context
from aggregator.core.rounds.questions import Questions
from aggregator.core.session.notices import Notices
from protocol.votes import Votes

from .log import EpisodeLog
from .questions import StretchQuestions
from .trust import TrustRecord


class TaskEpisodes:
    """Hands each decided round to the three."""

    def __init__(self, context: Context, questions: Questions, notices: Notices) -> None:
        self.log = EpisodeLog(context, notices)
        self.record = TrustRecord(context, self.log.stored)
        self._questions = StretchQuestions(context, questions, self.log.stored, self.record)

    def after_round(self, state: str | None, votes: Votes) -> None:
        self.log.follow(state, votes)
        self.record.update()
        self._questions.after_round()

    def announce(self) -> None:
        self.log.announce()
        self.record.announce()
