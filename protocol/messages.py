"""What agents and gateways say to each other. Any of it may be lost or repeated; none of it is retained but `Reserved`.

    agent                             gateway
      | <------------- RollCall          |  on connecting, and to a sender it does not know
      | Hello ------------------------>  |  until welcomed
      | <------------- Forget            |  after a reset of the task; the agent then says hello again
      | <------------- Welcome           |
      | Changed ---------------------->  |  a sensor's change is worth a round now
      | <------------- Open              |  each round
      | Reply ------------------------>  |
      | <------------- Keep              |  a question is out
      | <------------- Labels            |
      | Progress --------------------->  |
      | Sensors ---------------------->  |  when one's health changes, and seldom otherwise
      | <------------- Explain           |  when somebody asks why; the page and `why` send this themselves
      | Explanation ------------------>  |
      | <------------- ShowTraces        |  from the page; an agent declines unless it has `share_traces`
      | Traces ----------------------->  |

A `run` is a random tag for one life of a gateway's task, and a `session` the same for an agent. Times are seconds of
the task's running time.

A later release may append fields that have defaults, and an earlier one ignores them. Anything more raises
`codec.VERSION`, and the two sides then refuse each other.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from . import limits
from .spec import TaskSpec
from .votes import Share, Vote

Number = Annotated[int, Meta(ge=0, le=2**53)]
Time = Annotated[float, Meta(ge=0, le=1e15)]
Key = Annotated[str, Meta(max_length=limits.KEY_LENGTH)]
Reason = Annotated[str, Meta(max_length=limits.REASON_LENGTH)]
Health = Literal["ok", "never-heard", "silent", "unreadable", "stuck", "disconnected"]
Baseline = Literal["", "normal", "repaired"]  # a person's word that a machine's baseline is to widen, or start afresh


class Message(Struct, array_like=True, frozen=True):
    """The base of all messages, which travel as arrays."""


class Hello(Message, tag=1, frozen=True):
    """An agent asks to join a task, and says how far it is in the label log."""

    session: Number
    nonce: Number  # comes back in the welcome, so that a stale one is known
    store: Number  # changes when the agent's state is wiped
    will: Annotated[str, Meta(max_length=1000)]  # the availability topic that speaks for this agent
    last_round: Number
    applied: Annotated[tuple[tuple[Number, Number], ...], Meta(max_length=limits.RUNS)]  # each run's last label applied
    unlearnt: Number
    release: Key = ""


class Progress(Message, tag=2, frozen=True):
    """An agent says how many labels it has applied."""

    session: Number
    run: Number
    applied: Number
    unlearnt: Number  # labels for whose round there was no reading
    pending: Number = 0  # labels that are stored, and that the model has yet to learn, or to learn again


class Reply(Message, tag=3, frozen=True):
    """An agent's vote in a round, or why it has none, together with its progress."""

    session: Number
    run: Number
    applied: Number
    unlearnt: Number
    round: Number
    vote: Vote | None
    reason: Reason = ""  # for abstaining
    pending: Number = 0
    unmeasured: bool = False  # one of its sensors has no measurement of this part


class Here(Message, tag=4, frozen=True):
    """The answer to a probe."""

    session: Number
    rival: Number


class Bye(Message, tag=5, frozen=True):
    """An agent leaves the task."""

    session: Number
    reason: Reason = ""  # why it cannot take part, unless it is only stopping


class SensorHealth(Struct, array_like=True, frozen=True):
    """How one sensor is doing. It holds nothing that was measured."""

    health: Key  # one of `Health`, or of a later release's
    age: Time | None  # seconds since its last value


class Sensors(Message, tag=6, frozen=True):
    """An agent gives the health of all its sensors."""

    session: Number
    sensors: Annotated[dict[Key, SensorHealth], Meta(max_length=limits.FEATURES)]


class Explanation(Message, tag=7, frozen=True):
    """An agent says which sensors made its vote, or its votes on the whole. It holds nothing that was measured."""

    nonce: Number
    shares: Annotated[dict[Key, Share], Meta(max_length=2 * limits.FEATURES)] = {}  # by sensor, the largest first
    class_: Key | None = None  # what they speak for
    note: Reason = ""  # why there are none, or how to read them


