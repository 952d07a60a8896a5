"""Seeded properties of the small parsers: what is well written is read right, and the rest is refused in words."""

import json
import unicodedata
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.asking.budget import Budget
from aggregator.core.settings import QuietHours
from hb_runtime.mqtt.broker import locate
from hb_runtime.store import state_files
from protocol import public
from protocol.durations import Duration
from protocol.errors import BadMessage
from protocol.topics import Topics, check_filter, check_name

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
FIELDS = ("class", "round", "key", "time", "from", "to", "for", "withdraw", "skip", "spot_check", "id", "other")

words = st.text(st.characters(categories=["L"]), min_size=1, max_size=3).map("k{}".format)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(),
    st.text(st.characters(), max_size=8),
    st.sampled_from(["empty", "\ud800", "10m", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59", "2026-03-02T08:00:00"]),
)
documents = st.dictionaries(st.sampled_from(FIELDS), scalars | st.lists(scalars, max_size=2), max_size=3)
pieces = ["1", "0", "9" * 12, ".", "-", ":", " ", "/", "%", "e", "h", "ms", "day", "٣", "\n", "mqtt://", "[", "]", "#"]
near_misses = st.text(max_size=12) | st.lists(st.sampled_from(pieces), max_size=6).map("".join)


@given(st.lists(st.tuples(st.integers(1, 10**6), st.sampled_from(["", " "]), st.sampled_from([*SECONDS])), min_size=1))
def test_a_duration_is_the_sum_of_its_parts(parts):
    text = "".join(f"{number}{space}{unit}" for number, space, unit in parts)
    assert Duration.parse(text) == pytest.approx(sum(number * SECONDS[unit] for number, _, unit in parts))


@given(st.integers(1, 10**6), st.sampled_from([*PERIODS]), st.integers(1, 1000))
def test_a_budget_gives_its_rate(amount, period, per_mille):
    timed, share = Budget.parse(f"{amount}/{period}"), Budget.parse(f"{per_mille / 10}%")
    assert (timed.per_second, timed.per_round) == (pytest.approx(amount / PERIODS[period]), 0)
    assert (share.per_second, share.per_round) == (0, pytest.approx(per_mille / 1000))


@given(st.integers(0, 1439), st.integers(1, 1439), st.integers(0, 1439))
def test_quiet_hours_cover_their_stretch(start, length, later):
    hours = QuietHours.parse("-".join("{}:{:02}".format(*divmod(at % 1440, 60)) for at in (start, start + length)))
    assert hours.cover(datetime(2026, 1, 15, *divmod((start + later) % 1440, 60)).timestamp()) == (later < length)


@given(near_misses)
def test_any_setting_is_read_as_something_usable_or_refused(text):
    with suppress(ValueError):
        assert 0 < Duration.parse(text) < 1e17
    with suppress(ValueError):
        budget = Budget.parse(text)
        assert budget.per_round <= 1 and budget.is_bucket != (budget in ("exploring", "all", "none"))
    with suppress(ValueError):
        assert 0 < QuietHours.parse(text).waking_share < 1
    with suppress(ValueError):
        broker = locate(text)
        assert broker.host and 0 < broker.port < 65_536


@given(near_misses | st.sampled_from(["..", "../x", "a/b", "a\\b", "+", "$SYS", "a\0", "x" * 65]))
def test_a_name_that_is_accepted_stays_one_level_of_a_topic_and_one_file(name):
    assert state_files.path_for(Path("state"), name).parent == Path("state")
    try:
        topic = Topics("hb", check_name(name)).from_agent(name)
    except ValueError:
        return
    check_filter(topic)
    assert topic.split("/") == ["hb", name, "from", name] and not {"+", "#"} & set(topic)
    assert state_files.name_of(state_files.path_for(Path("state"), name)) == name


@given(words, st.integers(0, 2**53), words, words)
def test_answers_and_triggers_come_back(truth, round, key, id):
    for answer in (public.Answer(truth, round, id=id), public.Answer(truth, key=unicodedata.normalize("NFC", key))):
        assert public.parse_answer(public.encode(answer)) == answer
    assert public.parse_answer(f" {truth}\n".encode()) == public.Answer(truth)
    assert public.parse_trigger(json.dumps({"key": round}).encode()) == str(round)


@given(st.binary(max_size=30) | documents.map(lambda each: json.dumps(each).encode()))
def test_any_trigger_gives_a_key_that_can_be_sent_or_is_refused(payload):
    with suppress(BadMessage):
        key = public.parse_trigger(payload)
        assert key is None or (key.isprintable() and 0 < len(key) <= 200)


def test_any_answer_gets_exactly_one_receipt(site):
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]')
    site.trigger()

    @settings(max_examples=400)
    @given(st.binary(max_size=30) | documents | documents.map(lambda each: {"class": "empty"} | each))
    def check(answer):
        before = len(site.all("receipt"))
        receipt = site.answer(answer)
        assert len(site.all("receipt")[before:]) == 1 and (receipt["ok"] or receipt["error"])

    check()
