"""A task's core joined to its store, which also shows readers in other threads and processes how things stand."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from aggregator.asking.house import House
from aggregator.config import Config, ensemble_of
from aggregator.core.context import Context
from aggregator.core.report import Report
from aggregator.core.task import TaskCore
from aggregator.store import MIGRATIONS, TaskStore, path_of
from hb_runtime.environment import Environment
from hb_runtime.store import readers, warm_start

from .class_names import check_plc_codes, follow_renames

SHOW_AFTER = 0.05  # seconds from a change until readers see it
SHOW_RATE = 25  # tasks that a gateway shows in a second, at most; a showing may need a commit


def _copy_learnt(source: Path, store: TaskStore) -> None:
    if source.exists():  # or else both tasks are new
        warm_start.copy_learnt(source, store, lambda record: record and [0, *record[1:]])  # no round has the number 0


class TaskRunner:
    """Runs one task as a node of the loop, and keeps its `report` fresh for the page and the commands."""

    def __init__(
        self, config: Config, name: str, env: Environment, show_after: float = SHOW_AFTER, house: House | None = None
    ) -> None:
        settings = config.tasks[name]
        self._store = TaskStore(env.database(path_of(config.state_dir, name), MIGRATIONS))
        if settings.start_from and settings.start_from != name and warm_start.is_new(self._store):
            _copy_learnt(path_of(config.state_dir, settings.start_from), self._store)
        follow_renames(config, name, self._store)
        check_plc_codes(config, name, self._store.latest_round())
        context = Context(settings, config.topics(name), self._store, env.send, env.wall, env.draw(), env.now)
        context.notifies = config.notify is not None
        context.house = house or context.house
        self._task = TaskCore(context, partial(ensemble_of, settings, config.path.parent), env.now())
        self.notices = self._task.notices
        self._show_after = max(show_after, len(config.tasks) / SHOW_RATE)
        self.routes = {route: partial(self._act, handler) for route, handler in self._task.routes.items()}
        self._watched, self._stored_report, self._show_at = True, Report(), math.inf
        readers.share(self._store.db)
        self._show(env.now())

    def connected(self, now: float) -> None:
        self._act(self._task.connected, now)

    def disconnected(self, now: float) -> None:
        self._act(self._task.disconnected, now)

    def hear_teacher(self, payload: bytes, retained: bool, now: float) -> None:
        self._act(self._task.hear_teacher, payload, retained, now)

    def note_fault(self, kind: str, cause: str | None, now: float) -> None:
        self._act(self._task.note_fault, kind, cause, now)

    def set_watched(self, watched: bool) -> None:
        """While no other program reads the store, timed rounds wait in its batch."""
        self._watched = watched
        if watched:
            self._store.db.flush()

    def next_wake(self) -> float:
        return min(self._task.next_wake(), self._show_at)

    def wake(self, now: float) -> None:
        if now >= self._task.next_wake():
            self._act(self._task.wake, now)
        if now >= self._show_at:
            self._show(now)

    def stop(self, now: float) -> None:
        self._task.stop(now)
        self._show(now)

    def _act(self, action: Callable[..., None], *arguments: Any) -> None:
        self._show_at = min(self._show_at, arguments[-1] + self._show_after)
        action(*arguments)

    def _show(self, now: float) -> None:
        self._show_at = math.inf
        report, store = self._task.report(), self._store
        if report != self._stored_report:
            self._stored_report = report
            store.put("status", to_builtins(report))
        self._task.health.save()
        if store.has_new_parts:
            store.has_new_parts = False
            with suppress(OSError):
                store.db.sync()
        elif self._watched:
            store.db.flush()
        # Last and whole, as another thread reads it.
        self.report = replace(report, fault=self._store.fault or None, health=self._task.health.reports)
