"""Accuracy as the user is shown it. Chosen questions are the hard ones, so only spot checks may count."""

from collections.abc import Sequence
from typing import Any

from hb_maths.intervals import wilson

RECENT = 100  # spot checks; a month of them at twenty questions a day
FEWEST = 10  # spot checks; with fewer, the interval is too wide to say anything


def measure(checks: Sequence[tuple[str | None, str]], classes: Sequence[str]) -> dict[str, Any] | None:
    """Sum up pairs of decision and label, oldest first. A null decision is wrong. None while there are too few."""
    checks = checks[-RECENT:]
    if len(checks) < FEWEST:
        return None
    wrong = [(decision, label) for decision, label in checks if decision != label]
    right = len(checks) - len(wrong)
    return {
        "checks": len(checks),
        "accuracy": right / len(checks),
        "interval": list(wilson(right, len(checks), level=0.9)),
        "unchecked": [name for name in classes if all(label != name for _, label in checks)],
        "classes": {
            name: {
                "examples": sum(label == name for _, label in checks),
                "misses": sum(label == name for _, label in wrong),
                "false_alarms": sum(decision == name for decision, _ in wrong),
            }
            for name in classes
        },
    }
