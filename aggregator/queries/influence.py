"""How much each agent had to do with a decision, and with the decisions on the whole."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from aggregator.core.records import Round

from . import labels
from .stored import rounds

SAMPLE = 300  # rounds from all over those that are stored
VOTES = 10_000  # in that sample, at most
GOLDEN = 0.618034  # a stride that no daily rhythm falls in with


def support(round: Round) -> dict[str, float]:
    """For each class, the votes for it by weight."""
    casts = round.detail.votes.values()
    return {name: sum(cast.weight * cast.probs[at] for cast in casts) for at, name in enumerate(round.detail.classes)}


def pushes(db: sqlite3.Connection, round: Round) -> dict[str, float]:
    """Each vote's weight times its lead for the decision over its best other class. Their sizes add up to 1.

    The lead that an agent gives this class even when another is decided does not count, so noise gets nothing.
    """
    detail, decision = round.detail, round.decision
    if decision is None:
        return {}
    if detail.by:
        return {agent: float(agent == detail.by) for agent in detail.votes}
    others = [each for each in _sample(db, len(detail.votes)) if each.decision != decision]
    leads, found = [_leads(each, decision) for each in others if decision in each.detail.classes], {}
    for agent, lead in _leads(round, decision).items():
        usual = fmean([each[agent] for each in leads if agent in each] or [0.0])
        found[agent] = detail.votes[agent].weight * (lead - min(max(usual, 0.0), max(lead, 0.0)))
    total = sum(map(abs, found.values())) or 1.0
    return {agent: push / total for agent, push in found.items()}


def overall(db: sqlite3.Connection, agents: int) -> dict[str, float]:
    """Each agent's share, by how much more it backs a class when that is decided than when another is.

    Every class counts the same, so an agent that always says the commonest has none. Empty until two were decided.
    """
    credit = _contrasts(_sample(db, agents))
    total = sum(each for each in credit.values() if each > 0)
    return {agent: max(0.0, each) / total for agent, each in sorted(credit.items())} if total else {}


def _leads(round: Round, class_: str) -> dict[str, float]:
    y = round.detail.classes.index(class_)
    votes = round.detail.votes.items()
    return {agent: cast.probs[y] - max(cast.probs[:y] + cast.probs[y + 1 :]) for agent, cast in votes}


def _sample(db: sqlite3.Connection, agents: int) -> list[Round]:
    """Decided rounds: the latest that are labelled, and others from all over."""
    first, last = db.execute("SELECT (SELECT min(number) FROM rounds), (SELECT max(number) FROM rounds)").fetchone()
    most = min(SAMPLE, VOTES // max(1, agents))
    sample = {label.round.number: label.round for label in labels.latest(db, most // 3)}
    for at in range(most if first else 0):
        spread = first + (last - first) * (at * GOLDEN % 1)
        sample |= {each.number: each for each in rounds(db, "WHERE number >= ? ORDER BY number LIMIT 1", int(spread))}
    return [each for each in sample.values() if each.decision is not None]


def _contrasts(decided: Iterable[Round]) -> dict[str, float]:
    by_decision: dict[str | None, list[Round]] = defaultdict(list)
    for round in decided:
        by_decision[round.decision].append(round)
    backing = {decision: _mean_backing(found) for decision, found in by_decision.items()}
    agents = {agent for each in backing.values() for agent, _ in each}
    return {
        agent: sum(
            own[agent, name] - fmean(other[agent, name] for other in backing.values() if other is not own)
            for name, own in backing.items()
        )
        for agent in (agents if len(backing) > 1 else ())
    }


def _mean_backing(decided: list[Round]) -> dict[tuple[str, str | None], float]:
    """By agent and class. A vote counts by how far it is from having no preference."""
    backing: dict[tuple[str, str | None], float] = defaultdict(float)
    for round in decided:
        detail = round.detail
        if detail.by:
            backing[detail.by, round.decision] += 1 / len(decided)
            continue
        for agent, cast in detail.votes.items():
            for name, share in zip(detail.classes, cast.probs, strict=True):
                backing[agent, name] += cast.weight * (share - 1 / len(cast.probs)) / len(decided)
    return backing
