"""Runs the gateway's and the agents' nodes on one loop, and starts them again whenever the config changes."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import aggregator.run
import edge_agent.run
from aggregator.web.health import HealthMonitor
from edge_agent.rule_thread import RuleThread
from hb_runtime.environment import Environment
from hb_runtime.errors import Failure
from hb_runtime.loop import IdleNode, Node, Router
from hb_runtime.mqtt.link import Link
from hb_runtime.service import Service
from protocol.errors import Displaced

from .config_files import AGENTS, GATEWAY, Configs, Draft

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds between looks at whether a file was edited by hand
TRIAL = 5.0  # seconds that a change may take to prove itself; a broker that is down must not block it
TRIAL_STEP = 0.05  # seconds

BUSY = "the hub is taking up another change; try again"

Messages = Sequence[tuple[str, bytes]]  # topics and payloads
Stamps = list[tuple[int, int]]  # each file's time and size


@dataclass
class _Change:
    """Holds configs that are about to run. They are kept once every task is served, and dropped if that fails."""

    configs: Configs
    edits: Stamps | None = None  # the files that it is to replace; None if they hold it already
    last_heard: Messages = ()
    outcome: Future[None] = field(default_factory=Future)


@dataclass(frozen=True)
class Running:
    """Tells the page what runs just now."""

    configs: Configs
    health: HealthMonitor


class Hub:
    """Runs one folder's tasks and agents. `change` is for other threads; all else happens in the caller of `run`."""

    def __init__(self, configs: Configs, service: Service) -> None:
        self.folder = configs.folder
        self.running: Running | None = None  # None while the nodes start
        self.complaint = ""  # why the files, as edited by hand, are not in force
        self.editing = threading.RLock()  # held by whoever prepares a change
        self.progress: dict[str, float] = {}  # by new task, the share of its history that is learnt
        self._configs, self._service = configs, service
        self._next: _Change | None = None
        self._trial: _Change | None = None
        self._link: Link | None = None
        self._seen = _stamps(self.folder)
        self._thread_for = cache(lambda _function: RuleThread().submit)

    def change(self, edit: Callable[[Draft], None], last_heard: Messages = ()) -> None:
        """Edit the files as they are now, and return once the result runs and is written.

        `last_heard` gives new sensors a first value. Raises Failure, with the files and what runs as they were.
        """
        with self.editing:
            stamps = _stamps(self.folder)
            change = _Change(self.preview(edit), stamps, last_heard)
            self._service.soon(partial(self._begin, change))
            change.outcome.result()

    def preview(self, edit: Callable[[Draft], None]) -> Configs:
        """What `change` would run. Raises BadInput."""
        draft = Draft(self.folder)
        draft.check()
        edit(draft)
        return draft.check()

    def run(self) -> None:
        """Until a signal. Raises Failure."""
        while not self._service.stopping:
            self._trial, self._next = self._next, None
            try:
                self._run_once(self._trial.configs if self._trial else self._configs)
            except Exception as error:
                if self._trial is None:
                    raise
                self._refuse(self._trial, error)

    def _run_once(self, configs: Configs) -> None:
        link = self._link = Link(configs.gateway.broker, availability=configs.availability)

        def soon(action: Callable[[], None]) -> None:
            self._service.soon(lambda: action() if link is self._link else None)  # a stopped input's thread may linger

        env = Environment(link.send, soon=soon)
        with env.cleanup:
            try:
                gateway, health = aggregator.run.assemble_live(configs.gateway, env)
                agents = edge_agent.run.assemble(configs.agents, env, self._thread_for)
            except Exception:
                link.close()
                raise
            for topic, payload in self._trial.last_heard if self._trial else ():
                for _, handler in Router(agents).match(topic):
                    handler(topic, payload, True, env.now())
            look = _Timer(partial(self._look, Running(configs, health), env.now() + TRIAL), env.now())
            nodes: list[Node] = [*gateway, *agents, health, look]
            self._service.run(link, nodes, fatal=(Displaced,), until=lambda: self._next is not None)

    def _look(self, starting: Running, give_up: float, now: float) -> float:
        """Returns the seconds until the next look."""
        if self.running is None and self._next is None:
            if now < give_up and not _is_up(starting):
                return TRIAL_STEP
            self._keep(starting)
        elif (stamps := _stamps(self.folder)) != self._seen:
            self._seen = stamps
            self._take_hand_edit()
        return LOOK_EVERY

    def _take_hand_edit(self) -> None:
        try:
            configs = Draft(self.folder).check()
        except Failure as error:
            self._complain(error)
            return
        self.complaint = ""
        if configs.gateway.web != self._configs.gateway.web:
            log.warning("the page's address, names and token change only when the hub is started again")
        if (configs.gateway.table, configs.agents.table) != (self._configs.gateway.table, self._configs.agents.table):
            self._begin(_Change(configs))

    def _begin(self, change: _Change) -> None:
        if self._trial or self._next:
            change.outcome.set_exception(Failure(BUSY))
            return
        old, new = self._configs, change.configs
        if self._link and (old.availability, old.gateway.broker) == (new.availability, new.gateway.broker):
            self._link.stay_online()  # or Home Assistant's entities would blink, and set off automations
        self._next, self.running = change, None

    def _keep(self, running: Running) -> None:
        if change := self._trial:
            if change.edits is not None:
                if _stamps(self.folder) != change.edits:
                    raise Failure("the files were edited by hand just now; try again")
                change.configs.write(self.folder)
                self._seen = _stamps(self.folder)
            log.info("the changed config is in force")
            self.complaint = ""
        self._configs, self.running, self._trial = running.configs, running, None
        if change:
            change.outcome.set_result(None)

    def _refuse(self, change: _Change, error: Exception) -> None:
        failure = error if isinstance(error, Failure) else Failure(f"the change cannot be started: {error!r}")
        if change.edits is None:
            self._complain(failure)
        change.outcome.set_exception(failure)

    def _complain(self, error: Failure) -> None:
        self.complaint = error.message
        log.error("%s. The config from before this edit goes on running", error.message)


class _Timer(IdleNode):
    """Makes a call on the loop, again after as many seconds as it returns."""

    def __init__(self, call: Callable[[float], float], now: float) -> None:
        self._call, self._due = call, now

    def next_wake(self) -> float:
        return self._due

    def wake(self, now: float) -> None:
        self._due = now + self._call(now)


def _is_up(running: Running) -> bool:
    for task in running.configs.gateway.tasks:
        report = running.health.report(task)
        here = (report.agents.get(agent.name) for agent in running.configs.agents_of(task).values())
        if not (report.serving and all(agent and agent.online for agent in here)):
            return False
    return running.health.linked


def _stamps(folder: Path) -> Stamps:
    stamps = []
    for name in (GATEWAY, AGENTS):
        with suppress(OSError):
            status = (folder / name).stat()
            stamps.append((status.st_mtime_ns, status.st_size))
    return stamps
