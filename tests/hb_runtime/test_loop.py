import math
from contextlib import closing

import pytest

from hb_runtime.loop import IdleNode, Loop
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Link


class Counter(IdleNode):
    """Is due from its first message on, and notes how many it had by the time that it was woken."""

    def __init__(self):
        self.routes, self.heard, self.heard_when_woken = {"said": self.hear}, 0, None

    def hear(self, *_):
        self.heard += 1

    def next_wake(self):
        return 0 if self.heard and self.heard_when_woken is None else math.inf

    def wake(self, now):
        self.heard_when_woken = self.heard


@pytest.mark.parametrize(("seconds_each", "read"), [(0.001, 15), (0.015, 4)])
def test_waiting_messages_are_read_before_a_node_is_woken_but_not_for_long(broker, client, seconds_each, read):
    node = Counter()
    loop = Loop([node], lambda: node.heard * seconds_each)
    with closing(Link(Broker(broker.host, broker.port))) as link:
        link.filters = loop.filters
        link.wait_until_up(60)
        for _ in range(15):
            client.publish("said", "vote")
        for fence in ("first", "second"):  # by the second, the broker has written to every socket
            client.publish(fence, "passed")
            client.wait_for(fence)
        while node.heard_when_woken is None:
            loop.turn(link, 1)
    assert node.heard_when_woken == read
