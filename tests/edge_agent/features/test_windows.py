import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.features.windows import Window


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-100, 100), st.integers(1, 30)), min_size=1, max_size=30),
    st.sampled_from([0, 1.7e9]),
)
def test_the_statistics_are_those_of_the_signal_sampled_densely(steps, offset):
    window, signal = Window(40), []
    for value, seconds in steps:
        window.set(float(offset + value), len(signal), event=True)
        signal += [value] * seconds
    stats, dense = window.stats(len(signal)), np.repeat(signal[-40:], 100)
    assert stats["mean"] - offset == pytest.approx(dense.mean(), abs=1e-4)
    assert stats["deviation"] == pytest.approx(dense.std(), abs=1e-4)
    assert (stats["min"] - offset, stats["max"] - offset) == (dense.min(), dense.max())
    if len(signal) >= 4:
        assert stats["slope"] == pytest.approx(np.polyfit(np.arange(len(dense)) / 100, dense, 1)[0], abs=1e-2)


def test_a_flood_takes_bounded_memory_and_blurs_little():
    window = Window(10)
    tracemalloc.start()
    for n in range(1, 20_001):
        window.set(n / 1000, n / 1000, event=True)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    stats = window.stats(20)
    assert held < 100_000
    assert (stats["mean"], stats["slope"], stats["count"]) == pytest.approx((15, 1, 10_000), rel=0.025)


def test_a_spike_leaves_no_trace_once_it_has_passed():
    window = Window(10)
    for now, value in enumerate([1.0, 1e308, -1e308, 1.0]):
        window.set(value, now, event=True)
    assert np.isfinite(list(window.stats(5).values())).all()
    assert (window.stats(20)["mean"], window.stats(20)["deviation"]) == (1, 0)


def test_a_gap_counts_for_nothing():
    window = Window(100)
    for now, value in [(0, 4.0), (10, None), (90, 8.0)]:
        window.set(value, now, event=True)
    assert window.stats(100)["mean"] == 6
