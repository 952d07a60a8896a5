"""The gateway's own connection to Home Assistant, for entities that teach and phones that are asked."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from aggregator.config import Config
from aggregator.running.task_runner import TaskRunner
from hb_runtime.environment import Environment
from hb_runtime.home_assistant.server import State
from hb_runtime.loop import Node

from .phones import TAP, Phones


def connect(config: Config, runners: Mapping[str, TaskRunner], env: Environment) -> list[Node]:
    """Returns further nodes for a live loop, whose `soon` must be in `env`. The environment's cleanup disconnects."""
    tasks = {name: task.teaching for name, task in config.tasks.items() if task.teaching.needs_home_assistant}
    if not (tasks and config.home_assistant_server):
        return []
    from hb_runtime.home_assistant.link import HomeAssistantLink

    link = HomeAssistantLink(config.home_assistant_server)
    nodes: list[Node] = []

    def on_loop(action: Callable[..., None], *arguments: Any) -> None:
        env.soon(partial(action, *arguments))

    for name, teaching in tasks.items():
        if (teacher := teaching.answers_from) and teacher.entity:
            link.watch(teacher.entity, partial(on_loop, EntityTeacher(runners[name], teacher.field, env).on_state))
        if teaching.phones:
            on_fault = partial(runners[name].note_fault, "phone")
            nodes.append(phones := Phones(config.topics(name), teaching.phones, link.push, env, on_fault))
            link.listen(TAP, partial(on_loop, phones.tapped))
            link.on_connect.append(partial(on_loop, phones.send_soon))
    env.cleanup.callback(link.stop)
    link.start()
    return nodes


class EntityTeacher:
    """Hands a task each new value of an entity, as the message that a teaching device would have sent."""

    def __init__(self, runner: TaskRunner, attribute: str | None, env: Environment) -> None:
        self._runner, self._attribute, self._now = runner, attribute, env.now
        self._last = b""

    def on_state(self, state: State | None, is_copy: bool) -> None:
        value: object = state.state if state else None
        if self._attribute is not None:
            value = {self._attribute: state and state.attributes.get(self._attribute)}
        if (payload := json.dumps(value).encode()) != self._last:
            self._last = payload
            self._runner.hear_teacher(payload, is_copy, self._now())
