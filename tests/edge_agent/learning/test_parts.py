"""Each part of the default learner against a result that does not come from its own code."""

import math
from random import Random

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from edge_agent.learning import fault_detector
from edge_agent.learning.control_chart import ControlChart
from edge_agent.learning.events import EventOrder
from edge_agent.learning.fault_detector import FaultDetector
from edge_agent.learning.feature_stats import FeatureStats
from edge_agent.learning.rule_weights import RuleWeights
from edge_agent.learning.rules import linear, nearest
from edge_agent.learning.rules.forest import Forest
from edge_agent.learning.swap_detector import SwapDetector


@pytest.fixture
def draw():
    return np.random.default_rng(0)


def baseline_of(rows):
    usual = ControlChart([str(at) for at in range(rows.shape[1])])
    for row in rows.tolist():
        usual.see(row)
    return usual


def test_the_views_are_exponential_averages_and_persistence_is_the_autocorrelation(draw):
    values, feature = signal.lfilter([1], [1, -0.8], draw.normal(size=3000)), FeatureStats()
    views = [feature.see(value, recent=0.3, usual=0.02)[0] for value in values.tolist()][-1]
    lately, usual = (signal.lfilter([a], [1, a - 1], values)[-1] for a in (0.3, 0.02))
    assert views == pytest.approx([values[-1], lately, values[-1] - usual])
    assert feature.persistence == pytest.approx(0.8, abs=0.03)


def test_the_last_fired_sensor_and_the_rests_of_a_morning():
    order = EventOrder(["bed", "door", "kettle"])
    order.notice([("bed", 1.0), ("door", 0.0), ("kettle", 0.5)])
    morning = {3: [("bed", 0.0)], 5: [("kettle", 2000.0)], 6: [("kettle", 0.5)], 8: [("door", 1.0), ("door", 0.0)]}
    last = []
    for round in range(1, 13):
        order.notice(morning.get(round, []))
        rests = order.end_round()
        last.append(order.last)
    assert last == [None] * 2 + ["bed"] * 2 + ["kettle"] * 3 + ["door"] * 5
    assert np.expm1(rests) == pytest.approx([9, 4, 6, 4])


def test_the_deviate_is_the_normal_quantile_of_hotellings_t_squared(draw):
    covariance = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 4]])
    usual = baseline_of(draw.multivariate_normal([5, 0, -7], covariance, 5000))
    for off in np.array([[1, 1, 1], [1, -1, 0], [0, 0, 8]]):
        expected = stats.norm.isf(stats.chi2.sf(off @ np.linalg.solve(covariance, off), 3))
        assert usual.deviate(usual.standardised(off + np.array([5, 0, -7]))) == pytest.approx(expected, abs=0.15)


def test_the_control_limit_goes_where_the_labels_put_it(draw):
    usual = baseline_of(draw.normal(size=(2000, 1)))

    def limit(normal, faults):
        detector = FaultDetector(usual)
        detector.fit(np.array([[*normal, *faults]]).T, np.arange(len(normal) + len(faults)) < len(normal))
        return fault_detector.LIMITS[np.searchsorted(detector.below, 0.5)]

    sound = draw.normal(size=100).clip(-2, 2).tolist()
    assert 3 <= limit(sound, [9.0] * 10) <= 3.75
    assert limit(sound, [2.9] * 10) <= 2.75  # a value of 2.9 is 2.7 deviations, one-sided


def test_a_swap_is_proved_at_the_second_sure_mistake_each_way_and_a_block_never_is():
    """Each is worth ln(1.13 / 0.13) - 0.1 = 2.06 nats, and 2.8 are needed at this density."""
    sure, swap, block = [[1.0, 0.0], [0.0, 1.0]], SwapDetector("ab"), SwapDetector("ab")
    found = [swap.swapped(sure[1 - y], y, number, density=0.1) for number, y in enumerate([0, 1, 0, 1], 50)]
    assert found == [[], [], [], [(1, 50), (0, 50)]]
    assert not any(block.swapped(sure[0], 1, number, density=0.1) for number in range(100))


def test_the_mistakes_of_a_hard_task_are_no_swap(draw):
    """The learner is sure, and wrong in two of five rounds. Without `excuse` there are about 20 swaps."""
    detector, labels = SwapDetector("abcd"), draw.integers(4, size=400).tolist()
    said = [y if draw.random() < 0.6 else (y + draw.integers(1, 4)) % 4 for y in labels]
    rounds = enumerate(zip((0.05 + 0.8 * np.eye(4)[said]).tolist(), labels, strict=True))
    kept_from = [since for number, (probs, y) in rounds for _, since in detector.swapped(probs, y, number, 0.02)]
    assert max(kept_from, default=0) < 15  # before that, its usual mistakes are not known


def test_the_rules_are_weighed_by_hedge_with_fading_losses():
    said = [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]  # whose Brier losses are 0, 0.5 and 2
    odds = [math.exp(-0.5 * (1 + 0.9) * loss) for loss in (0, 0.5, 2)]
    hedge = RuleWeights(eta=0.5, fade=0.9)
    hedge.learn(said, 0), hedge.learn(said, 0)
    assert hedge.weights == pytest.approx(np.divide(odds, sum(odds)))


def test_the_linear_rule_converges_to_ridge_softmax_regression(draw):
    points = draw.normal(size=(200, 4))
    labels, slopes = (points[:, :3] + draw.normal(size=(200, 3))).argmax(1), np.zeros((5, 3))
    for _ in range(50):
        slopes = (rule := linear.Linear(points, labels, np.ones(200), np.ones(4), slopes, ridge=0.25)).slopes
    with_ones = np.column_stack([points, np.ones(200)])
    reference = LogisticRegression(C=4, fit_intercept=False, tol=1e-8).fit(with_ones, labels)
    assert np.array([rule.predict(each) for each in points]) == pytest.approx(
        reference.predict_proba(with_ones), abs=1e-4
    )


def test_the_nearest_rule_weighs_by_inverse_distance(draw):
    points, labels = draw.normal(size=(40, 2)), draw.integers(2, size=40)

    def votes(distances):
        return (distances**2 / 2 + 2 * 0.03) ** -4

    rule = nearest.Nearest(points, labels, np.full(2, 0.5), 2, blur=0.03)
    reference = KNeighborsClassifier(40, weights=votes).fit(points, labels).predict_proba(points)
    assert np.array([rule.predict(rule.distances(each))[0] for each in points]) == pytest.approx(reference, abs=1e-6)


def test_the_cells_find_thresholds_about_as_well_as_extra_trees():
    draw = Random(0)
    points = np.array([[draw.uniform(-1, 1) for _ in range(6)] for _ in range(1300)])
    labels = ((points[:, 0] > -0.2) & (points[:, 1] < 0.4)).astype(np.intp)
    forest = Forest(points[:300], labels[:300], np.ones(300), np.ones(6), 2, "seed")
    right = np.mean([np.argmax(forest.predict(each)) for each in points[300:].tolist()] == labels[300:])
    reference = ExtraTreesClassifier(10, random_state=0).fit(points[:300], labels[:300])
    assert right > reference.score(points[300:], labels[300:]) - 0.02
    assert set(forest.gains.argsort()[-2:]) == {0, 1}
