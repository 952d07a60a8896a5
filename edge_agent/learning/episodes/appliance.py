"""The learner for an appliance: its cycle gives the class, and labels correct what the cycle cannot know."""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from hb_maths.model import Memo, Plain
from protocol.votes import CycleProgress, News, Reading, Vote

from .cycle import Cycle, Phase
from .examples import Example
from .home import TOLD, Home
from .power import PowerRange
from .tracks import DAY, HOUR, MINUTE

SURE = 0.98
WATTS = 8.0  # above the floor, under which nothing is work, unless labels show a smaller unit
STALE = 5 * MINUTE  # a low value that stands so long is rest: a plug does not report a small fall
UNLOADED = 2 * HOUR  # after the end, if there is no door to tell and no label


class Watch(Struct):
    """What is kept of an appliance from round to round."""

    cycle: Cycle = msgspec.field(default_factory=Cycle)
    ranges: dict[str, PowerRange] = {}
    meter: str = ""  # the number that swings most, which is taken for the power
    moves: dict[str, list[int]] = {}  # each switch's events at rest and at work; a door moves at rest
    moved: dict[str, float] = {}  # each other agent's last event


class Lessons(NamedTuple):
    """What the labels say about the cycle."""

    ended: dict[float, bool]  # of each labelled pause, by its start
    least: float  # of work, above the floor
    unloaded: float
    fits: bool  # whether the classes follow the cycle at all


