"""How a running task stands, as its core tells readers in other threads and processes."""

from msgspec import Struct

from protocol.public import Alarm, Cycle, Trust


class Problem(Struct, frozen=True):
    """One thing that is wrong. `kind` is "gateway", "broker", "disk", "offline", a fault's, or a sensor's health."""

    kind: str
    text: str
    agent: str | None = None
    sensor: str | None = None


class SensorsReport(Struct, frozen=True):
    """An agent's latest word on its sensors."""

    wall: float = 0.0  # when it came
    sensors: dict[str, tuple[str, float | None]] = {}  # the health and the age of each
    unwell: list[str] = []


class AgentFacts(Struct, frozen=True, kw_only=True):
    """What the report and the status both say of an agent."""

    online: bool
    version: str | None = None
    labels_applied: int
    labels_unlearnt: int
    weight: float
    reason: str | None  # for abstaining


class AgentReport(AgentFacts, frozen=True, kw_only=True):
    """One agent of the task."""

    last_contact: float


class SpanReport(Struct, frozen=True, rename={"class_": "class", "start": "from", "end": "to"}):
    """The span that is running or planned."""

    id: str
    class_: str
    start: str
    end: str
    labels_left: int


class MissLimit(Struct, frozen=True):
    """A costly class's limit, its labelled examples, and whether those are enough to hold the limit."""

    limit: float
    examples: int
    enough: bool


class Latency(Struct, frozen=True):
    """A histogram of the seconds from opening to decision. The last count is of those above every bound."""

    bounds: tuple[float, ...] = ()
    counts: tuple[int, ...] = (0,)
    sum: float = 0.0


class TaskFacts(Struct, frozen=True, kw_only=True):
    """What the report and the status both say of a task. The defaults are those of one that has never run."""

    serving: bool = False
    rounds: int = 0
    state: str | None = None
    budget: str = ""
    budget_left: int | None = None
    paused: bool = False
    span: SpanReport | None = None
    clusters: list[list[str]] = []
    left_out: list[str] = []
    max_miss_rate: dict[str, MissLimit] = {}
    dropped: dict[str, int] = {}
    fault: str | None = None
    faults: dict[str, str] = {}  # why the PLC, a message, a phone or the teacher fails, by the problem's kind
    alarm: Alarm | None = None  # of a machine
    trust: Trust | None = None  # of a task with episodes
    cycle: Cycle | None = None  # of an appliance


class Report(TaskFacts, frozen=True, kw_only=True):
    """One task, as its core sees it."""

    configured_budget: str = ""
    agents: dict[str, AgentReport] = {}
    latency: Latency = Latency()
    health: dict[str, SensorsReport] = {}  # by agent; stored apart, so that a round does not write it again
