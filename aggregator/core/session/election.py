"""Taking up a task: first make sure that no other gateway has it, then give the agents a moment to join."""

import math
from enum import Enum, auto
from typing import Literal

from aggregator.core.context import Context
from protocol import codec
from protocol.errors import Displaced
from protocol.messages import Claim, RollCall


class State(Enum):
    """Where a gateway stands with a task. From its first roll call on it owns the task, even while cut off."""

    STARTING = auto()
    CLAIMING = auto()  # another gateway may object
    CALLING = auto()  # agents answer the roll call
    SERVING = auto()
    CUT_OFF = auto()
    RESUMING = auto()
    DISPLACED = auto()


Event = Literal["connected", "waited", "disconnected"]

TRANSITIONS: dict[State, dict[Event, State]] = {
    State.STARTING: {"connected": State.CLAIMING},
    State.CLAIMING: {"waited": State.CALLING, "disconnected": State.STARTING},
    State.CALLING: {"waited": State.SERVING, "disconnected": State.CUT_OFF},
    State.SERVING: {"disconnected": State.CUT_OFF},
    State.CUT_OFF: {"connected": State.RESUMING},
    State.RESUMING: {"waited": State.CALLING, "disconnected": State.CUT_OFF},
    State.DISPLACED: {},  # reached from any state, by losing a contest
}
WAITS = {State.CLAIMING: 0.4, State.CALLING: 0.2, State.RESUMING: 0.0}  # seconds
_NOT_OWNED = (State.STARTING, State.CLAIMING, State.DISPLACED)


class GatewayElection:
    """Makes sure that only one gateway on a broker runs the task. Give it the event "waited" when it is `due`."""

    def __init__(self, context: Context) -> None:
        self._context, self._since = context, int(1000 * context.wall())
        self.state, self.due = State.STARTING, math.inf

    @property
    def owned(self) -> bool:
        return self.state not in _NOT_OWNED

    @property
    def serving(self) -> bool:
        return self.state is State.SERVING

    def on(self, event: Event) -> None:
        context = self._context
        self.state = TRANSITIONS[self.state].get(event, self.state)
        self.due = context.now + WAITS.get(self.state, math.inf)
        if event == "connected":
            self.claim()
        elif self.state is State.CALLING:
            context.send(context.topics["all"], codec.encode(RollCall()), qos=1)  # so that a denial is reported

    def contest(self, other: Claim) -> None:
        run = self._context.run
        if other.run == run or other.rival not in (None, run):
            return
        if other.rival == run and other.rank > self._own().rank:  # a claim that answers ours cannot be a stale one
            self.state = State.DISPLACED
            raise Displaced(
                f'another gateway already runs the task "{self._context.name}" on this broker; '
                "stop it, or rename the task"
            )
        self.claim(other.run)

    def claim(self, rival: int | None = None) -> None:
        self._context.send(self._context.topics["gateway"], codec.encode(self._own(rival)), qos=1)

    def _own(self, rival: int | None = None) -> Claim:
        return Claim(self.owned, self._context.labels, self._context.run, self._since, rival)
