from aggregator.config import parse_task
from aggregator.core.report import Report
from aggregator.web.health import HealthMonitor

TASKS = {
    "timed": parse_task({"classes": ["a", "b"], "every": "10s"}),
    "triggered": parse_task({"classes": ["a", "b"]}),
}


def test_rounds_that_stop_are_a_problem_only_in_a_timed_task():
    rounds = {"timed": 0, "triggered": 0}
    health = HealthMonitor(TASKS, lambda task: Report(rounds=rounds[task]), 0)
    assert "broker" in health.problem(0)
    health.connected(0)
    for now in range(200):
        rounds["timed"] = now // 10
        health.wake(now)
        assert health.problem(now) is None
    health.wake(230)
    assert health.problem(230) == "rounds have stalled in 1 of the timed tasks"
    rounds["timed"] += 1
    health.wake(231)
    assert health.problem(231) is None


def test_a_loop_that_hangs_is_a_problem():
    health = HealthMonitor({"triggered": TASKS["triggered"]}, dict, 0)
    health.connected(0)
    assert health.problem(5) is None
    assert "not responding" in health.problem(30)
