"""From readings to a vote."""

import pkgutil
from collections.abc import Iterator, Mapping

from .base import Feature, Learner

__all__ = ["LEARNERS", "Feature", "Learner"]

_PLACES = {
    "adaptive": "adaptive:Adaptive",
    "baseline": "machine:Monitor",
    "uniform": "uniform:Uniform",
    "appliance": "episodes:Appliance",
    "room": "episodes:Room",
    "home": "episodes:Home",
}


class _Learners(Mapping[str, type[Learner]]):
    """The learners by name. Each is imported when it is first asked for, so an agent holds only its own."""

    def __getitem__(self, name: str) -> type[Learner]:
        learner: type[Learner] = pkgutil.resolve_name(f"{__name__}.{_PLACES[name]}")
        return learner

    def __iter__(self) -> Iterator[str]:
        return iter(_PLACES)

    def __len__(self) -> int:
        return len(_PLACES)


LEARNERS = _Learners()
