import random
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.fusion import FUSERS, make_ensemble
from aggregator.fusion.clusters import Clusters
from aggregator.fusion.clusters.linkage import complete_linkage
from protocol.spec import TaskSpec, UniformSettings
from protocol.votes import Vote

SPEC = TaskSpec(("no", "yes"))


def cast(exploring=(), **said):
    return {agent: Vote((1.0 - y, float(y)), agent in exploring) for agent, y in sorted(said.items())}


def watched(speak, labelled=True, spec=SPEC, rounds=300):
    """`speak(y, flip)` gives a round's classes, where `flip(p)` is 1 with probability p."""
    clusters, draw = Clusters(spec), random.Random(0)
    for _ in range(rounds):
        y = draw.randrange(2)
        _, memo = clusters.filter(cast(**speak(y, lambda p: int(draw.random() < p))))
        if labelled:
            clusters.learn(memo, y)
    return clusters


def redundant(y, flip):
    seen = y ^ flip(0.2)
    return {name: seen ^ flip(0.025) for name in "abc"} | {"other": y ^ flip(0.2)}


def copied(y, flip):
    return dict.fromkeys(["copy-1", "copy-2", "copy-3"], y ^ flip(0.3)) | {"other": y ^ flip(0.1)}


def test_independent_agents_form_no_cluster():
    assert watched(lambda y, flip: {name: y ^ flip(0.2) for name in "abcdef"}).groups == []


def test_agents_that_always_say_one_class_are_not_alike_beyond_chance():
    assert watched(lambda y, flip: dict.fromkeys("abc", 0), labelled=False).groups == []


def test_agreement_finds_copies_without_a_label():
    assert watched(copied, labelled=False, rounds=32).groups == [["copy-1", "copy-2", "copy-3"]]


def test_the_same_mistakes_find_what_agreement_misses():
    """Both miss nearly every `yes`, so their few `yes` votes hardly agree."""

    def speak(y, flip):
        return {"a": y & flip(0.05), "b": y & flip(0.05), "other": y}

    assert watched(speak).groups == [["a", "b"]]
    assert watched(speak, labelled=False).groups == []


def test_the_majority_speaks_and_a_dissenter_is_left_out():
    clusters = watched(redundant)
    assert clusters.groups == [["a", "b", "c"]]
    heard, _ = clusters.filter(cast(a=1, b=0, c=1, other=0))
    assert (list(heard), clusters.left_out) == (["a", "c", "other"], ["b"])
    heard, _ = clusters.filter(cast(a=1, b=0, other=0))
    assert (list(heard), clusters.left_out) == (["a", "b", "other"], [])


def test_one_that_loses_every_dispute_has_no_say_in_the_next():
    clusters = watched(redundant)
    for _ in range(30):
        clusters.filter(cast(a=0, b=1, c=1))
    assert list(clusters.filter(cast(a=0, b=0, c=1))[0]) == ["b", "c"]


def test_copies_count_once_and_share_their_weight():
    ensemble = make_ensemble(SPEC, FUSERS["weighted-majority"])
    ensemble.clusters.load(watched(copied).seen(), None)
    fused, _ = ensemble.decide(cast(**{"copy-2": 1, "copy-3": 1, "other": 0}))
    assert fused.probs.tolist() == [0.5, 0.5]
    assert fused.weights == {"copy-2": 0.25, "copy-3": 0.25, "other": 0.5}


def test_copies_count_once_within_a_cluster_too():
    def speak(y, flip):
        return dict.fromkeys(["w1", "w2", "w3"], y ^ flip(0.05)) | {"a": y ^ flip(0.02), "b": y ^ flip(0.02)}

    clusters = watched(speak)
    assert list(clusters.filter(cast(a=1, b=1, w1=0, w2=0, w3=0))[0]) == ["a", "b"]


def test_a_random_guess_is_no_dissent():
    clusters = watched(redundant, spec=TaskSpec(SPEC.classes, "uniform", UniformSettings(update="chosen")))
    clusters.filter(cast(a=1, b=0, c=0, exploring="bc"))
    assert (clusters.groups, clusters.left_out) == ([["a", "b", "c"]], [])


def test_a_wiped_agent_leaves_its_cluster():
    clusters = watched(redundant)
    clusters.forget("b")
    assert clusters.groups == [["a", "c"]]


def test_instances_cluster_by_the_readings_of_the_round():
    clusters, draw = Clusters(SPEC, "instances"), random.Random(0)

    def hear(said, **temps):
        votes = {name: Vote((1.0 - said[name], said[name]), False, None, {"temp": temps[name]}) for name in temps}
        return list(clusters.filter(votes | cast(private=0))[0])

    for _ in range(100):
        hear(dict.fromkeys("abcd", 0.0), **{name: draw.uniform(10, 30) for name in "abcd"})
    said = {"a": 1.0, "b": 1.0, "c": 0.0, "d": 0.0}
    assert hear(said, a=20.0, b=20.5, c=21.0, d=28.0) == ["a", "b", "d", "private"]
    assert clusters.groups == [["a", "b", "c"]]
    for far in (12.0, 1e308, float("nan")):
        assert hear(said, a=20.0, b=20.5, c=far, d=28.0) == ["a", "b", "c", "d", "private"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0, 5), min_size=2, max_size=10))
def test_linkage_is_complete_and_joins_all_that_it_may(points):
    at = {f"agent-{i}": point for i, point in enumerate(points)}
    groups = complete_linkage(list(at), abs(np.subtract.outer(points, points)), 1.0)
    parts = groups + [[agent] for agent in at if not any(agent in group for group in groups)]

    def width(part):
        return max(at[agent] for agent in part) - min(at[agent] for agent in part)

    assert sorted(agent for part in parts for agent in part) == sorted(at)
    assert all(width(part) < 1 for part in parts)
    assert all(width(one + other) >= 1 for one, other in combinations(parts, 2))


@pytest.mark.parametrize("mode", ["errors", "instances"])
def test_two_hundred_agents_in_forty_sets_of_copies(mode):
    clusters, draw = Clusters(SPEC, mode), random.Random(0)
    for _ in range(60):
        shares = [draw.random() for _ in range(40)]
        votes = {
            f"agent-{i:03}": Vote((shares[i // 5], 1 - shares[i // 5]), False, None, {"x": i // 5}) for i in range(200)
        }
        heard, _ = clusters.filter(votes)
    assert len(heard) <= 40
    assert all(int(agent[-3:]) % 5 == 0 for agent in heard)
