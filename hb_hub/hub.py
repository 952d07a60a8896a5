"""Runs the gateway's and the agents' nodes on one loop, and takes up each change of the config as they run."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import aggregator.run
import edge_agent.run
from aggregator.web.health import HealthMonitor
from edge_agent.rule_thread import RuleThread
from hb_runtime.environment import Environment
from hb_runtime.errors import BadInput, Failure
from hb_runtime.loop import Loop, Node
from hb_runtime.mqtt.link import Link
from hb_runtime.service import Service
from protocol.errors import Displaced

from .config_files import AGENTS, GATEWAY, Configs, Draft
from .parts import Parts, grouped
from .words import in_page_words

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds between looks at whether a file was edited by hand
TRIAL = 5.0  # seconds that a change may take to prove itself; a broker that is down must not block it
TRIAL_STEP = 0.05  # seconds
SHARED = "shared"  # the part with the gateway's nodes that serve all tasks

Messages = Sequence[tuple[str, bytes]]  # topics and payloads


@dataclass(frozen=True)
class Running:
    """Tells the page what runs just now."""

    configs: Configs
    health: HealthMonitor


class Hub:
    """Runs one folder's tasks and agents in the caller of `run`. Changes are made from other threads."""

    running: Running

    def __init__(self, configs: Configs, service: Service) -> None:
        self.folder = configs.folder
        self.starting, self.switching = True, False  # the page waits meanwhile
        self.complaint = ""  # why the files, as edited by hand, are not in force
        self.editing = threading.RLock()  # held by whoever prepares a change
        self.progress: dict[str, float | str] = {}  # by task, the share of its history that is learnt, or why not
        self._configs, self._service, self._parts = configs, service, Parts(service.soon)
        self._linked_for = configs
        self._next_link: Configs | None = None
        self._on_trial: list[Node] = []
        self._failure: Failure | None = None  # of a node on trial
        self._seen = _stamps(self.folder)
        self._thread_for = cache(lambda _function: RuleThread().submit)

    def change(
        self, edit: Callable[[Draft], None], last_heard: Messages = (), then: Callable[[], None] = lambda: None
    ) -> None:
        """Edit the files as they are now, and return once the result runs and is written.

        `last_heard` gives new sensors a first value, and `then` is the last step before the files are replaced.
        Raises Failure, with the files and what runs as they were.
        """
        with self.editing:
            stamps = _stamps(self.folder)
            configs = self.preview(edit)
            with configs.staged(self.folder) as commit:

                def keep() -> None:
                    if _stamps(self.folder) != stamps:
                        raise Failure("the files were edited by hand just now; try again")
                    then()
                    commit()
                    self._seen = _stamps(self.folder)

                self._try(configs, last_heard, keep)

    def preview(self, edit: Callable[[Draft], None]) -> Configs:
        """What `change` would run. Raises BadInput."""
        draft = Draft(self.folder)
        if self._seen != _stamps(self.folder) or self.complaint:
            draft.check()
        edit(draft)
        try:
            return draft.check()
        except BadInput as error:
            raise in_page_words(error) from error

    def restart(self, task: str, meanwhile: Callable[[], None]) -> None:
        """Stop one task and its agents for the time of a call. Raises Failure."""
        own = {SHARED, ("task", task), *(("agents", listed) for listed in self._configs.agents_of(task))}

        def stopped() -> None:
            try:
                self._parts.stop(own.__contains__)
                meanwhile()
            finally:
                self._assemble(self._configs)

        with self.editing:
            self._on_loop(stopped)
            self._wait_until_served([task])

    def run(self) -> None:
        """Until a signal. Raises Failure."""
        while not self._service.stopping:
            self._linked_for, self._next_link = self._next_link or self._configs, None
            self._link = Link(self._linked_for.gateway.broker, availability=self._linked_for.availability)
            self._loop = Loop([], fatal=(Displaced,), failed=self._failed)
            self._env = Environment(self._link.send, parts=self._parts.get)
            try:
                if self.starting:
                    self._assemble(self._configs)
                    threading.Thread(target=self._watch_files, name="files", daemon=True).start()
                self._link.interrupt()  # a call may be waiting for this link
                self._service.run_loop(self._link, self._loop, until=lambda: self._next_link is not None)
            finally:
                self._parts.close()

    def _try(self, configs: Configs, last_heard: Messages = (), keep: Callable[[], None] = lambda: None) -> None:
        """Go over to `configs`, or else back to what ran. Raises Failure."""
        before = self._configs
        self._check_topics(configs)
        try:
            self._switch(configs, last_heard)
            self._wait_until_served(configs.differing_from(before))
            keep()
        except Exception as error:
            self._go_back()
            if isinstance(error, Failure):
                raise
            raise Failure(f"the change cannot be started: {error}") from error
        finally:
            self._on_trial = []
        self._configs, self.complaint = configs, ""
        log.info("the changed config is in force")

    def _go_back(self) -> None:
        try:
            self._switch(self._configs)
        except Exception as error:  # the tasks that were not touched run on, and the next look tries again
            log.error("cannot go back to the config from before: %s", error)

    def _check_topics(self, configs: Configs) -> None:
        """A broker may hang up on a topic, so new ones are tried on a link that the tasks do not depend on."""
        new = sorted(configs.topics - self._configs.topics)
        if new and self._link.up and configs.gateway.broker == self._link.broker:
            with closing(Link(self._link.broker, quiet=True)) as link:
                link.filters = new
                with suppress(Failure):
                    link.wait_until_up(TRIAL)
                if refused := (sorted(link.denied) if link.up else new):
                    raise BadInput(f"the broker does not let the hub listen to {', '.join(refused):.200}")

    def _switch(self, configs: Configs, last_heard: Messages = ()) -> None:
        def link_anew() -> None:
            old = self._linked_for
            if (old.availability, old.gateway.broker) == (configs.availability, configs.gateway.broker):
                self._link.stay_online()  # or Home Assistant's entities would blink, and set off automations
            self._next_link = configs

        def assemble() -> None:
            self._assemble(configs, on_trial=configs is not self._configs)
            for topic, payload in last_heard:
                self._loop.deliver(topic, payload, True)

        if configs.connections != self._linked_for.connections:
            self._on_loop(link_anew)
            while self._linked_for is not configs:
                time.sleep(TRIAL_STEP)
        self._on_loop(assemble)

    def _assemble(self, configs: Configs, *, on_trial: bool = False) -> None:
        # The broker holds a link's will until it ends, so the topic stays when the first task goes.
        gateway = replace(configs.gateway, pinned_availability=self._linked_for.availability)
        configs, env, monitors = replace(configs, gateway=gateway), self._env, []
        agents = {("agents", *group): group for group in grouped(configs.agents.agents)}

        def shared(env: Environment) -> list[Node]:
            nodes, health = aggregator.run.assemble_live(gateway, env)
            monitors.append(health)
            return [*nodes, health]

        def is_outdated(name: Hashable) -> bool:
            return name == SHARED or (isinstance(name, tuple) and name[0] == "agents" and name not in agents)

        self._parts.asked.clear()
        try:
            self._parts.stop(is_outdated)
            env.part(SHARED, None, shared)
            for name, group in agents.items():
                own = replace(configs.agents, agents=group)
                env.part(name, group, partial(edge_agent.run.assemble, own, thread_for=self._thread_for))
            self._parts.stop(lambda name: name not in self._parts.asked)
        finally:
            new = self._loop.replace(self._parts.nodes, self._link)
            self._on_trial = new if on_trial else []
        self.running = Running(configs, monitors[0])

    def _on_loop(self, action: Callable[[], None]) -> None:
        outcome: Future[None] = Future()

        def call() -> None:
            try:
                action()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        self.switching = True
        try:
            self._service.soon(call)
            outcome.result()
        finally:
            self.switching = False

    def _failed(self, node: Node | None, failure: Failure) -> None:
        if not any(node is each for each in self._on_trial):
            raise failure
        self._failure = failure

    def _wait_until_served(self, tasks: Sequence[str]) -> None:
        give_up = time.monotonic() + TRIAL
        while not (self._failure or _is_up(self.running, tasks) or time.monotonic() > give_up):
            time.sleep(TRIAL_STEP)
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _watch_files(self) -> None:
        self._wait_until_served(list(self._configs.gateway.tasks))
        self.starting = False
        while True:
            time.sleep(LOOK_EVERY)
            with self.editing:
                if (stamps := _stamps(self.folder)) != self._seen:
                    self._seen = stamps
                    self._take_hand_edit()
                elif self._parts.asked - self._parts.names:
                    self._go_back()

    def _take_hand_edit(self) -> None:
        try:
            configs, old = Draft(self.folder).check(), self._configs
            if configs.gateway.web != old.gateway.web:
                log.warning("the page's address, names and token change only when the hub is started again")
            self.complaint = ""
            if (configs.gateway.table, configs.agents.table) != (old.gateway.table, old.agents.table):
                self._try(configs)
        except Failure as error:
            self.complaint = error.message
            log.error("%s. The config from before this edit goes on running", error.message)


def _is_up(running: Running, tasks: Sequence[str]) -> bool:
    for task in tasks:
        report = running.health.report(task)
        here = (report.agents.get(agent.name) for agent in running.configs.agents_of(task).values())
        if not (report.serving and all(agent and agent.online for agent in here)):
            return False
    return running.health.linked


def _stamps(folder: Path) -> list[tuple[int, int]]:
    """Each file's time and size."""
    stamps = []
    for name in (GATEWAY, AGENTS):
        with suppress(OSError):
            status = (folder / name).stat()
            stamps.append((status.st_mtime_ns, status.st_size))
    return stamps
