"""Explanations for the page. Agents take a moment over them, so a page is drawn without, and again once they are in."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from aggregator.client import explaining
from aggregator.client.explaining import Part
from aggregator.config import Config
from aggregator.core.records import Round
from hb_runtime.errors import Failure

FRESH = 600.0  # seconds for which one stands, unless a label has come or an agent could not give its part
RETRY = 20.0  # seconds for which any stands
AT_ONCE = 4  # each holds a thread and a connection to the broker
KEPT = 64

Parts = dict[str, Part]


@dataclass
class _Entry:
    """One explanation, and when it was asked for."""

    parts: Parts | None = None
    labels: int = 0
    asked_at: float = -math.inf
    working: bool = False


class Explanations:
    """Fetches explanations in the background, and keeps the latest. `version` rises with each. Templates call it."""

    def __init__(self, config: Config, labels: Callable[[str], int]) -> None:
        self._config, self._labels, self.version = config, labels, 0
        self._entries: dict[tuple[str, int | None], _Entry] = {}

    def of_round(self, task: str, round: Round) -> Parts | None:
        return self._get(task, round.number, lambda: explaining.why(self._config, task, round).agents)

    def overall(self, task: str) -> Parts | None:
        return self._get(task, None, lambda: explaining.what_matters(self._config, task))

    def _get(self, task: str, round: int | None, fetch: Callable[[], Parts]) -> Parts | None:
        entry = self._entries[task, round] = self._entries.pop((task, round), _Entry())
        if len(self._entries) > KEPT:
            del self._entries[next(iter(self._entries))]
        labels = self._labels(task)
        stands = entry.parts and entry.labels == labels and all(part.sensors for part in entry.parts.values())
        due = time.monotonic() - entry.asked_at > (FRESH if stands else RETRY)
        if due and not entry.working and sum(each.working for each in self._entries.values()) < AT_ONCE:
            entry.labels, entry.asked_at, entry.working = labels, time.monotonic(), True
            threading.Thread(target=self._fetch, args=(entry, fetch), daemon=True).start()
        return entry.parts

    def _fetch(self, entry: _Entry, fetch: Callable[[], Parts]) -> None:
        try:
            with suppress(Failure):  # the store cannot be read, which the page says itself
                entry.parts = fetch()
        finally:
            entry.working = False
            self.version += 1
