"""The JSON on the public topics."""

import time
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from . import documents, limits
from .codec import check_size
from .durations import Duration
from .errors import BadMessage
from .votes import Level

Why = Literal["exploring", "spot-check", "second-look", "all"]
Standing = Literal["learning", "ready", "needs-attention"]
Code = Literal[
    "no-agent", "no-vote", "untaught", "unmeasured", "rule", "fault", "miss-rate", "only-taught", "overruled"
]
Outcome = Literal["learnt", "repeated", "corrected", "withdrawn", "skipped", "planned", "stopped", "done"]
Refusal = Literal["malformed", "unknown-class", "unknown-round", "too-old", "not-stored", "busy", "no-alarm"]
AlarmState = Literal["normal", "unacknowledged", "acknowledged", "returned", "shelved"]
Step = Literal["acknowledge", "shelve", "unshelve", "repaired", "normal"]
AnswerId = Annotated[str, Meta(max_length=limits.KEY_LENGTH)] | int

UNKNOWN = "unknown"  # the state of a task that does not know

encode = msgspec.json.encode


class Decision(Struct):
    """The payload of `decision`: the result of one round."""

    round: int
    time: str
    key: str | None
    class_: str | None = field(name="class")
    confidence: float
    probabilities: dict[str, float]
    votes: dict[str, str]
    abstained: dict[str, str]
    asked: bool
    reason: str | None
    unusual: float = 0.0
    code: Code | None = None  # of the reason, whose words may change


class Change(Struct):
    """The payload of `change`: `state` has become another class."""

    class_: str = field(name="class")
    previous: str | None


class Episode(Struct, frozen=True, rename={"class_": "class", "start": "from", "end": "to"}):
    """The payload of `episode`: a state has ended."""

    class_: str
    start: str
    end: str
    seconds: int
    energy: float | None = None  # kWh, of an appliance's run


class Cycle(Struct, frozen=True):
    """The payload of `cycle`: an appliance's time left, and its cycles so far."""

    minutes_left: int | None = None
    count: int = 0
    last: Episode | None = None


class Reminder(Struct, frozen=True):
    """The payload of `reminder`: the last class has lasted for `remind_after`."""

    text: str


class Trust(Struct, frozen=True):
    """The payload of `trust`: a task's record in announced episodes."""

    state: Standing
    advice: str
    text: str
    announced: int
    checked: int  # of the latest
    right: int
    minutes_late: float | None


class AgentCondition(Struct, frozen=True):
    """A vote's condition, with named fields."""

    level: Level
    distance: float
    sensor: str
    direction: str
    running: bool
    commissioned: float


class Alarm(Struct, frozen=True, rename={"class_": "class"}):
    """The payload of `alarm`: where a machine's alarm is in its life."""

    state: AlarmState = "normal"
    active: bool = False  # the fault stands, whatever people have done about it
    class_: str | None = None  # of the fault, while it stands
    since: str | None = None  # when it was last raised
    text: str | None = None  # why
    shelved_until: str | None = None
    by: str | None = None  # who took the latest step
    steps: tuple[Step, ...] = ()  # those that can be taken now
    conditions: dict[str, AgentCondition] = {}  # by agent


class Question(Struct, omit_defaults=True):
    """The payload of `question`: a request for the true class of a round, or of a stretch around it."""

    round: int
    time: str
    key: str | None
    why: Why
    guess: str | None
    classes: tuple[str, ...]
    likeliest: list[str]
    answers: Literal["asked", "now"]  # which moment an answer to it labels
    start: str | None = field(name="from", default=None)  # of a stretch, all of which an answer labels
    end: str | None = field(name="to", default=None)


class OpenQuestions(Struct):
    """The payload of `questions`: how many are open, and the latest."""

    open: int
    latest: Question | None


class Asking(Struct):
    """The payload of `asking`: whether the task asks questions, and how many."""

    paused: bool
    budget: str
    per_day: float | None  # None for a budget that is not counted in time


class SetAsking(Struct, forbid_unknown_fields=True):
    """The payload of `set`: what to change about the questions."""

    paused: bool | None = None
    budget: Annotated[str, Meta(max_length=limits.NAME_LENGTH)] | None = None


class Answer(Struct, omit_defaults=True, rename={"class_": "class", "start": "from", "end": "to", "length": "for"}):
    """The payload of `answer`: a true class. With no round, key, time or span, it is about now."""

    class_: str | None = None
    round: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    key: str | None = None
    time: datetime | None = None
    start: datetime | None = None
    end: datetime | None = None
    length: str | None = None
    withdraw: bool = False
    skip: bool = False
    spot_check: bool = False
    id: AnswerId | None = None
    of: AnswerId | None = None  # the id of the answer that a withdrawal takes back, or whose span is to stop
    stop: bool = False  # ends the running span, and keeps its labels
    given: datetime | None = None  # when the person answered, which is what "now" means if it arrives late
    past: bool = False  # it is about its round's own moment, even if that round's question asks about now
    alarm: Step | None = None  # a step in the life of the task's alarm; `for` is then how long to shelve it
    by: Annotated[str, Meta(max_length=limits.KEY_LENGTH)] | None = None  # who answers

    @property
    def is_span(self) -> bool:
        return bool(self.start or self.end or self.length) and not self.alarm

    @property
    def names_moment(self) -> bool:
        return self.is_span or self.round is not None or self.key is not None or self.time is not None

    @property
    def withdraws_latest(self) -> bool:
        return self.withdraw and self.of is None and not self.names_moment

    @property
    def fingerprint(self) -> str:
        """The same for a retry. A sender that uses an id again for another answer loses nothing."""
        return encode(msgspec.structs.replace(self, class_=(self.class_ or "").strip().casefold())).decode()

    def span(self, now: float) -> tuple[float, float]:
        """Start and end in seconds since the epoch. A time without a zone is local."""
        length = Duration.parse(self.length) if self.length else None
        end = self.end.timestamp() if self.end else None
        start = self.start.timestamp() if self.start else end - length if end and length else now
        end = end or (start + length if length else now)
        if end <= start:
            raise ValueError("the span ends before it starts")
        return start, end


