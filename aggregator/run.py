"""The gateway live: its tasks joined to the broker and the outlets."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import cast

from hb_runtime.environment import Environment
from hb_runtime.loop import IdleNode, Node
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Link
from hb_runtime.mqtt.will import Will
from hb_runtime.service import Service
from hb_runtime.store import readers, state_files
from protocol.errors import Displaced

from .asking.house import House
from .config import Config
from .outlets import home_assistant_link, review_notice
from .outlets.home_assistant import HomeAssistant
from .outlets.notify import Notifier
from .outlets.plc import PlcOutlet
from .running.task_runner import SHOW_AFTER, TaskRunner
from .store import path_of
from .web.health import HealthMonitor
from .web.server import serving

log = logging.getLogger(__name__)


class ReaderWatch(IdleNode):
    """Has the tasks commit at once while another program, such as `status`, reads their state."""

    def __init__(self, config: Config, runners: Iterable[TaskRunner], env: Environment) -> None:
        self._requests = readers.CommitRequests(config.state_dir / "tasks", self._set_watched)
        self._runners, self._due = runners, env.now()
        env.cleanup.callback(self._requests.close)

    def next_wake(self) -> float:
        return self._due

    def wake(self, now: float) -> None:
        self._due = now + readers.LOOK_EVERY
        self._requests.look()

    def _set_watched(self, watched: bool) -> None:
        for runner in self._runners:
            runner.set_watched(watched)


class _House(House, IdleNode):
    """Is a node, so that it outlasts a change in the hub as the tasks do."""


def assemble(config: Config, env: Environment, show_after: float = SHOW_AFTER) -> list[Node]:
    config.try_user_code()
    nodes: list[Node] = [*env.part("house", None, lambda _env: [_House()])]
    house = cast(House, nodes[0])
    house.per_day = config.questions_a_day
    for name, settings in config.tasks.items():
        to_plc = env.send if name in config.plcs else None
        nodes += env.part(
            ("task", name), (settings, to_plc, config.notify), partial(_task_nodes, config, name, show_after, house)
        )
    return nodes


def _task_nodes(config: Config, name: str, show_after: float, house: House, env: Environment) -> list[Node]:
    nodes: list[Node] = [TaskRunner(config, name, env, show_after, house)]
    if config.home_assistant:
        nodes.append(HomeAssistant(config.topics(name), config.tasks[name], config.availability, env.send))
    return nodes


def assemble_live(config: Config, env: Environment) -> tuple[list[Node], HealthMonitor]:
    """With the PLCs and the phones, which a replay must never reach. Whoever serves a page also runs the monitor."""
    plcs = PlcOutlet(config, env)
    env = replace(env, send=plcs.send) if config.plcs else env
    nodes = assemble(config, env)
    runners = dict(zip(config.tasks, (node for node in nodes if isinstance(node, TaskRunner)), strict=True))
    nodes.append(ReaderWatch(config, runners.values(), env))
    linked = [runners[name] for name, task in config.tasks.items() if task.teaching.needs_home_assistant]
    nodes += env.part("home assistant", linked, partial(home_assistant_link.connect, config, runners))
    reviewed = config.review, list(config.tasks), config.home_assistant_server
    nodes += env.part("review", reviewed, partial(review_notice.connect, config))
    if config.plcs:
        plcs.start(runners)
        nodes.append(plcs)
    if config.notify is not None:
        nodes.append(Notifier(config, runners, env))
    for task in config.tasks:
        if (topic := config.topics(task).availability()) != config.availability:  # which the main link looks after
            env.part(("will", topic), config.broker, partial(_keep_online, config.broker, topic))
    return nodes, HealthMonitor(config.tasks, lambda task: runners[task].report, env.now())


def _keep_online(broker: Broker, topic: str, env: Environment) -> list[Node]:
    env.cleanup.callback(Will(broker, topic).close)
    return []


def run(config: Config) -> None:
    service = Service()
    link = Link(config.broker, availability=config.availability)
    env = Environment(link.send, soon=service.soon)
    _mention_new_tasks(config)
    with env.cleanup:
        nodes, health = assemble_live(config, env)
        if config.web:
            nodes.append(health)
            env.cleanup.enter_context(serving(config, config.web, health))
        service.run(link, nodes, fatal=(Displaced,))


def _mention_new_tasks(config: Config) -> None:
    """A renamed task would otherwise start afresh in silence."""
    paths = {name: path_of(config.state_dir, name) for name in config.tasks}
    if new := [name for name, path in paths.items() if not path.exists()]:
        stored = [state_files.name_of(path) for path in sorted(paths[new[0]].parent.glob("*.db"))]
        others = [name for name in stored if name not in paths]
        beside = f" ({config.state_dir} also has state for {', '.join(others[:5])})" if others else ""
        log.info("%s: nothing is stored yet, so learning starts afresh%s", ", ".join(new[:5]), beside)
