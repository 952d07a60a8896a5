"""Clustering earns its place, with the default learner and fuser."""

from statistics import fmean

import pytest

from benchmarks.clusters import with_a_stuck_sensor, with_copies


def test_five_copies_of_a_weak_agent_do_no_harm():
    def error(copies):
        return fmean(with_copies(seed, copies, rounds=1000) for seed in range(6))

    assert error(5) <= 1.1 * error(1)


def test_copies_sway_a_plain_majority_unless_they_are_clustered():
    def error(clusters):
        return with_copies(0, 5, rounds=500, fuser="weighted-majority", fusion={"beta": 0.99}, clusters=clusters)

    assert error("errors") < 0.8 * error("off")


@pytest.mark.parametrize("stuck", "ac")
def test_a_sensor_that_sticks_is_outvoted_without_labels(stuck):
    assert fmean(with_a_stuck_sensor(seed, stuck, rounds=1500)[1] for seed in range(3)) < 5


def test_without_clusters_the_error_is_over_twice_that():
    off, errors = (with_a_stuck_sensor(0, "a", rounds=1500, clusters=mode)[1] for mode in ("off", "errors"))
    assert off > 2 * errors
