"""The gateway's figures in Prometheus's text format."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from aggregator.core.report import Latency
from aggregator.queries import Status

MEDIA_TYPE = "text/plain; version=0.0.4"


@dataclass
class Metrics(Collector):
    """Turns the tasks' statuses into Prometheus metrics."""

    statuses: Mapping[str, Status]
    latencies: Mapping[str, Latency]
    linked: bool

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("hb_broker_connected", "1 while the gateway has its link to the broker.", self.linked)
        rounds = CounterMetricFamily("hb_rounds", "Rounds decided.", labels=["task"])
        labels = CounterMetricFamily("hb_labels", "Labels stored, corrections included.", labels=["task"])
        dropped = CounterMetricFamily("hb_dropped_messages", "Messages refused.", labels=["task", "reason"])
        questions = GaugeMetricFamily("hb_open_questions", "Questions that wait for an answer.", labels=["task"])
        online = GaugeMetricFamily("hb_agents_online", "Agents that are online.", labels=["task"])
        known = GaugeMetricFamily("hb_agents", "Agents that have joined, online or not.", labels=["task"])
        latency = HistogramMetricFamily("hb_round_latency_seconds", "From opening to decision.", labels=["task"])
        for task, status in self.statuses.items():
            rounds.add_metric([task], status.rounds)
            labels.add_metric([task], status.labels)
            for reason, count in ({"malformed": 0} | status.dropped).items():  # a first rise shows only from a 0
                dropped.add_metric([task, reason], count)
            questions.add_metric([task], status.open_questions)
            online.add_metric([task], sum(agent.online for agent in status.agents.values()))
            known.add_metric([task], len(status.agents))
            histogram = self.latencies[task]
            bounds, counts = [*map(str, histogram.bounds), "+Inf"], itertools.accumulate(histogram.counts)
            latency.add_metric([task], list(zip(bounds, counts, strict=True)), histogram.sum)
        yield from (rounds, labels, dropped, questions, online, known, latency)
        yield from self._health()
        yield from self._alarms()

    def _alarms(self) -> Iterator[Metric]:
        active = GaugeMetricFamily("hb_alarm_active", "1 while a machine's fault stands.", labels=["task"])
        state = GaugeMetricFamily("hb_alarm_state", "1, with the alarm's state as a label.", labels=["task", "state"])
        distance = GaugeMetricFamily("hb_machine_distance", "Deviations from the baseline.", labels=["task", "agent"])
        for task, status in self.statuses.items():
            if alarm := status.alarm:
                active.add_metric([task], alarm.active)
                state.add_metric([task, alarm.state], 1)
                for agent, condition in alarm.conditions.items():
                    distance.add_metric([task, agent], condition.distance)
        yield from (active, state, distance)

    def _health(self) -> Iterator[Metric]:
        problems = GaugeMetricFamily("hb_problems", "Things that are wrong, as status lists them.", labels=["task"])
        agent_up = GaugeMetricFamily("hb_agent_up", "1 while the agent is online.", labels=["task", "agent"])
        of_sensor = ["task", "agent", "sensor"]
        sensor_up = GaugeMetricFamily("hb_sensor_up", "1 while the sensor's health is ok.", labels=of_sensor)
        health = GaugeMetricFamily("hb_sensor_health", "1, with the health as a label.", labels=[*of_sensor, "health"])
        age = GaugeMetricFamily("hb_sensor_age_seconds", "Time since its last value, as reported.", labels=of_sensor)
        for task, status in self.statuses.items():
            problems.add_metric([task], len(status.problems))
            for name, agent in status.agents.items():
                agent_up.add_metric([task, name], agent.online)
                for sensor, state in agent.sensors.items():
                    sensor_up.add_metric([task, name, sensor], state.health == "ok")
                    health.add_metric([task, name, sensor, state.health], 1)
                    if state.age is not None:
                        age.add_metric([task, name, sensor], state.age)
        yield from (problems, agent_up, sensor_up, health, age)
