"""Who is left out when the members of a cluster differ."""

from collections import Counter

from hb_maths.model import Model, Plain
from protocol.votes import Votes

from .linkage import Groups

FADE = 0.9  # a dispute, so that an agent's record covers about the last ten
HABIT = 0.75  # share of disputes lost, past which an agent has no say in them; healthy ones take turns to lose


class Disputes(Model):
    """A sensor that sticks loses nearly every dispute. It must not win the rest by siding with a noisy one."""

    def __init__(self) -> None:
        self._lost: dict[str, float] = {}

    def settle(self, groups: Groups, copies: Groups, votes: Votes) -> list[str]:
        """The agents to leave out of this round."""
        left_out, original = [], {agent: same[0] for same in copies for agent in same}
        for group in groups:
            choices = {agent: votes[agent].choice for agent in group if agent in votes}
            if len(choices) >= 3 and len(set(choices.values())) > 1:
                left_out += self._dissenters(choices, original)
        return sorted(left_out)

    def _dissenters(self, choices: dict[str, int], original: dict[str, str]) -> list[str]:
        majority = _majority(choices, original)
        if majority is None:
            return []
        for agent, choice in choices.items():
            self._lost[agent] = FADE * self._lost.get(agent, 0.0) + (1 - FADE) * (choice != majority)
        sound = {agent: choice for agent, choice in choices.items() if self._lost[agent] <= HABIT} or choices
        majority = _majority(sound, original)
        if majority is None:
            return [agent for agent in choices if agent not in sound]
        return [agent for agent, choice in choices.items() if choice != majority]

    def forget(self, agent: str) -> None:
        self._lost.pop(agent, None)

    def seen(self) -> Plain:
        return dict(self._lost)

    def load(self, seen: Plain, learnt: Plain) -> None:
        self._lost = dict(seen or {})


def _majority(choices: dict[str, int], original: dict[str, str]) -> int | None:
    """The class of more than half, with copies counted once. Their number only breaks a tie."""
    distinct = [choice for _, choice in {(original.get(agent, agent), choice) for agent, choice in choices.items()}]
    for voices in (distinct, list(choices.values())):
        [(choice, count)] = Counter(voices).most_common(1)
        if 2 * count > len(voices):
            return choice
    return None
