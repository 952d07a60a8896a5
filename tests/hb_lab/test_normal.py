"""`normal`, on a simulated line of four stations."""

from random import Random

import pytest

from hb_lab.offline import Task

STATIONS = {f"station-{at}": [f"x{at}{column}" for column in "abc"] for at in range(4)}


class Line:
    def __init__(self, classes=("ok", "bad"), **settings):
        self.task = Task(classes, STATIONS, **{"budget": "none", "normal": "ok"} | settings)
        self._draw = Random(0)

    def make(self, parts, label=None, every=1, **off):
        """`off` moves measurements by so many deviations."""
        decisions, names = [], [name for each in STATIONS.values() for name in each]
        for at in range(parts):
            decisions.append(self.task.predict({name: self._draw.gauss(50 + off.get(name, 0), 1) for name in names}))
            if label and at % every == 0:
                self.task.learn(decisions[-1], label)
        return decisions


def share(decisions, class_):
    return sum(decision.class_ == class_ for decision in decisions) / len(decisions)


@pytest.mark.parametrize("label", [None, "ok"])
def test_a_fault_that_was_never_taught_is_raised_by_one_station_for_as_long_as_it_lasts(label):
    line = Line()
    assert share(line.make(600, label, every=20)[200:], "ok") > 0.99
    broken = line.make(1000, x2b=8)
    assert share(broken, "bad") > 0.98
    assert "station-2 has unusual readings" in broken[-1].reason
    assert broken[-1].unusual > 4
    assert share(line.make(200)[20:], "ok") > 0.98


@pytest.mark.parametrize(("normal", "shift"), [("ok", 7), (None, 4)])
def test_a_taught_fault_that_lasts_does_not_become_normal(normal, shift):
    line = Line(normal=normal)
    for _ in range(10):
        line.make(40, "ok", every=10), line.make(1, "bad", x0a=shift)
    assert share(line.make(5000, x0a=shift), "ok") <= 0.02


def test_labels_of_faults_alone_do_not_make_every_part_bad():
    line = Line()
    for _ in range(8):
        line.make(60), line.make(1, "bad", x1c=-7)
    assert share(line.make(300), "ok") > 0.98
    assert share(line.make(50, x1c=-7), "bad") > 0.95


def test_a_label_can_say_that_unusual_is_fine_and_other_faults_are_still_raised():
    line = Line()
    line.make(500, "ok", every=25)
    assert share(line.make(20, x3a=12), "bad") == 1
    line.make(3, "ok", x3a=12)
    assert share(line.make(200, x3a=12)[20:], "ok") > 0.95
    assert share(line.make(30, x3a=12, x3b=-15), "bad") > 0.95


@pytest.mark.parametrize("fault", [{"x1a": 15}, {"x1b": 12}])
def test_a_false_alarm_that_was_answered_does_not_hide_a_later_fault(fault):
    line = Line()
    for _ in range(2):
        line.make(400, "ok", every=40)
        [outlier] = line.make(1, "ok", x1a=7)
    assert outlier.votes["station-1"].alarm < 0.5
    assert share(line.make(300, **fault), "bad") > 0.95


def test_a_new_fault_is_called_as_the_likeliest_other_class():
    line = Line(("ok", "scratch", "dent"))
    for _ in range(6):
        line.make(60, "ok", every=15), line.make(1, "scratch", x0a=7), line.make(1, "dent", x0b=7)
    assert share(line.make(30, x0b=25), "dent") > 0.9
    assert share(line.make(30, x3c=25), "ok") == 0


@pytest.mark.parametrize("normal", ["ok", None])
def test_an_unusual_round_is_published_explored_and_asked_about_in_any_task(normal):
    line = Line(normal=normal, budget="2%", spot_checks=0)
    for _ in range(10):
        line.make(40, "ok", every=4), line.make(1, "bad", x0a=7)
    usual, strange = line.make(50, "ok"), line.make(5, x1a=15)
    assert max(each.unusual for each in usual) < 4 < min(each.unusual for each in strange)
    assert all(each.votes["station-1"].exploring for each in strange)
    assert any(each.asked for each in strange)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"normal": "fine"}, "fine"), ({"learner": "uniform"}, "uniform")], ids=str
)
def test_a_normal_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Line(**settings)


def test_a_miss_rate_limit_does_not_reject_most_good_parts_when_the_first_results_come_all_at_once():
    line = Line(max_miss_rate={"bad": 0.1})
    good, bad = [], []
    for shift in [3, *[6] * 5] * 4:  # some bad parts are too slight to raise an alarm
        good += line.make(60)
        bad += line.make(1, x0a=shift)
    for decision, label in [*((each, "ok") for each in good[::15]), *((each, "bad") for each in bad)]:
        line.task.learn(decision, label)
    assert share(line.make(500), "ok") > 0.75
    assert share(line.make(20, x0a=6), "bad") > 0.9
