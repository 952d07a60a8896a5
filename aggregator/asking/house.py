"""One budget for all the tasks of a gateway that ask about stretches, spent on the stretch that is worth most."""

from collections.abc import Sequence
from dataclasses import dataclass, field

DAY = 86_400.0


@dataclass
class Bid:
    """One task's part in the house. It keeps this itself, so that the house stores nothing."""

    asked: list[float] = field(default_factory=list)  # the wall times of its latest questions
    age: float = 0.0  # of the task, in seconds
    worth: float = 0.0  # of its best stretch
    at: float = 0.0  # when it last looked


class House:
    """Allows `per_day` questions in any 24 hours, and twice as many in the house's first week."""

    def __init__(self, per_day: int = 10, first_week: float = 7 * DAY, fresh: float = 2400.0) -> None:
        self.per_day, self._first_week, self._fresh = per_day, first_week, fresh
        self.bids: dict[str, Bid] = {}

    def allows(self, bid: Bid) -> bool:
        """Questions are spread over half a day, so that the morning's doubts do not take them all."""
        bids: Sequence[Bid] = [*self.bids.values()]
        limit = self.per_day * (1 if max(each.age for each in bids) >= self._first_week - DAY else 2)
        ago = [bid.at - time for each in bids for time in each.asked if 0 <= bid.at - time < DAY]
        if len(ago) >= limit or min(ago, default=DAY) < DAY / 2 / limit:
            return False
        return all(each.worth <= bid.worth for each in bids if abs(bid.at - each.at) < self._fresh)
