"""Advice in plain words, given only where the stored data supports it. Names stand between backticks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from hb_maths.intervals import wilson

from .influence import support
from .labels import Labelled, confusion
from .status import Status

ENOUGH_LABELS = 50  # before an agent is called useless
ENOUGH_OF_A_CLASS = 5  # labels outside the commonest class, and mistakes of one kind, before either is spoken of
OFTEN = 0.5  # of a class's labels; questions go where it is in doubt, so fewer mistakes than this are no news
NAMES = 5  # in one sentence


class Advice(NamedTuple):
    """One problem or hint to show the user."""

    level: Literal["problem", "hint"]
    text: str


def advise(status: Status, labels: Sequence[Labelled]) -> list[Advice]:
    """`labels` are the recent ones."""
    hints = [*_on_classes(status, labels), *_on_agents(status, labels)]
    return [*(Advice("problem", text) for text in _problems(status)), *(Advice("hint", text) for text in hints)]


def _problems(status: Status) -> Iterator[str]:
    """Agents that do not vote, though the status names no problem with them."""
    agents, named = status.agents, {problem.agent for problem in status.problems}
    idle = [name for name, agent in agents.items() if agent.online and agent.reason and name not in named]
    for name in idle[:NAMES]:
        yield f"`{name}` is not voting ({agents[name].reason}). Run `edge-agent check` on its device."


def _on_classes(status: Status, labels: Sequence[Labelled]) -> Iterator[str]:
    counts = status.labels_by_class
    missing = [name for name, count in counts.items() if not count]
    if len(missing) == len(counts):
        if status.agents:
            how = "goes by its preset or its rules" if status.state else "can only guess"
            yield f"No labels yet, so it {how}. Answer a question, or teach it what is true right now."
        return
    if missing:
        yield f"No example of {_names(missing, 'or')} yet. It cannot learn a class that it has never been shown."
    for name, limit in status.max_miss_rate.items():
        if counts.get(name) and not limit.enough:
            yield f"Too few examples of `{name}` ({limit.examples}) to hold its misses under {limit.limit:g}."
    examples = Counter(label.truth for label in labels)
    for (truth, decision), count in confusion(labels).most_common():
        often = count >= ENOUGH_OF_A_CLASS and wilson(count, examples[truth])[0] > OFTEN
        if often and decision not in (truth, None):
            yield (
                f"It took `{truth}` for `{decision}` in {count} of {examples[truth]} labels. "
                "If more labels do not help, it needs a sensor that tells the two apart."
            )


def _on_agents(status: Status, labels: Sequence[Labelled]) -> Iterator[str]:
    supports = [(label, [*support(label.round).values()]) for label in labels]
    useless = ((name, count) for name in status.agents if (count := _labels_in_vain(name, supports)))
    for name, count in islice(useless, NAMES):
        yield (
            f"`{name}` has added nothing in {count} labels: it was not clearly better than a fixed guess, "
            "and the others did as well without it. Move it, or give it other sensors."
        )


def _labels_in_vain(agent: str, supports: Sequence[tuple[Labelled, list[float]]]) -> int:
    """How many labelled rounds it voted in to no effect; 0 unless that is shown."""
    truths: Counter[str | None] = Counter()
    alone = together = without = 0
    for label, backing in supports:
        if cast := label.round.detail.votes.get(agent):
            truths[label.truth] += 1
            alone += _is_right(label, cast.probs)
            together += _is_right(label, backing)
            without += _is_right(
                label, [each - cast.weight * own for each, own in zip(backing, cast.probs, strict=True)]
            )
    voted, fixed_guess = truths.total(), max(truths.values(), default=0)
    if voted < ENOUGH_LABELS or voted - fixed_guess < ENOUGH_OF_A_CLASS:
        return 0
    it_knows, others_know = (wilson(right, voted)[0] > fixed_guess / voted for right in (alone, without))
    return voted if others_know and not it_knows and without >= together else 0


def _is_right(label: Labelled, shares: Sequence[float]) -> bool:
    return label.round.detail.classes[shares.index(max(shares))] == label.truth


def _names(names: Sequence[str], joint: str = "and") -> str:
    *first, last = [f"`{name}`" for name in names[:NAMES]] + [f"{len(names) - NAMES} more"] * (len(names) > NAMES)
    return f"{', '.join(first)} {joint} {last}" if first else last
