"""How a replay went over time, in a fixed number of stretches."""

from dataclasses import dataclass

from hb_lab.replay.play import Played

STRETCHES = 100
SHORTEST = 20  # rows in a stretch, where the file allows; the error of fewer is mostly noise
QUARTERS = 4


@dataclass
class Stretch:
    """Counts the rows, errors and labels in one part of a replay."""

    rows: int = 0
    scored: int = 0
    wrong: int = 0
    labels: int = 0


class ErrorOverTime:
    """Sorts the rows of a replay into stretches of equal length."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        count = QUARTERS * max(1, min(STRETCHES, rows // SHORTEST) // QUARTERS)
        self.stretches = [Stretch() for _ in range(count)]

    def add(self, played: Played) -> None:
        stretch = self.stretches[played.row * len(self.stretches) // self._rows]
        stretch.rows += 1
        stretch.labels += played.answered
        if played.truth is not None:
            stretch.scored += 1
            stretch.wrong += played.decision != played.truth

    def quarters(self) -> list[list[Stretch]]:
        size = len(self.stretches) // QUARTERS
        return [self.stretches[at * size : (at + 1) * size] for at in range(QUARTERS)]


def error_of(stretches: list[Stretch]) -> float | None:
    scored = sum(each.scored for each in stretches)
    return sum(each.wrong for each in stretches) / scored if scored else None