class Receipt(Struct, omit_defaults=True):
    """The payload of `receipt`: what became of an answer."""

    ok: bool
    status: Outcome | Refusal
    round: int | None = None
    rounds: list[int] | None = None  # of a span
    key: str | None = None
    error: str | None = None
    id: str | int | None = None
    replaced: int = 0  # labels of another class that a span has corrected
    warning: str | None = None  # the answer is stored, but does less than one would expect


class BadAnswer(BadMessage):
    """An answer that cannot be read. It carries the answer's id, if it had one, for the receipt."""

    def __init__(self, detail: str, document: dict[str, Any]) -> None:
        super().__init__("malformed", detail)
        found = document.get("id")
        self.id = found if isinstance(found, int | str) and len(str(found)) <= limits.KEY_LENGTH else None


_ANSWER_FIELDS = {info.encode_name for info in msgspec.structs.fields(Answer)}


def timestamp(seconds: float) -> str:
    return _timestamp(seconds // 1)


@lru_cache(1)  # all the rounds of a second share it
def _timestamp(second: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def parse_answer(payload: bytes) -> Answer:
    check_size(payload)
    text = payload.decode("utf-8-sig", errors="replace").strip()
    if not text.startswith("{"):
        return Answer(text.removeprefix('"').removesuffix('"'))
    document = _object(payload)
    try:
        for name in ("key", "class"):
            document[name] = _text(document, name)
        for name in ("time", "from", "to", "given"):
            document[name] = _time(document, name)
        if document.get("for") is not None:
            Duration.parse(document["for"])
        answer = msgspec.convert(document, Answer, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise BadAnswer(str(error), document) from error
    if answer.alarm and answer != Answer(
        alarm=answer.alarm, length=answer.length if answer.alarm == "shelve" else None, **_about_sender(answer)
    ):
        raise BadAnswer('"alarm" stands alone, or as in {"alarm": "shelve", "for": "8h"}', document)
    if answer.class_ is None and not (answer.withdraw or answer.skip or answer.stop or answer.alarm):
        raise BadAnswer('"class" is missing', document)
    if answer.of is not None and (not (answer.withdraw or answer.stop) or answer.skip or answer.names_moment):
        raise BadAnswer('"of" goes with "withdraw" or "stop" alone, as in {"withdraw": true, "of": "a1"}', document)
    if answer.stop and (answer.class_ is not None or answer.withdraw or answer.skip or answer.names_moment):
        raise BadAnswer('"stop" stands alone, as in {"stop": true}', document)
    if answer.is_span and (
        answer.key or answer.time or (answer.round is not None and not (answer.start and answer.end))
    ):
        raise BadAnswer('a span cannot also have "key" or "time", and with "round" it needs "from" and "to"', document)
    if answer.start and answer.end and answer.length:
        raise BadAnswer('a span has at most two of "from", "to" and "for"', document)
    # Without this, a misspelt "round" would label the present.
    if answer.round is None and answer.key is None and (unknown := document.keys() - _ANSWER_FIELDS):
        raise BadAnswer(f'unknown field "{min(unknown)}"', document)
    return answer


def parse_trigger(payload: bytes) -> str | None:
    """The key, if the trigger has one."""
    check_size(payload)
    return _text(_object(payload), "key") if payload.strip() else None


def parse_set(payload: bytes) -> SetAsking:
    check_size(payload)
    try:
        return msgspec.convert(_object(payload), SetAsking, strict=False)
    except msgspec.ValidationError as error:
        raise BadMessage("malformed", f'{error}; write {{"paused": true}} or {{"budget": "10/day"}}') from error


def _about_sender(answer: Answer) -> dict[str, Any]:
    return {"id": answer.id, "by": answer.by, "given": answer.given}


def _object(payload: bytes) -> dict[str, Any]:
    try:
        document = documents.parse(payload)
        encode(document)  # JSON can spell half a surrogate pair, which no receipt could repeat
    except UnicodeError:
        raise BadMessage("malformed", "it holds text that is not valid Unicode") from None
    except ValueError as error:
        raise BadMessage("malformed", str(error)) from error
    if not isinstance(document, dict):
        raise BadMessage("malformed", "not a valid JSON object")
    return document


def _time(document: dict[str, Any], name: str) -> object:
    """Any ISO 8601 form, also without seconds. Seconds since the epoch pass through."""
    raw = document.get(name)
    try:
        return datetime.fromisoformat(raw.strip()) if isinstance(raw, str) else raw
    except ValueError:
        raise ValueError(f'"{name}" is not a time such as "2026-03-02T09:30"') from None


def _text(document: dict[str, Any], name: str) -> str | None:
    raw = document.get(name)
    if raw is None or (name == "class" and isinstance(raw, str)):
        return raw
    if (text := str(raw).lower() if isinstance(raw, bool) else documents.as_key(raw)) is None:
        raise BadMessage("malformed", f'"{name}" must be text of 1 to {limits.KEY_LENGTH} characters, or a number')
    return text
