"""What is lost without each device: the replay's votes, less that device's, fused again with the same labels.

An agent learns from its own readings alone, so the others' votes stand. As the questions stay the same too, a
difference is the device's doing, and not the luck of which rounds were asked about.
"""

from collections import deque

from aggregator.config import ensemble_of
from hb_lab.replay.plan import ReplayPlan
from hb_lab.replay.play import Played
from hb_maths.model import Memo

MOST_DEVICES = 32  # that are tried; the work grows with the square of their number


class Without:
    def __init__(self, plan: ReplayPlan) -> None:
        settings = plan.settings
        self._classes, self._delay = settings.classes, plan.teacher.label_delay
        tried = list(plan.devices)[:MOST_DEVICES] if len(plan.devices) > 1 else []
        self._ensembles = {device: ensemble_of(settings) for device in tried}
        self._due: deque[tuple[int, int, dict[str, Memo]]] = deque()
        self.wrong = dict.fromkeys(tried, 0)  # scored rows, by the device left out

    def add(self, played: Played) -> None:
        while self._due and self._due[0][0] <= played.row:
            _, label, memos = self._due.popleft()
            for device, memo in memos.items():
                self._ensembles[device].learn(memo, label)
        memos = {}
        for device, ensemble in self._ensembles.items():
            decision = None
            if votes := {agent: vote for agent, vote in played.votes.items() if agent != device}:
                fused, memos[device] = ensemble.decide(votes)
                decision = self._classes[fused.choice]
            self.wrong[device] += played.truth not in (None, decision)
        if played.said is not None:
            label = self._classes.index(played.said)
            self._due.append((played.row + self._delay, label, memos))
