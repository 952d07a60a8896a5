"""The life of an alarm, in the states of ISA-18.2.

    normal           no fault, and nothing for anyone to do
    unacknowledged   a fault stands, and nobody has said that they know
    acknowledged     a fault stands, and somebody knows
    returned         the fault has gone before anybody acknowledged it ("returned to normal, unacknowledged")
    shelved          for a set time nobody is told, whether or not a fault stands

`raised`, `cleared` and `expired` are the gateway's own events, and `undone` follows the withdrawal of a `repaired` or a
`normal`. People take the other steps. A fault that stands when the shelving ends is raised again.
"""

from typing import Literal, get_args

from protocol.public import AlarmState, Step

Event = Step | Literal["raised", "cleared", "expired", "undone"]

_DEALT_WITH: dict[Event, AlarmState] = {"shelve": "shelved", "repaired": "normal", "normal": "normal"}

TRANSITIONS: dict[AlarmState, dict[Event, AlarmState]] = {
    "normal": {"raised": "unacknowledged", **_DEALT_WITH},
    "unacknowledged": {"acknowledge": "acknowledged", "cleared": "returned", **_DEALT_WITH},
    "acknowledged": {"cleared": "normal", **_DEALT_WITH},
    "returned": {"acknowledge": "normal", "raised": "unacknowledged", **_DEALT_WITH},
    "shelved": {"unshelve": "normal", "expired": "normal", **_DEALT_WITH},
}
"""Any other event leaves the state as it is."""


def steps_from(state: AlarmState) -> tuple[Step, ...]:
    return tuple(step for step in get_args(Step) if step in TRANSITIONS[state])
