import json
from datetime import datetime

from aggregator.running.task_runner import SHOW_AFTER
from hb_lab import site
from tests.support.status import status_of

MONDAY_MORNING = datetime(2026, 3, 2, 8).timestamp()


class Site(site.Site):
    """The public site, with shorthands for what most tests do."""

    _show_after = SHOW_AFTER  # as live, so that `status` is fresh

    def __init__(self, folder, start=MONDAY_MORNING):
        super().__init__(folder, start)

    def trigger(self, key=None):
        self.publish(self.config.topics(self._task)["trigger"], {"key": key} if key else b"")
        return self.last("decision")

    def answer(self, answer):
        """Returns the receipt."""
        before = len(self._payloads("receipt"))
        self.publish(self.config.topics(self._task)["answer"], answer)
        return json.loads(self._payloads("receipt")[before])

    def status(self):
        self.run(0.1)
        return status_of(self.config, self._task)
