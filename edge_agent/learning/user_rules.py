"""Rules that the user already has: a threshold, or a Python callable.

rule.stuffy = { when = "co2 > 800", then = "occupied" }
rule.bore   = { when = "bore > 12.04", then = "bad", always = true }
rule.model  = { python = "office_model:predict" }
"""

import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import eq, ge, gt, le, lt, ne
from reprlib import repr as brief
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from hb_maths.model import Probs
from hb_runtime.readings.payloads import as_value
from protocol.votes import Reading

from .base import GivenRule

log = logging.getLogger(__name__)

UserRule = Callable[[Reading], object]
"""Returns a class name, a mapping from class names to probabilities, or None for nothing to say."""

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {">=": ge, "<=": le, "==": eq, "!=": ne, ">": gt, "<": lt}
_COMPARISON = re.compile(
    r"""\s*(?P<feature>[^<>=!]+?)\s*(?P<operator>[<>=!]=|[<>])\s*(?P<value>"[^"]*"|'[^']*'|[^\s<>=!,"']+)"""
    r"(?:\s+(?P<joint>and|or)\s|\s*\Z)"
)


class RuleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """One `rule.NAME` of an agent."""

    when: str | None = None
    then: str | None = None
    otherwise: str | None = field(default=None, name="else")
    python: str | None = None
    always: bool = False


@dataclass(frozen=True)
class always:
    """Marks a rule that always holds: whenever it names a class, that is the decision."""

    rule: UserRule

    def __call__(self, x: Reading) -> object:
        return self.rule(x)


@dataclass(frozen=True)
class _Comparison:
    """Compares one feature with a value."""

    feature: str
    operator: str
    value: float | str

    def holds(self, x: Reading) -> bool | None:
        """None when the reading cannot tell."""
        found = x.get(self.feature)
        if found is None or (isinstance(found, str) and self.operator not in ("==", "!=")):
            return None
        return _OPERATORS[self.operator](found, self.value)


@dataclass(frozen=True)
class When:
    """Tells whether a reading meets comparisons that are joined by `and` and `or`."""

    alternatives: list[list[_Comparison]]  # `and` within a list, `or` between them

    def holds(self, x: Reading) -> bool | None:
        """None when a missing value leaves it undecided."""
        results = [[comparison.holds(x) for comparison in part] for part in self.alternatives]
        if any(all(part) for part in results):
            return True
        return False if all(False in part for part in results) else None


@dataclass(frozen=True)
class _Threshold:
    """Runs a rule that was written with `when`."""

    when: When
    then: str
    otherwise: str | None

    def __call__(self, x: Reading) -> str | None:
        holds = self.when.holds(x)
        return None if holds is None else self.then if holds else self.otherwise


def parse_rule(settings: RuleSettings, features: Sequence[str], load: Callable[[str], Callable[..., Any]]) -> UserRule:
    """Raises ValueError with the way out."""
    if settings.always:
        return always(parse_rule(replace(settings, always=False), features, load))
    if settings.python is not None and (settings.when, settings.then, settings.otherwise) == (None, None, None):
        return load(settings.python)
    if settings.python is not None or settings.when is None or settings.then is None:
        raise ValueError('write either { when = "co2 > 800", then = "occupied" } or { python = "module:function" }')
    return _Threshold(parse_when(settings.when, features), settings.then, settings.otherwise)


def parse_when(text: str, features: Sequence[str]) -> When:
    """Raises ValueError with the way out."""
    alternatives: list[list[_Comparison]] = [[]]
    position = 0
    while match := _COMPARISON.match(text, position):
        alternatives[-1].append(_comparison(match, features))
        if not match["joint"]:
            return When(alternatives)
        if match["joint"] == "or":
            alternatives.append([])
        position = match.end()
    raise ValueError(
        f'cannot read {brief(text)}; write comparisons such as co2 > 800 or door == \'open\', joined by "and" or "or"'
    )


def _comparison(match: re.Match[str], features: Sequence[str]) -> _Comparison:
    feature, sign, text = match["feature"], match["operator"], match["value"]
    if feature not in features:
        raise ValueError(f"this agent has no feature {feature!r}; choose from {', '.join(features)}")
    word = text[1:-1] if text[0] in "\"'" else text
    value = as_value(word)  # as a sensor would read it: "Open" is "open", and "on" is 1
    if not isinstance(value, float) and sign not in ("==", "!="):
        raise ValueError(f"{word!r} is not a number; write one such as 800 or 0.5, or compare text with == or !=")
    if value is None:
        raise ValueError(f"{word!r} is read as a missing value, so no reading equals it; compare with another")
    return _Comparison(feature, sign, value)


def bind_rules(
    rules: Mapping[str, UserRule], classes: Sequence[str], renamed: Sequence[str] = ()
) -> dict[str, GivenRule]:
    """Rules that give probabilities for these classes, and stay silent where the user's would fail.

    A rule may call a class by its name in `renamed`, or by its first name.
    """
    return {name: _bind(name, rule, list(renamed or classes), classes) for name, rule in rules.items()}


def _bind(name: str, rule: UserRule, classes: list[str], first_names: Sequence[str]) -> GivenRule:
    if isinstance(rule, _Threshold) and rule.otherwise is None and len(classes) == 2:
        then = _index(rule.then, classes, first_names)
        rule = rule if then is None else _Threshold(rule.when, rule.then, classes[1 - then])

    def bound(x: Reading) -> Probs | None:
        try:
            said = rule(dict(x))
            return None if said is None else _probabilities(said, classes, first_names)
        except (Exception, SystemExit) as error:
            log.warning("rule %s is left out of this round: %s: %s", name, type(error).__name__, error)
            return None

    return bound


def _index(name: object, *namings: Sequence[str]) -> int | None:
    """Letter case and stray spaces do not matter, as in an answer."""
    wanted = str(name).strip().casefold()
    return next((y for names in namings for y, known in enumerate(names) if known.casefold() == wanted), None)


def _probabilities(said: object, classes: list[str], first_names: Sequence[str]) -> Probs:
    probs = np.zeros(len(classes))
    for name, share in said.items() if isinstance(said, Mapping) else [(said, 1.0)]:
        if (y := _index(name, classes, first_names)) is None:
            raise ValueError(f"it said {brief(name)}, which is no class; use one of {', '.join(classes)}")
        probs[y] = share
    total = sum(probs.tolist())
    if not (probs.min() >= 0 and 0 < total < math.inf):
        raise ValueError(f"it said {brief(said)}; probabilities are finite, not negative, and not all zero")
    return probs / total
