"""Other devices' own messages as triggers (`trigger_from`) and as answers (`answers_from`)."""

import math

from aggregator.core.context import Context
from aggregator.core.records import Round
from aggregator.core.settings import AnswersFrom
from hb_runtime.readings import payloads
from protocol import documents, limits
from protocol.errors import BadMessage
from protocol.public import Answer

REPEAT_AFTER = 60.0  # seconds before a device that repeats itself gives another label


def key_in(payload: bytes, field: str | None) -> str | None:
    if field is None:
        return None
    if (key := documents.as_key(_pick(payload, field))) is None:
        raise BadMessage("no-key", f'"{field}" is missing, or is not text of 1 to {limits.KEY_LENGTH} characters')
    return key


class DeviceLabeller:
    """Makes answers of another device's messages.

    A test rig labels the round that it names, or the latest. In a timed task a sensor's value labels the next round, as
    the latest one came before the news, and it answers the questions for as long as it lasts.
    """

    def __init__(self, context: Context, settings: AnswersFrom) -> None:
        self._context, self._settings = context, settings
        self._map = {payloads.as_label(said): name for said, name in settings.map.items()}
        self._truth: str | None = None
        self._heard_at = self._labelled_at = -math.inf
        self._news = False

    def receive(self, payload: bytes, retained: bool) -> Answer | None:
        raw = _pick(payload, self._settings.field)
        if raw is payloads.ABSENT:
            return None
        now, earlier = self._context.now, self._truth
        self._truth, self._heard_at = None, now
        value = payloads.as_label(raw)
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
        fresh = self._heard_at <= round.at <= self._heard_at + (self._settings.max_age or math.inf)
        if self._is_sensor and self._truth and fresh and round.detail.votes and (self._news or round.why):
            self._news, self._labelled_at = False, round.at
            return Answer(self._truth, round.number)
        return None

    @property
    def _is_sensor(self) -> bool:
        return self._settings.key is None and self._context.settings.every is not None


def _pick(payload: bytes, field: str | None) -> object:
    try:
        return payloads.pick(documents.Payload(payload).document, field)
    except ValueError as error:
        raise BadMessage("malformed", str(error)) from error
