from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from hb_runtime.mqtt.subscriptions import Subscriptions

TOPICS = ["/".join(levels) for depth in range(4) for levels in product(["a", "b", "$s"], *[["a", "b", "c"]] * depth)]
FILTERS = st.builds(
    lambda first, rest, end: "/".join([first, *rest]) + end,
    st.sampled_from(["a", "b", "+", "$s"]),
    st.lists(st.sampled_from(["a", "b", "+"]), max_size=2),
    st.sampled_from(["", "/#"]),
)


@given(st.lists(FILTERS | st.just("#"), max_size=5), st.booleans())
def test_each_wanted_message_counts_once_whether_the_broker_sends_one_copy_or_one_for_each_filter(wanted, identifiers):
    plan = Subscriptions(wanted, identifiers=identifiers)
    subscribed = [(each, identifier) for filters, identifier in plan.packets() for each in filters]
    assert {each for each, _ in subscribed} <= set(wanted) if identifiers else not any(n for _, n in subscribed)
    for topic in TOPICS:
        if any(topic_matches_sub(each, topic) for each in wanted):
            copies = [identifier for each, identifier in subscribed if topic_matches_sub(each, topic)]
            assert sum(not each or plan.is_first_copy(topic, [each]) for each in copies) == 1
            assert copies == [None] or plan.is_first_copy(topic, copies)


def test_a_denied_filter_does_not_silence_one_that_it_overlaps():
    plan = Subscriptions(["+/out", "cell/+"], identifiers=True)
    plan.denied("+/out")
    assert plan.is_first_copy("cell/out", [{filters[0]: n for filters, n in plan.packets()}["cell/+"]])


@pytest.mark.parametrize(
    ("heard", "published"),
    [
        ("ha/sensor/hall/state", "ha/sensor.hall/state"),
        ("hb/v1/2/from/desk", "hb/v1.2/from/desk"),
        ("10/0/0/7/a/b", "10.0.0.7/a/b"),
        ("ha/sensor.hall/state", "ha/sensor.hall/state"),
        ("x/y", "x/y"),
    ],
)
def test_dots_that_the_broker_made_slashes_are_put_back(heard, published):
    wanted = ["ha/sensor.hall/state", "hb/v1.2/from/+", "10.0.0.7/#", "x.y", "x/y"]
    assert Subscriptions(wanted, identifiers=True).as_published(heard) == published
