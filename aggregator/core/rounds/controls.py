"""Pausing a task's questions, and changing its budget, while it runs."""

from contextlib import suppress

from aggregator.asking.budget import Budget
from aggregator.core.context import Context
from aggregator.core.engine import DecisionEngine
from aggregator.core.settings import DAY
from protocol import public
from protocol.errors import BadMessage
from protocol.public import Asking


class AskingControls:
    """Takes the `set` topic, keeps what it set over a restart, and publishes `asking`.

    A budget that was set holds until the config's own budget changes, so the later of the two always counts.
    """

    def __init__(self, context: Context, engine: DecisionEngine) -> None:
        self._context, self._engine = context, engine
        if saved := context.store.get("controls"):
            engine.paused = saved["paused"]
            if saved["configured"] == context.settings.budget:
                engine.set_budget(Budget.parse(saved["budget"]))
            else:
                self._save()

    def set(self, payload: bytes) -> None:
        change, engine = public.parse_set(payload), self._engine
        if change.budget is not None:
            try:
                budget = Budget.parse(change.budget)
            except ValueError as error:
                raise BadMessage("malformed", str(error)) from error
            engine.set_budget(budget)
        if change.paused is not None:
            engine.paused = change.paused
        self._save()
        self.announce()

    def announce(self) -> None:
        budget = self._engine.budget
        asking = Asking(self._engine.paused, str(budget), round(budget.per_second * DAY, 6) or None)
        self._context.send(self._context.topics["asking"], public.encode(asking), qos=1, retain=True)

    def _save(self) -> None:
        store, configured = self._context.store, str(self._context.settings.budget)
        record = {"paused": self._engine.paused, "budget": str(self._engine.budget), "configured": configured}
        with suppress(OSError), store.durably():  # on a failing disk it still holds for this run
            store.put("controls", record)
