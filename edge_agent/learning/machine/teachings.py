"""What people have said about a machine. Only this moves its baseline."""

from dataclasses import replace

import msgspec
import numpy as np
from msgspec import Struct

from .baseline import LAGS, Baseline

KEPT = 100  # of each kind


class Finding(Struct, array_like=True):
    """What stood out about a machine in one round. It is that round's memo."""

    round: int
    distances: dict[str, float]  # with their signs
    points: list[dict[str, list[float]]]  # where it has been running, by sensor
    duty: list[float]
    is_new: bool  # it is a new way of running, and no alarm
    needs_baseline: bool  # the sensors are not those of the baseline


class Teachings(Struct):
    """The repairs, the findings that are normal for the machine, and those that were named as a fault."""

    repairs: list[int] = msgspec.field(default_factory=lambda: [0])  # their rounds as told, after a 0 for none
    normal: list[tuple[int, Finding]] = []  # each with the latest repair before it
    faults: list[tuple[str, dict[str, float]]] = []
    vouched: bool = False  # somebody has said that it is well

    def accept(self, finding: Finding) -> None:
        if finding.needs_baseline:
            self.repairs.append(finding.round)
        else:
            self.normal = [*self.normal[1 - KEPT :], (self.repairs[-1], finding)]

    def name(self, finding: Finding, fault: str) -> None:
        self.faults = [*self.faults[1 - KEPT :], (fault, finding.distances)]

    def widened(self, baseline: Baseline, since: int) -> Baseline:
        """With all that was called normal after this repair."""
        later = self.repairs[self.repairs.index(since) :]
        for finding in (each for repair, each in self.normal if repair in later):
            for point in finding.points:
                columns = [point.get(name, [np.nan] * len(LAGS)) for name in baseline.names]
                baseline = baseline.with_mode(np.array(columns).T)
            pairs = zip(baseline.most_duty, finding.duty, strict=True)
            baseline = replace(baseline, most_duty=[most and max(most, value) for most, value in pairs])
        return baseline

    def likeliest_fault(self, distances: dict[str, float]) -> str | None:
        """The one whose sensors were off in the most similar way, by the cosine."""

        def likeness(taught: dict[str, float]) -> float:
            along = sum(each * distances.get(name, 0.0) for name, each in taught.items())
            return along / float(np.linalg.norm(list(taught.values())) or 1)

        return max(self.faults, key=lambda fault: likeness(fault[1]))[0] if self.faults else None


def finding_in(memo: object) -> Finding | None:
    return msgspec.convert(memo, Finding) if memo else None
