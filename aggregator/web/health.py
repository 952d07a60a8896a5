"""Whether the gateway is well, as noted in its own loop. A loop that hangs stops noting, and that shows too."""

from collections.abc import Callable, Mapping

from aggregator.core.report import Report
from aggregator.core.settings import TaskSettings
from hb_runtime.loop import IdleNode

BEAT = 2.0  # seconds between notes
GRACE = 10.0  # seconds that a note or a round may be overdue; a Pi's card can take several to write


class HealthMonitor(IdleNode):
    """Watches the gateway's loop, link and rounds from inside that loop, and names a problem to any thread."""

    def __init__(self, tasks: Mapping[str, TaskSettings], report: Callable[[str], Report], now: float) -> None:
        self.report = report
        self.linked = False
        self._patience = {name: 2 * each.every + each.deadline + GRACE for name, each in tasks.items() if each.every}
        self._progress = dict.fromkeys(self._patience, (0, now))  # the count of rounds, and when it last rose
        self._beat = now

    def connected(self, now: float) -> None:
        self._progress = {task: (rounds, now) for task, (rounds, _) in self._progress.items()}
        self.linked = True

    def disconnected(self, now: float) -> None:
        self.linked = False

    def next_wake(self) -> float:
        return self._beat + BEAT

    def wake(self, now: float) -> None:
        self._beat = now
        for task, (rounds, _) in self._progress.items():
            if (count := self.report(task).rounds) != rounds:
                self._progress[task] = count, now

    def stop(self, now: float) -> None:
        self.linked = False

    def problem(self, now: float) -> str | None:
        """Safe from any thread. It names no task and no address, since anybody may read it."""
        if now - self._beat > BEAT + GRACE:
            return "rounds have stalled: the gateway is not responding"
        if not self.linked:
            return "the gateway has no link to the broker"
        stalled = sum(now - since > self._patience[task] for task, (_, since) in self._progress.items())
        return f"rounds have stalled in {stalled} of the timed tasks" if stalled else None
