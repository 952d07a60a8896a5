import time

from edge_agent.config import parse_agent
from edge_agent.features.readings import Readings
from edge_agent.inputs import Inputs
from tests.support.waiting import wait_until


class Watched:
    """The sensors of one agent, running on real threads."""

    def __init__(self, tables, folder, env):
        inputs, agent = Inputs(folder, env), parse_agent("agent", {"task": "task", "sensor": tables}, folder)
        self.sensors = {name: inputs.add(name, sensor) for name, sensor in agent.sensors.items()}
        inputs.start()

    def reading(self, key=None):
        return Readings(list(self.sensors.values())).sample(key, time.monotonic()).reading

    def settled(self):
        """The reading, once each sensor has a value or a reason for having none."""
        wait_until(lambda: all(each.problem or name in self.reading() for name, each in self.sensors.items()))
        return self.reading()
