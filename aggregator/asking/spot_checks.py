"""Accuracy as the user is shown it. Chosen questions are the hard ones, so only spot checks may count."""

from collections.abc import Sequence

from msgspec import Struct

from hb_maths.intervals import wilson

RECENT = 100  # spot checks; a month of them at twenty questions a day
FEWEST = 10  # spot checks; with fewer, the interval is too wide to say anything


class ClassChecks(Struct, frozen=True):
    """What the spot checks show of one class."""

    examples: int
    misses: int
    false_alarms: int


class Accuracy(Struct, frozen=True):
    """What the latest spot checks show."""

    checks: int
    accuracy: float
    interval: tuple[float, float]
    unchecked: list[str]  # classes
    classes: dict[str, ClassChecks]


def measure(checks: Sequence[tuple[str | None, str]], classes: Sequence[str]) -> Accuracy | None:
    """Sum up pairs of decision and label, oldest first. A null decision is wrong. None while there are too few."""
    checks = checks[-RECENT:]
    if len(checks) < FEWEST:
        return None
    wrong = [(decision, label) for decision, label in checks if decision != label]
    right = len(checks) - len(wrong)
    by_class = {
        name: ClassChecks(
            examples=sum(label == name for _, label in checks),
            misses=sum(label == name for _, label in wrong),
            false_alarms=sum(decision == name for decision, _ in wrong),
        )
        for name in classes
    }
    unchecked = [name for name, each in by_class.items() if not each.examples]
    return Accuracy(len(checks), right / len(checks), wilson(right, len(checks), level=0.9), unchecked, by_class)
