"""`gateway.toml`, as inert data: loading it starts no thread, opens no connection and runs none of the user's code."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from hb_runtime import config_file, many, plugins
from hb_runtime.config_file import SettingError, convert, inside, suggest
from hb_runtime.errors import BadInput
from hb_runtime.home_assistant.server import NO_TABLE, Server, ServerTable, check_entity
from hb_runtime.mqtt.broker import Broker, secret
from hb_runtime.program_file import ProgramFile
from protocol.public import UNKNOWN
from protocol.spec import LEARNER_NAMES, USER_LEARNER
from protocol.topics import DEFAULT_PREFIX, Topics, check_filter, check_name, check_prefix

from . import presets
from .core.settings import AnswersFrom, TaskSettings, check_classes
from .fusion import FUSERS, Ensemble, make_ensemble, own_fuser
from .outlets.plc_settings import PlcSettings, refuse_clashes
from .store import path_of

DEFAULT_WEB = "127.0.0.1:8080"
SHORTEST_TOKEN = 12  # characters
SHORTEST_EVERY = 0.01  # seconds


class _HomeAssistantTable(ServerTable, frozen=True):
    """Holds the gateway's `[home_assistant]`."""

    discovery: bool = True


class Review(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`[review]`: the daily notification that leads to the review."""

    phones: tuple[str, ...]
    url: str  # of the review, as a phone reaches it
    at: str = "19:00"  # local time


class _File(ProgramFile):
    """Holds the keys at the top of the file."""

    prefix: str = DEFAULT_PREFIX
    web: str | bool = True
    web_token_file: str | None = None
    web_token_env: str | None = None
    web_hosts: tuple[str, ...] = ()
    notify_file: str | None = None
    notify_env: str | None = None
    home_assistant: bool | _HomeAssistantTable = False
    review: Review | None = None
    questions_a_day: Annotated[int, msgspec.Meta(ge=1)] = 10
    task: dict[str, Any] = msgspec.field(default_factory=dict)


@dataclass(frozen=True)
class Web:
    """Says where the page is served, and who may see it."""

    host: str
    port: int
    token: str | None = field(default=None, repr=False)
    hosts: tuple[str, ...] = ()  # further names under which the page is reached

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Config:
    """Holds one checked `gateway.toml`."""

    broker: Broker
    prefix: str
    path: Path  # of the file
    state_dir: Path
    tasks: dict[str, TaskSettings]
    web: Web | None = None
    home_assistant: bool = False  # whether the tasks are announced by MQTT discovery
    table: dict[str, Any] = field(default_factory=dict, repr=False)  # as written; to change it, `parse` an edited copy
    plcs: dict[str, PlcSettings] = field(default_factory=dict)  # by task
    home_assistant_server: Server | None = None
    notify: str | None = field(default=None, repr=False)  # an Apprise URL
    pinned_availability: str | None = None  # the hub keeps its topic while it runs, whichever task is first
    review: Review | None = None
    questions_a_day: int = 10  # of all the tasks with episodes together

    @property
    def availability(self) -> str:
        return self.pinned_availability or self.topics(next(iter(self.tasks))).availability()

    def topics(self, task: str) -> Topics:
        return Topics(self.prefix, task)

    def try_user_code(self) -> None:
        """Import and try any fuser of the user's, which loading does not do. Raises BadInput."""
        for name, settings in self.tasks.items():
            with config_file.in_file(self.path), inside(f"task.{name}.fuser"):
                if settings.fuser not in FUSERS:
                    ensemble_of(settings, self.path.parent)


def load(path: Path, only: Sequence[str] = ()) -> Config:
    """With `only`, as if the file had just those tasks. Raises BadInput."""
    return parse(config_file.read(path, "name your config, or write one with: hb-aggregator init"), path, only)


def parse(table: dict[str, Any], path: Path, only: Sequence[str] = ()) -> Config:
    """Check a table as if it were the file at `path`, which need not exist. Raises BadInput."""
    folder = path.parent
    with config_file.in_file(path):
        file = convert(table, _File)
        with inside("prefix"):
            check_prefix(file.prefix)
        if not file.task:
            raise SettingError("task", "there is none; add a table such as [task.office]")
        tasks: dict[str, TaskSettings] = {}
        plcs = {}
        discovery, server = _home_assistant(file, folder)
        with inside("review"):
            review = file.review and _check_review(file.review, server)
        for written, template in file.task.items():
            with inside(f"task.{written}"):
                file.refuse_inside(template)
                for name, settings in many.expand(written, template):
                    if name in tasks:
                        way_out = 'with "each", name the table [task."{name}"] and list each machine once'
                        raise ValueError(f'the task "{name}" is there twice; {way_out}')
                    tasks[check_name(name)] = _check_task(settings, folder)
                    if tasks[name].teaching.needs_home_assistant and not server:
                        key = "phones" if tasks[name].teaching.phones else "answers_from.entity"
                        raise SettingError(f"teaching.{key}", NO_TABLE)
                    if "plc" in settings:
                        with inside("plc"):
                            plcs[name] = convert(settings["plc"], PlcSettings)
                            plcs[name].check(tasks[name].classes, tasks[name].has_alarm)
        refuse_clashes(plcs)
        for name, task in tasks.items():
            like, state = task.start_from, file.find_state(folder)
            if like and like not in tasks and not (path_of(state, name).exists() or path_of(state, like).exists()):
                raise SettingError(f"task.{name}.start_from", f'there is no task "{like}"; {suggest(like, tasks)}')
        for name in only:
            if name not in tasks:
                raise BadInput(f'--task: {path} has no task "{name}"; {suggest(name, tasks)}')
        tasks = {name: settings for name, settings in tasks.items() if name in only or not only}
        broker, web = file.find_broker(folder), _web(file, folder)
        plcs = {name: plc for name, plc in plcs.items() if name in tasks}
        state, notify = file.find_state(folder), secret(file.notify_file, file.notify_env, folder, "notify")
        return Config(
            broker,
            file.prefix,
            path,
            state,
            tasks,
            web,
            discovery,
            table,
            plcs,
            server,
            notify,
            review=review,
            questions_a_day=file.questions_a_day,
        )


def parse_task(table: object, folder: Path = Path()) -> TaskSettings:
    """One `[task.NAME]` for a tool that is about to run it, so a user's fuser is tried too. Raises ValueError."""
    settings = _check_task(table, folder)
    with inside("fuser"):
        ensemble_of(settings, folder)
    return settings


def _check_task(table: object, folder: Path) -> TaskSettings:
    if isinstance(table, dict):  # an outlet's settings are no business of the core's
        table = {key: value for key, value in table.items() if key != "plc"}
    settings = convert(table, TaskSettings)
    with inside("classes"):
        check_classes(settings.classes)
        if name := settings.class_named(UNKNOWN):
            way_out = f'give the class another name, and keep any labels with formerly.NEW = "{name}"'
            raise ValueError(f'"{name}" is the state of a task that does not know; {way_out}')
    if settings.preset and isinstance(table, dict):
        settings = convert(
            presets.overridden(presets.settings_of(settings.preset, settings.classes), table), TaskSettings
        )
    with inside("formerly"):
        settings = replace(settings, formerly={_class(settings, new): old for new, old in settings.formerly.items()})
        _check_first_names(settings)
    if settings.every and settings.every < SHORTEST_EVERY:
        raise SettingError("every", 'is too short; write "10ms" or more')
    with inside("agents"):
        for agent in settings.agents or ():
            check_name(agent)
    with inside("max_miss_rate"):
        limits = {_class(settings, name): rate for name, rate in settings.max_miss_rate.items()}
    with inside("normal"):
        normal = None if settings.normal is None else _class(settings, settings.normal)
        if normal and settings.learner == "uniform":
            raise ValueError('the learner "uniform" raises no faults; use the default learner')
        if not normal and settings.learner == "baseline":
            raise ValueError('the learner "baseline" needs it; write preset = "machine"')
    with inside("requires"):
        requires = {_class(settings, name): agents for name, agents in settings.requires.items()}
        for agent in chain(*requires.values()):
            if check_name(agent) not in (settings.agents or [agent]):
                raise ValueError(f'"{agent}" is not among this task\'s agents; {suggest(agent, settings.agents or ())}')
    settings = replace(settings, normal=normal, requires=requires)
    if settings.trigger_from:
        with inside("trigger_from.mqtt"):
            check_filter(settings.trigger_from.mqtt)
    teaching = settings.teaching
    if source := teaching.answers_from:
        with inside("teaching.answers_from"):
            _check_teacher(source)
        with inside("teaching.answers_from.map"):
            source = replace(source, map={said: _class(settings, name) for said, name in source.map.items()})
    with inside("teaching.phones"):
        teaching = replace(teaching, answers_from=source, phones=tuple(map(_notify_service, teaching.phones)))
    asks_about_moments = settings.every and not (settings.learns_stretches or settings.has_alarm)
    if teaching.phones and asks_about_moments and isinstance(table, dict) and "answers" not in table["teaching"]:
        teaching = replace(teaching, answers="now")  # people tap a notification late, and say what they see then
    settings = replace(settings, max_miss_rate=limits, teaching=teaching)
    if settings.learner not in LEARNER_NAMES and not USER_LEARNER.fullmatch(settings.learner):
        way_out = suggest(settings.learner, [*LEARNER_NAMES, "module:Class"])
        raise SettingError("learner", f'unknown choice "{settings.learner}"; {way_out}')
    with inside("fuser"):
        if ":" in settings.fuser:
            plugins.find(settings.fuser, folder)
        else:
            ensemble_of(settings)
    return settings


def ensemble_of(settings: TaskSettings, folder: Path = Path()) -> Ensemble:
    """Raises ValueError. A user's own fuser is looked for in `folder` first."""
    name = settings.fuser
    if name not in FUSERS and ":" not in name:
        raise ValueError(f'unknown choice "{name}"; {suggest(name, [*FUSERS, "module:Class"])}')
    fuser = FUSERS.get(name) or own_fuser(plugins.load(name, folder), settings.spec)
    limits = {settings.first_name(name): rate for name, rate in settings.max_miss_rate.items()}
    return make_ensemble(settings.spec, fuser, settings.clusters, settings.fusion, limits)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_first_names(settings: TaskSettings) -> None:
    first = settings.spec.classes
    for name in settings.classes:
        if name not in settings.formerly and first.count(name) > 1:
            raise ValueError(f'"{name}" was another class\'s name; to use it for a new one, add "{name}" = "{name} 2"')
    check_classes(first)


def _class(settings: TaskSettings, name: str) -> str:
    if known := settings.class_named(name):
        return known
    raise ValueError(f'"{name}" is not a class; {suggest(name, settings.classes)}')


def _check_teacher(source: AnswersFrom) -> None:
    if source.mqtt is not None and source.entity is None:
        with inside("mqtt"):
            check_filter(source.mqtt)
    elif source.entity is not None and source.mqtt is None:
        with inside("entity"):
            check_entity(source.entity)
        if source.key is not None:
            raise SettingError("key", "is for messages about parts, and an entity has one state; leave it out")
    else:
        raise ValueError('needs either "mqtt" or "entity"')


def _notify_service(phone: str) -> str:
    if not re.fullmatch(r"(notify\.)?[a-z0-9_]+", phone):
        raise ValueError(f'{phone!r:.60} is not a notify action; write one such as "mobile_app_pixel_7"')
    return phone.removeprefix("notify.")


def _check_review(review: Review, server: Server | None) -> Review:
    if not server:
        raise SettingError("phones", NO_TABLE)
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", review.at):
        raise SettingError("at", f'{review.at!r:.60} is not a time of day; write it like "19:00"')
    if not review.url.startswith(("http://", "https://", "/")):
        raise SettingError("url", 'is not an address; write it like "http://pi.local:8080/review"')
    with inside("phones"):
        return Review(tuple(map(_notify_service, review.phones)), review.url, review.at.zfill(5))


def _home_assistant(file: _File, folder: Path) -> tuple[bool, Server | None]:
    if isinstance(file.home_assistant, bool):
        return file.home_assistant, None
    with inside("home_assistant"):
        return file.home_assistant.discovery, file.home_assistant.locate(folder)


def _web(file: _File, folder: Path) -> Web | None:
    if file.web is False:
        return None
    try:
        address = urlsplit(f"//{DEFAULT_WEB if file.web is True else file.web}")
        if not address.hostname or address.port is None or address.path or address.username:
            raise ValueError
    except ValueError:
        raise SettingError("web", f'not an address; write "{DEFAULT_WEB}", or false for no page') from None
    token = secret(file.web_token_file, file.web_token_env, folder, "web_token")
    if token is not None and len(token) < SHORTEST_TOKEN:
        key = "web_token_file" if file.web_token_file else "web_token_env"
        raise SettingError(key, f"the token is too easy to guess; use {SHORTEST_TOKEN} characters or more")
    if token is None and not is_loopback(address.hostname):
        problem = "other machines could reach this address, so it needs a token; set web_token_file or web_token_env"
        raise SettingError("web", problem)
    for name in file.web_hosts:
        if not re.fullmatch(r"[\w.-]+", name):
            raise SettingError(
                "web_hosts", f'"{name}" is not a host name; write it like "hb.example.org", with no port'
            )
    return Web(address.hostname, address.port, token, tuple(name.lower() for name in file.web_hosts))