class Appliance(Home):
    """The first class is rest, the last of three or more is finished, and those between are the run."""

    _watch: Watch
    _lessons: Lessons | None = None

    def __init__(self, *arguments: Plain) -> None:
        super().__init__(*arguments)
        self._watch, count = Watch(), len(self.spec.classes)
        self._phases: list[Phase] = ["resting", *["running"] * max(1, count - 2), "finished"][:count]  # type: ignore[assignment]

    def seen(self) -> Plain:
        return super().seen() | {"watch": msgspec.to_builtins(self._watch)}

    def load(self, seen: Plain, learnt: Plain) -> None:
        super().load(seen, learnt)
        if seen:
            self._watch = msgspec.convert(seen["watch"], Watch)

    def owners(self, memo: Memo) -> list[str | None]:
        """The cycle belongs to the power."""
        *own, last = super().owners(memo)
        return [*own, self._watch.meter or last]

    def _refresh(self) -> None:
        super()._refresh()
        self._lessons = None

    def _report(self, name: str, value: float | str) -> News:
        news, before = super()._report(name, value), self._watch.cycle.phase
        if news == "event":
            self._switched(name)
            return news
        if name == self._watch.meter:
            self._follow()
        return "jump" if self._watch.cycle.phase != before else None

    def _switched(self, name: str) -> None:
        self._follow()
        cycle, moves = self._watch.cycle, self._watch.moves.setdefault(name, [0, 0])
        moves[bool(cycle.power)] += 1
        if moves[0] > 2 * moves[1]:
            cycle.door_moved()

    def _follow(self) -> None:
        watch, level = self._watch, self._history.levels.get(self._watch.meter)
        if level:
            least = 0.0 if level.is_total else self._learnt().least
            power = watch.ranges[watch.meter]
            is_stale = level.value < power.peak / 50 and self._history.now - level.raw_since > STALE
            works = level.value > power.threshold(least) and not is_stale
            watch.cycle.follow(self._history.now, level.value if works else 0.0)
            watch.cycle.judge(self._learnt().ended)

    def _own_terms(self, x: Reading, seconds: float) -> dict[str, float]:
        history, watch = self._history, self._watch
        levels = {self._names[at]: level for at in self._sensors if (level := history.levels.get(self._names[at]))}
        for name in (self._names[at] for at in self._sensors):
            level, value = levels.get(name), x.get(name)
            if level and level.is_total and level.age <= seconds:  # it has just turned out to be one
                watch.ranges[name] = PowerRange()
            if isinstance(value, float | int):  # a plug that says 0 passes for a switch until its first run
                watch.ranges.setdefault(name, PowerRange()).follow(level.value if level else value, seconds)
        levels = {name: level for name, level in levels.items() if name in watch.ranges}
        swings = {name: (each.peak - each.floor) * (each.peak > 5 * each.floor) for name, each in watch.ranges.items()}
        watch.meter = max(levels, key=lambda name: (swings[name], -watch.ranges[name].floor), default="")
        self._follow()
        for agent, time in history.others.items():
            if watch.moved.get(agent, 0.0) < time:
                watch.moved[agent] = time
                self._switched(f"/{agent}")
        cycle = watch.cycle
        if not watch.meter:
            return (
                {".untouched": 1.0}
                if not watch.moves and all(each.peak < 1.3 for each in watch.ranges.values())
                else {}
            )
        has_door = any(rest > 2 * work for name, (rest, work) in watch.moves.items() if name not in levels)
        if cycle.phase == "finished" and cycle.rest > (DAY if has_door else self._learnt().unloaded):
            cycle.phase = "resting"
        doubt = cycle.is_in_doubt(self._learnt().ended) and cycle.phase != "resting"
        power = levels[watch.meter].value if watch.meter in x else -1.0
        pause = cycle.pause.began if cycle.pause else -1.0
        return {cycle.phase: 1.0, ".pause": pause, ".power": power, ".doubt": float(doubt)}

    def _vote(self, example: Example, *, is_now: bool = False) -> Vote:
        phase, count = self._phase_of(example), len(self._phases)
        if ".untouched" in example.terms and not self._examples.rounds and not self._is_blind(example):
            return Vote((0.6, *[0.4 / (count - 1)] * (count - 1)), True)
        if phase is None or self._is_ruled(example) or not self._learnt().fits:
            return super()._vote(example, is_now=is_now)
        if example.terms[".power"] < 0:
            return Vote((1 / count,) * count, False, guess=True)
        told = self._examples.rounds[-1] if is_now and self._examples.rounds else None
        if told and told.terms.get(".pause") == example.terms[".pause"] > 0 and self._phase_of(told) == phase:
            said = self._phases[self._examples.labels[-1]]
            phase = said if said == "resting" or example.time - told.time < TOLD else phase
        shares = np.array([each == phase for each in self._phases], float)
        doubt = example.terms[".doubt"] / 2
        if shares.sum() > 1:  # the parts of a run are learnt like any classes
            learnt = super()._vote(example, is_now=is_now)
            shares, doubt = shares * (np.array(learnt.probs) + 1e-9), max(doubt, learnt.novelty)
        probs = SURE * shares / shares.sum() + (1 - SURE) / count
        progress = self._progress() if is_now else None
        exploring = doubt >= 0.5 or self._explores(probs)
        return Vote(tuple(probs.tolist()), exploring, novelty=doubt, change=1.0, progress=progress)

    def _progress(self) -> CycleProgress:
        """Energy is given only where its unit is plain: a power in W, or a total in kWh or Wh."""
        watch, cycle = self._watch, self._watch.cycle
        is_watts, is_total = watch.ranges[watch.meter].peak > 50, self._history.levels[watch.meter].is_total
        energy = round(cycle.energy / HOUR / (1000 if is_watts else 1), 2) if is_watts or is_total else None
        left = cycle.programmes.time_left() if cycle.phase == "running" else None
        return CycleProgress(None if left is None else int(left / MINUTE), energy, round(cycle.rest))

    def _phase_of(self, example: Example) -> Phase | None:
        phase = next((each for each in ("resting", "running", "finished") if each in example.terms), None)
        return phase if phase is None or phase in self._phases else "resting"

    def _learnt(self) -> Lessons:
        if self._lessons is None:
            examples = self._examples
            pairs = zip(examples.rounds, examples.labels, examples.weights().tolist(), strict=True)
            rounds = [(each, self._phases[y], weight) for each, y, weight in pairs if ".pause" in each.terms]
            votes: dict[float, float] = {}
            for each, said, _ in rounds:
                if each.time - each.terms[".pause"] > MINUTE and each.terms[".pause"] > 0:
                    votes[each.terms[".pause"]] = votes.get(each.terms[".pause"], 0) + (-1 if said == "running" else 1)
            powers = [each.terms[".power"] for each, said, _ in rounds if said == "running"]
            least = min(WATTS, float(np.quantile(powers, 0.9)) / 20) if len(powers) > 1 and max(powers) > 0 else WATTS
            waits = [
                each.time - each.terms[".pause"]
                for each, said, _ in rounds
                if said == "finished" and each.terms[".pause"] > 0
            ]
            unloaded = max(HOUR / 2, float(np.quantile(waits, 0.9))) if waits else UNLOADED
            misses = sum(
                weight * ((self._phase_of(each) == "running") != (said == "running")) for each, said, weight in rounds
            )
            fits = misses < 15 + 0.3 * sum(weight for *_, weight in rounds)
            self._lessons = Lessons({began: vote > 0 for began, vote in votes.items()}, least, unloaded, fits)
        return self._lessons
