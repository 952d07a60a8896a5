"""The folder's `gateway.toml` and `agent.toml`: read with their comments, checked as a pair, and written whole."""

import os
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import tomlkit

import aggregator.config
import edge_agent.config
from hb_runtime import config_file
from hb_runtime.errors import BadInput, Failure
from hb_runtime.store.state_files import beside, sync_folder

GATEWAY, AGENTS = "gateway.toml", "agent.toml"
FIRST, SECOND = ".partial", ".next"  # end the names of files that are about to take their places
HEADING = "# The hub edits this file, and keeps your own lines and comments. `{program}` reads it too.\n"

_PROGRAMS = {GATEWAY: "hb-aggregator", AGENTS: "edge-agent"}
_STAND_IN_TASK = {"task": {"none": {"classes": ["a", "b"]}}}
_STAND_IN_AGENT = {"agent": {"none": {"task": "none", "sensor": {"hour": {"clock": "hour"}}}}}


@dataclass(frozen=True)
class Configs:
    """Holds both files, checked, with their texts. Unlike the two programs, the hub may have no task and no agent."""

    gateway: aggregator.config.Config
    agents: edge_agent.config.Config
    texts: dict[str, str]  # by the file's name

    @property
    def folder(self) -> Path:
        return self.gateway.path.parent

    @property
    def availability(self) -> str | None:
        return self.gateway.availability if self.gateway.tasks else None

    @property
    def connections(self) -> tuple[object, ...]:
        """What all tasks depend on. When it changes, they all start again."""
        of_each = ((each.state_dir, each.home_assistant_server) for each in (self.gateway, self.agents))
        return self.gateway.broker, self.gateway.prefix, self.gateway.home_assistant, bool(self.gateway.tasks), *of_each

    @property
    def topics(self) -> set[str]:
        """Those of other devices that are listened to."""
        tasks = {*self.gateway.tasks, *(agent.task for agent in self.agents.agents.values())}
        return {topic for task in tasks for each in self.sources_of(task) if (topic := getattr(each, "mqtt", None))}

    def sources_of(self, task: str) -> list[object]:
        """The settings of a task's sensors here, of its teacher and of its trigger."""
        sensors = [sensor.options for agent in self.agents_of(task).values() for sensor in agent.sensors.values()]
        settings = self.gateway.tasks.get(task)
        return [*sensors, *((settings.trigger_from, settings.teaching.answers_from) if settings else ())]

    def differing_from(self, other: Self) -> list[str]:
        """The tasks that are new, or have other settings or agents."""
        return [
            name
            for name, task in self.gateway.tasks.items()
            if (task, self.agents_of(name)) != (other.gateway.tasks.get(name), other.agents_of(name))
        ]

    def agents_of(self, task: str) -> dict[str, edge_agent.config.AgentConfig]:
        return {listed: agent for listed, agent in self.agents.agents.items() if agent.task == task}

    def without_secrets(self, text: str) -> str:
        """For text that the page is about to show."""
        web, servers = self.gateway.web, (self.gateway.home_assistant_server, self.agents.home_assistant_server)
        secrets = (self.gateway.broker.password, web and web.token, *(server and server.token for server in servers))
        for secret in secrets:
            if isinstance(secret, str) and (secret == text or len(secret) > 5):  # a shorter one is in many words
                text = text.replace(secret, "…")
        return text

    def write(self, folder: Path) -> None:
        with self.staged(folder) as commit:
            commit()

    @contextmanager
    def staged(self, folder: Path) -> Iterator[Callable[[], None]]:
        """Put the files that change on the disk, and give the call that makes them count. Raises Failure.

        The moment at which the first takes its place decides: from then on `finish_writing` puts the second in place.
        """
        paths = {(folder / name).resolve(): text for name, text in self.texts.items()}
        changed = [path for path, text in paths.items() if not path.exists() or _text_of(path) != text]
        waiting = {path: beside(path, suffix) for path, suffix in zip(changed, (FIRST, SECOND), strict=False)}

        def commit() -> None:
            for path, staged in waiting.items():
                staged.replace(path)
                sync_folder(path.parent)

        try:
            for path, staged in waiting.items():
                _write_like(path, staged, paths[path])
            yield commit
        except OSError as error:
            raise Failure(f"cannot write the config in {folder}: {error.strerror}") from error
        finally:
            finish_writing(folder)


def finish_writing(folder: Path) -> None:
    """Complete a change that has replaced one file, or drop one that has replaced none."""
    gateway, agents = ((folder / name).resolve() for name in (GATEWAY, AGENTS))
    with suppress(OSError):
        if (second := beside(agents, SECOND)).exists() and not beside(gateway, FIRST).exists():
            second.replace(agents)
        for staged in (second, beside(agents, FIRST), beside(gateway, FIRST)):
            if staged.is_file():
                staged.unlink()
                sync_folder(staged.parent)


class Draft:
    """Holds both files as documents that can be edited without losing a comment. Raises BadInput."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.gateway: Any = tomlkit.parse(_text_of(folder / GATEWAY))
        self.agents: Any = tomlkit.parse(_text_of(folder / AGENTS))

    def check(self) -> Configs:
        """As the two programs would read the text, were it written. Raises BadInput."""
        documents = {GATEWAY: self.gateway, AGENTS: self.agents}
        texts = {name: document.as_string() for name, document in documents.items()}
        tasks, sensors = (_read_back(name, texts[name], document) for name, document in documents.items())
        gateway = aggregator.config.parse(tasks if tasks.get("task") else tasks | _STAND_IN_TASK, self.folder / GATEWAY)
        agents = edge_agent.config.parse(
            sensors if sensors.get("agent") else sensors | _STAND_IN_AGENT, self.folder / AGENTS
        )
        if (agents.broker, agents.prefix) != (gateway.broker, gateway.prefix) and sensors.get("agent"):
            raise BadInput(f"{agents.path}: broker, login or prefix is not as in {GATEWAY}; make them the same")
        return Configs(
            replace(gateway, tasks=gateway.tasks if tasks.get("task") else {}, table=tasks),
            replace(agents, agents=agents.agents if sensors.get("agent") else {}, table=sensors),
            texts,
        )


def _text_of(path: Path) -> str:
    if not path.exists():
        return HEADING.format(program=_PROGRAMS[path.name])
    text = config_file.read_with_text(path)[1].replace("\r\n", "\n")
    return text if text.endswith("\n") or not text else text + "\n"


def _read_back(name: str, text: str, document: tomlkit.TOMLDocument) -> dict[str, Any]:
    """TOML has many ways to lay out one table, and an edit must not have changed the meaning of any."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        table = None
    if table is None or table != document.unwrap():
        raise BadInput(f"{name} is laid out in a way that the hub cannot edit; make this change by hand")
    return table


def _write_like(path: Path, staged: Path, text: str) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(0, f"{path.name} is read-only")
    with staged.open("w", encoding="utf-8") as file:
        if path.exists():
            shutil.copymode(path, staged)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(staged.parent)
