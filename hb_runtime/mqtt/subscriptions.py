"""What to subscribe to so that each message is handled once, and under the topic that it was published on.

A broker may send one copy of a message for each filter that matches it. So a filter that another covers is left out.
Filters that share only some topics get MQTT 5 subscription identifiers, which tell the copies apart. Where the broker
has none, they are joined into one wider filter.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, zip_longest
from typing import Self

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.matcher import MQTTMatcher

AT_ONCE = 8  # filters in one SUBSCRIBE; AWS IoT takes no more


class Subscriptions:
    """Plans the subscriptions of one connection, and says which of the messages that arrive count."""

    def __init__(self, wanted: Iterable[str], *, identifiers: bool) -> None:
        wanted = list(dict.fromkeys(wanted))
        self.has_identifiers = identifiers
        self._dotted = {each.replace(".", "/"): each for each in wanted if "." in each}
        self._wanted = _matcher(wanted if self._dotted else ())
        wildcards, overlapping = _without_covered([each for each in wanted if "+" in each or "#" in each])
        while overlapping and not identifiers:
            wildcards, overlapping = _without_covered([*wildcards, _joined(*overlapping[0])])
        covering = _matcher(wildcards)
        literals = [each for each in wanted if "+" not in each and "#" not in each and not _matches(covering, each)]
        self._identifiers = {each: n for n, each in enumerate(sorted({*sum(overlapping, ())}), 1)}
        self._plain = [*(each for each in wildcards if each not in self._identifiers), *literals]

    @property
    def filters(self) -> dict[str, int | None]:
        """Each with its identifier."""
        return {**self._identifiers, **dict.fromkeys(self._plain)}

    def packets(self, before: Self | None = None, again: Sequence[str] = ()) -> Iterator[tuple[list[str], int | None]]:
        """The filters of each SUBSCRIBE, and its identifier. What stood `before` is left out, unless wanted `again`."""
        standing = before.filters if before else {}
        due = {
            each: identifier
            for each, identifier in self.filters.items()
            if standing.get(each, -1) != identifier or any(_overlap(each, other) for other in again)
        }
        plain = [each for each, identifier in due.items() if identifier is None]
        yield from (([each], identifier) for each, identifier in due.items() if identifier)
        yield from ((plain[at : at + AT_ONCE], None) for at in range(0, len(plain), AT_ONCE))

    def denied(self, filter: str) -> None:
        self._identifiers.pop(filter, None)

    def is_first_copy(self, topic: str, identifiers: Sequence[int]) -> bool:
        first = next((n for each, n in self._identifiers.items() if topic_matches_sub(each, topic)), None)
        return first is None or first in identifiers

    def as_published(self, topic: str) -> str:
        """RabbitMQ turns each dot into a slash. Those that a filter spells out are put back."""
        if self._dotted and not _matches(self._wanted, topic):
            for slashed, dotted in self._dotted.items():
                if topic_matches_sub(slashed, topic):
                    marks = iter([each for each in dotted if each in "./"])
                    return "".join(next(marks, "/") if each == "/" else each for each in topic)
        return topic


def _matcher(filters: Iterable[str]) -> MQTTMatcher:
    matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
    for each in filters:
        matcher[each] = True
    return matcher


def _matches(matcher: MQTTMatcher, topic: str) -> bool:
    return any(matcher.iter_match(topic))  # type: ignore[no-untyped-call]


def _without_covered(filters: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The filters that no other covers, and those pairs of them that share a topic."""
    pairs = [(one, other) for one, other in combinations(dict.fromkeys(filters), 2) if _overlap(one, other)]
    covered = {
        one if joined == other else other for one, other in pairs if (joined := _joined(one, other)) in (one, other)
    }
    return [each for each in dict.fromkeys(filters) if each not in covered], [*filter(covered.isdisjoint, pairs)]


def _overlap(one: str, other: str) -> bool:
    if one.startswith("$") != other.startswith("$"):  # no wildcard matches a leading $
        return False
    for levels in zip_longest(one.split("/"), other.split("/")):
        if "#" in levels:
            return True
        if None in levels or ("+" not in levels and levels[0] != levels[1]):
            return False
    return True


def _joined(one: str, other: str) -> str:
    """The narrowest filter that covers two which overlap."""
    joined = []
    for levels in zip_longest(one.split("/"), other.split("/")):
        joined.append("#" if "#" in levels else "+" if "+" in levels else levels[0])
        if "#" in levels:
            break
    return "/".join(joined)
