"""What is made of a recorded history: a chart, and the cycles that make a plug worth a task."""

import tracemalloc

import pytest

from hb_hub.chart import series
from hb_hub.proposals import count_cycles

DAY = 86_400


def test_a_chart_keeps_a_short_peak_and_none_of_the_rows():
    tracemalloc.start()
    found = series(((at, "2000" if at == 500 else str(at % 7)) for at in range(40_000)), 0, 40_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.steps[3:6], found.scale) == ([(0, 6), (0, 2000), (0, 6)], "0 to 2000")
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("on", "every", "watts", "cycles"),
    [
        (5400, 2 * DAY, 2000, 5),
        (180, DAY / 4, 2000, 0),
        (1500, 4500, 300, 0),
        (10_000, DAY, 90, 0),
        (DAY / 2, DAY, 900, 0),
    ],
    ids=["washer", "kettle", "freezer", "television", "heater"],
)
def test_only_an_appliance_with_cycles_has_any(on, every, watts, cycles):
    states = [(at, str(watts if at % every < on else 1.5)) for at in range(0, 10 * DAY, 60)]
    assert count_cycles(series(states, 0, 10 * DAY).steps) == cycles
