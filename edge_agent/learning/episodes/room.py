"""What everybody knows of a room: motion means that someone is in, and people make its readings rise and move."""

import numpy as np

from hb_maths.model import Probs
from protocol.votes import Reading

from .design import Design, Sizes
from .examples import Example
from .home import Home
from .tracks import MINUTE

HOLD = 5 * MINUTE  # after the last motion, when the room is as likely empty as not, until labels say otherwise
MOTION, SHUT_IN = 2.0, 4.0  # the deviations of those two terms' weights, in log odds
MOVING = 0.98 * MOTION  # that term, up to a minute after the last motion
SURE = 4.0  # the log odds for an occupied room during motion, and against it long after
RISE = 2.0, 2.0, 3.7  # the weights of the level, the trend and the restlessness, shared among the numbers


class Room(Home):
    """The first class is the empty room, and the others have someone in it."""

    sizes, evenness, slip = Sizes(level=0.2, trend=0.2, restlessness=0.4, clock=1.0), 1.0, 0.3
    promptness = 0.0  # the air follows people slowly
    _motion_misleads: bool | None = None

    def _refresh(self) -> None:
        super()._refresh()
        self._motion_misleads = None

    def _sure(self, example: Example, probs: Probs) -> Probs:
        """Motion means that someone is in, unless labels have often said otherwise, as where a cat lives."""
        if example.terms.get("motion", 0) < MOVING or self._is_ruled(example):
            return probs
        if self._motion_misleads is None:
            examples = self._examples
            moving = examples.weights() * [each.terms.get("motion", 0) >= MOVING for each in examples.rounds]
            self._motion_misleads = bool(moving @ np.equal(examples.labels, 0) > 3 + moving.sum() / 4)
        if not self._motion_misleads:
            probs[0] = min(probs[0], 0.02 * probs[1:].sum())
        probs /= probs.sum()
        return probs

    def _own_terms(self, x: Reading, seconds: float) -> dict[str, float]:
        """Whoever moves behind a shut door is still in, however long they sit still. Labels tell if that holds here."""
        history = self._history
        switches = [each for name, each in history.switches.items() if name in x and not each.is_effect]
        if not switches:
            return {}
        door, *others = sorted(switches, key=lambda each: each.events)
        liveliest = (others or [door])[-1]
        is_motion = bool(liveliest.events or not others)  # of several that have never changed, any may be a shut door
        is_held = any(each.value == 1 and (each.on < 0.5 or (each is liveliest and is_motion)) for each in switches)
        last = max(*(each.changed for each in switches), *history.others.values(), history.now - 100 * HOLD)
        motion = 1.0 if is_held else 1 / (1 + ((history.now - last) / HOLD) ** 3)
        is_shut_in = (door.value == 1) == (door.on > 0.5) and any(each.raised > door.changed + 5 for each in others)
        return {"motion": MOTION * (2 * motion - 1), "shut in": SHUT_IN * (1 - motion) * is_shut_in}

    def _known_terms(self) -> list[str]:
        return ["motion", *super()._known_terms()]

    def _prior(self, design: Design, weights: Probs) -> None:
        super()._prior(design, weights)
        weights[design.terms.index("motion") - len(design.terms), 0] = -SURE / MOTION
        share = 0.3 if self._history.switches else 1.0
        for at in range(len(RISE) * design.levels):
            weights[at, 0] = -share * RISE[at // design.levels] / design.levels

    def _guesses(self, example: Example) -> bool:
        """Numbers say nothing until their usual range has been seen."""
        return super()._guesses(example) and "motion" not in example.terms and example.time < 60 * MINUTE
