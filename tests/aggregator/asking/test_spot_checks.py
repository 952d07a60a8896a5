import pytest
from msgspec import to_builtins

from aggregator.asking.spot_checks import measure

CLASSES = ("ok", "bad")


def test_nothing_is_shown_before_ten_checks():
    assert measure([("ok", "ok")] * 9, CLASSES) is None


def test_accuracy_its_interval_and_each_classs_mistakes():
    shown = to_builtins(measure([("ok", "ok")] * 7 + [("ok", "bad"), ("bad", "bad"), (None, "ok")], CLASSES))
    assert shown["accuracy"] == 0.8
    assert shown["interval"] == pytest.approx([0.541, 0.931], abs=0.001)
    assert shown["classes"] == {
        "ok": {"examples": 8, "misses": 1, "false_alarms": 1},
        "bad": {"examples": 2, "misses": 1, "false_alarms": 0},
    }


def test_only_recent_checks_count():
    assert measure([("ok", "bad")] * 50 + [("ok", "ok")] * 100, CLASSES).accuracy == 1
