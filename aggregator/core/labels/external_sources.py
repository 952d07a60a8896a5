"""Other devices' own messages as triggers (`trigger_from`) and as answers (`answers_from`)."""

import math

from msgspec import convert, to_builtins

from aggregator.core.context import Context
from aggregator.core.records import Round
from aggregator.core.session.health import IN_WORDS, TaskHealth
from aggregator.core.settings import AnswersFrom
from hb_runtime.readings import payloads
from hb_runtime.readings.availability import says_online
from hb_runtime.readings.habits import FAR, Habits
from hb_runtime.readings.health import HealthTracker
from protocol import documents, limits
from protocol.errors import BadMessage
from protocol.public import Answer

REPEAT_AFTER = 60.0  # seconds before a device that repeats itself gives another label
FRESH = 3600.0  # seconds for which a device's word answers questions, at most
MISSED = 1.5  # times its usual gap, after which a device has missed a report, and is in doubt


def key_in(payload: bytes, field: str | None) -> str | None:
    if field is None:
        return None
    if (key := documents.as_key(_pick(payload, field))) is None:
        raise BadMessage("no-key", f'"{field}" is missing, or is not text of 1 to {limits.KEY_LENGTH} characters')
    return key


class DeviceLabeller:
    """Makes answers of another device's messages.

    A test rig labels the round that it names, or the latest. In a timed task a sensor's value labels the next round, as
    the latest one came before the news, and it answers the questions while the device is known to live.
    """

    def __init__(self, context: Context, settings: AnswersFrom, health: TaskHealth) -> None:
        self._context, self._settings, self._health = context, settings, health
        self._map = {payloads.as_label(said): name for said, name in settings.map.items()}
        self._truth: str | None = None
        self._heard_at = self._labelled_at = -math.inf
        self._news = False
        self._tracker = HealthTracker(max_age=math.inf if settings.entity else None)  # Home Assistant tells of a death
        self._source = settings.mqtt or settings.entity
        if (stored := context.store.get("teacher")) and stored[0] == self._source:
            self._tracker.heard, self._tracker.habits = stored[1], convert(stored[2], Habits)

    def listen(self, listening: bool) -> None:
        self._tracker.listen(listening, self._context.now)
        if self._settings.mqtt and not listening:  # a change may be missed
            self._truth = None

    def on_availability(self, topic: str, payload: bytes, _retained: bool) -> None:
        self._tracker.available(topic, says_online(payload), self._context.now)

    def receive(self, payload: bytes, retained: bool) -> Answer | None:
        raw = _pick(payload, self._settings.field)
        if raw is payloads.ABSENT or (retained and self._settings.mqtt):  # which may be a dead device's last word
            return None
        now, earlier = self._context.now, self._truth
        self._truth, self._heard_at = None, now
        value = payloads.as_label(raw)
        self._tracker.report(value, now, retained=False)
        self._context.store.put("teacher", [self._source, self._tracker.heard, to_builtins(self._tracker.habits)])
        if value is None:
            return None
        self._truth = self._map.get(value) or self._context.settings.class_named(documents.as_key(raw) or "")
        if self._truth is None:
            raise BadMessage("unknown-class", f"{str(raw)[:80]!r} is no class; add it to the map of answers_from")
        if self._is_sensor:
            self._news |= self._truth != earlier or now - self._labelled_at >= REPEAT_AFTER
        elif not retained:
            return Answer(self._truth, key=key_in(payload, self._settings.key))
        return None

    def answer_for(self, round: Round) -> Answer | None:
        if not self._is_sensor:
            return None
        health = self._tracker.judge(self._context.now, has_value=self._truth is not None)
        is_well = health in ("ok", "never-heard")
        self._health.note_fault("teacher", None if is_well else f"{self._source} {IN_WORDS[health]}")
        fresh = is_well and self._heard_at <= round.at <= self._heard_at + self._lasts()
        if self._truth and fresh and round.detail.votes and (self._news or round.why):
            self._news, self._labelled_at = False, round.at
            return Answer(self._truth, round.number)
        return None

    def _lasts(self) -> float:
        """Doubt begins long before a device is called silent, as a false label does more harm than a missing one."""
        if self._settings.entity:
            return self._settings.max_age or math.inf
        return min(self._settings.max_age or FRESH, MISSED / FAR * self._tracker.habits.longest_silence)

    @property
    def _is_sensor(self) -> bool:
        return self._settings.key is None and self._context.settings.every is not None


def _pick(payload: bytes, field: str | None) -> object:
    try:
        return payloads.pick(documents.Payload(payload).document, field)
    except ValueError as error:
        raise BadMessage("malformed", str(error)) from error