Trace = list[tuple[Number, float | str | None]]
"""A sensor's value in each round in which it had changed."""


class Traces(Message, tag=8, frozen=True):
    """An agent gives what its sensors read in some rounds."""

    nonce: Number
    sensors: Annotated[dict[Key, Trace], Meta(max_length=limits.TRACES)] = {}
    note: Reason = ""  # why there are none


class Changed(Message, tag=9, frozen=True):
    """An agent asks for a round. It says neither which sensor changed, nor to what."""

    session: Number
    is_event: bool  # a switch has changed, which ends the silence for all agents


class RollCall(Message, tag=10, frozen=True):
    """The gateway asks agents to say hello."""


class Welcome(Message, tag=11, frozen=True):
    """The gateway accepts an agent, and describes the task."""

    session: Number
    nonce: Number
    run: Number
    time: Time
    spec: TaskSpec
    applied: Number  # the last label on which both sides agree
    questions: tuple[tuple[Number, Time], ...]  # round and expiry of each open one
    replaced_after: Number = 0  # the last round before an agent of this name came back with other state


class Open(Message, tag=12, frozen=True):
    """The gateway opens a round, and asks for votes."""

    run: Number
    round: Number
    key: Key | None
    time: Time
    keep_until: Time  # how long an answer about this round is taken
    clock: Time  # the task's age in budget intervals
    labels: Number  # how many there are
    max_age: Time | None = None  # an older measurement under this key is of an earlier part
    events: dict[Key, Time] = {}  # when each agent last had one
    state_since: Time = 0.0  # when the task's state last changed


class Keep(Message, tag=13, frozen=True):
    """The gateway has asked about a round, so agents must keep its reading."""

    run: Number
    round: Number
    until: Time


class Label(Struct, array_like=True, frozen=True):
    """One entry of the label log. A later label for the same round replaces the earlier one."""

    number: Number
    run: Number
    round: Number
    opened_by: Number  # the run that opened the round
    truth: str | None  # None withdraws
    baseline: Baseline = ""


class Labels(Message, tag=14, frozen=True):
    """The gateway delivers the next labels of its log to one agent."""

    run: Number
    labels: tuple[Label, ...]


class Probe(Message, tag=15, frozen=True):
    """Asks whether an agent is still there, when another has come under its name."""

    session: Number
    rival: Number


class Refused(Message, tag=16, frozen=True):
    """The gateway turns an agent away."""

    session: Number
    reason: Reason
    for_good: bool


class Explain(Message, tag=17, frozen=True):
    """Asks an agent why it voted so in a round, or with none, which sensors matter."""

    nonce: Number
    round: Number | None = None
    opened_by: Number = 0  # the run that opened the round
    class_: Key | None = None  # that it voted for, or the fault that it raised


class Forget(Message, tag=19, frozen=True):
    """The task was reset since this agent's store took part in it, so the agent must start afresh too."""

    store: Number


class ShowTraces(Message, tag=18, frozen=True):
    """Asks an agent what its sensors read in these rounds."""

    nonce: Number
    rounds: Annotated[tuple[Number, ...], Meta(max_length=limits.TRACE_ROUNDS)]


class Claim(Message, tag=20, frozen=True):
    """A gateway's bid for a task. Of two, the one with the lesser claim yields, once the other has answered it."""

    serving: bool
    labels: Number
    run: Number
    since: int = 2**53  # the wall time of its start in ms, which only breaks a tie
    rival: Number | None = None  # the run that this answers

    @property
    def rank(self) -> tuple[bool, int, int, int]:
        return self.serving, self.labels, -self.since, self.run


class Reserved(Message, tag=21, frozen=True):
    """Says which round numbers may have been used. The broker keeps it for a gateway restored from a backup."""

    below: Number


FromAgent = Hello | Changed | Progress | Reply | Here | Bye | Sensors | Explanation | Traces
ToAgent = RollCall | Welcome | Open | Keep | Labels | Probe | Refused | Forget | Explain | ShowTraces
BetweenGateways = Claim | Reserved
