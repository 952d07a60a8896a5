"""The changes that the page can make to the two files. Each raises BadInput, and `Draft.check` judges the result."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import count, pairwise
from operator import getitem
from typing import Any

import tomlkit

from aggregator.presets import PRESETS
from hb_runtime.errors import BadInput
from protocol.topics import check_name

from .config_files import AGENTS, GATEWAY, Draft
from .sensors import Listener
from .starting_points import StartingPoint

ROLES = {"appliance": 2, "room": 1, "home": 1, "machine": 1, "line": 1}  # first classes whose place gives their meaning


def add_task(draft: Draft, task: str, start: StartingPoint, classes: Sequence[str]) -> None:
    try:
        check_name(task)
    except ValueError as error:
        raise BadInput(str(error) if task else "give the task a name") from error
    if any(task.casefold() == other.casefold() for other in draft.gateway.get("task", ())):
        raise BadInput(f'there is a task "{task}" already; choose another name')
    lines = f"classes = {_toml(list(classes))}\n"
    draft.gateway = _with_table(draft.gateway, "task", task, lines + start.settings)


def remove_task(draft: Draft, task: str) -> None:
    _task(draft, task)
    draft.gateway = _without(draft.gateway, "task", task)
    for agent in _agents_of(draft, task):
        draft.agents = _without(draft.agents, "agent", agent)


def rename_class(draft: Draft, task: str, old: str, new: str) -> None:
    """Also wherever the task's table or a rule of its agents names it."""
    table, is_old = _task_with(draft, task, old), partial(_names, old)
    table["classes"][table["classes"].index(old)] = new
    rules = [rule for agent in _agents_of(draft, task).values() for rule in agent.get("rule", {}).values()]
    said = table.get("teaching", {}).get("answers_from", {}).get("map", {})
    for holder, keys in ((table, ["normal"]), (said, list(said)), *((rule, ["then", "else"]) for rule in rules)):
        for key in keys:
            if key in holder and is_old(holder[key]):
                holder[key] = new
    for holder, name in ((table, "max_miss_rate"), (table, "requires"), (table.get("plc", {}), "codes")):
        for key in [key for key in holder.get(name, ()) if is_old(key) and key != new]:
            holder[name][new] = holder[name].unwrap()[key]
            del holder[name][key]
    formerly = table["formerly"].unwrap() if "formerly" in table else {}
    first = next((formerly.pop(key) for key in list(formerly) if is_old(key)), old)
    _set_formerly(table, formerly | ({new: first} if new != first else {}))
    teacher = table.get("teaching", {}).get("answers_from")
    if teacher is not None and not any(map(is_old, said)):  # a device that said the class's name goes on saying it
        teacher["map"] = tomlkit.value(_inline({**said, old: new}))


def add_class(draft: Draft, task: str, name: str) -> None:
    table = _task(draft, task)
    formerly = table["formerly"].unwrap() if "formerly" in table else {}
    taken = {each.casefold() for each in (*formerly.values(), *table["classes"])}
    table["classes"].append(name)
    if name.casefold() in {first.casefold() for first in formerly.values()}:  # models know another class by it
        unused = next(each for n in count(2) if (each := f"{name[:56]} {n}").casefold() not in taken)
        _set_formerly(table, formerly | {name: unused})


def remove_class(draft: Draft, task: str, name: str) -> None:
    """With the settings that are about it alone. Its labels must be withdrawn before the result can run."""
    table, is_it = _task_with(draft, task, name), partial(_names, name)
    for agent in _agents_of(draft, task).values():
        for rule, keys in agent.get("rule", {}).items():
            if is_it(keys.get("then")) or is_it(keys.get("else")):
                raise BadInput(f'the rule "{rule}" in {AGENTS} votes for "{name}"; change that rule first')
    if table.get("preset") and table["classes"].index(name) < ROLES.get(table["preset"], 0):
        raise BadInput(f'this kind of task needs "{name}" in its place; rename it, or choose another kind first')
    table["classes"].remove(name)
    by_class = [table.get(key, {}) for key in ("max_miss_rate", "requires", "formerly")]
    for holder in (*by_class, table.get("plc", {}).get("codes", {})):
        for key in [*filter(is_it, holder)]:
            del holder[key]
    said = table.get("teaching", {}).get("answers_from", {}).get("map", {})
    for key in [key for key in said if is_it(said[key])]:
        del said[key]


def set_keys(draft: Draft, task: str, values: Mapping[str, Any]) -> None:
    """By dotted key, such as "teaching.phones". None removes a key."""
    for dotted, value in values.items():
        table, (*outer, key) = _task(draft, task), dotted.split(".")
        holder = table.get(outer[0]) if outer else table
        item = tomlkit.value(_inline(value)) if isinstance(value, dict) else value
        if holder is not None and key in holder and (value is None or isinstance(value, dict)):
            draft.gateway = _without(draft.gateway, "task", task, *outer, key)
            set_keys(draft, task, {dotted: value})
        elif value is not None and holder is not None:
            holder[key] = item
        elif value is not None:
            table.append(tomlkit.key([*outer, key]), item)
        draft.gateway = tomlkit.parse(draft.gateway.as_string())


def set_asking(
    draft: Draft, task: str, budget: str, quiet_hours: str | None = None, phones: list[str] | None = None
) -> None:
    """None leaves a setting as it is, and an empty value removes it."""
    values: dict[str, Any] = {"budget": budget} | ({} if phones is None else {"teaching.phones": phones or None})
    if quiet_hours is not None:
        preset = PRESETS.get(_task(draft, task).get("preset"), {}).get("teaching", {}).get("quiet_hours", "")
        values["teaching.quiet_hours"] = None if quiet_hours.strip() == preset else quiet_hours.strip() or "none"
    set_keys(draft, task, values)


def set_teacher(draft: Draft, task: str, teacher: Listener | None, says: Mapping[str, str]) -> None:
    """`says` has the classes by the teacher's values."""
    if teacher and (teacher.clock or teacher.match):
        raise BadInput("that cannot teach; choose an entity, or a topic that only this device uses")
    if teacher and any(teacher.table in each.get("sensor", {}).values() for each in _agents_of(draft, task).values()):
        raise BadInput("that is one of the task's sensors, so the task would only copy it; remove it from them first")
    before = _task(draft, task).unwrap().get("teaching", {}).get("answers_from", {})
    by_hand = {key: value for key, value in before.items() if key not in (*Listener.__struct_fields__, "map")}
    table = teacher and teacher.table | ({"map": dict(says)} if says else {}) | by_hand
    set_keys(draft, task, {"teaching.answers_from": table})


def add_sensors(draft: Draft, task: str, sensors: Sequence[Listener]) -> None:
    """They go to the task's first agent here, which is made if there is none."""
    accepted = _task(draft, task).get("agents")
    if not sensors:
        return
    if not _agents_of(draft, task):
        taken = draft.agents.get("agent", ())
        name = next(name for name in (task, *(f"{task[:50]}-{n}" for n in range(2, 99))) if name not in taken)
        draft.agents = _with_table(draft.agents, "agent", name, f"task = {_toml(task)}\n")
        if accepted is not None and name not in accepted:
            accepted.append(name)
    listed, agent = next(iter(_agents_of(draft, task).items()))
    present = agent["sensor"].unwrap() if "sensor" in agent else {}
    for sensor in sensors:
        if sensor.table not in present.values():
            name, line = sensor.name_among(present), tomlkit.value(_inline(sensor.table))
            if "sensor" in agent:
                agent["sensor"][name] = line
            else:
                agent.append(tomlkit.key(["sensor", name]), line)
                draft.agents = tomlkit.parse(draft.agents.as_string())
                agent = draft.agents["agent"][listed]
            present[name] = sensor.table


def remove_sensor(draft: Draft, task: str, agent: str, sensor: str) -> None:
    sensors = _agents_of(draft, task).get(agent, {}).get("sensor", {})
    if sensor not in sensors:
        raise BadInput(f'{AGENTS} has no line for the sensor "{sensor}" of this task; load the page again')
    if len(sensors) == 1:
        raise BadInput(f'"{sensor}" is the only sensor of its agent; add another one first')
    draft.agents = _without(draft.agents, "agent", agent, "sensor", sensor)


def set_connections(draft: Draft, settings: Mapping[str, Any]) -> None:
    """Keys for the top of both files. A table keeps its other keys, but for the earlier place of its secret."""
    for document in (draft.gateway, draft.agents):
        for key, value in settings.items():
            if value is None:
                document.pop(key, None)
            elif isinstance(value, dict) and isinstance(table := document.get(key), dict):
                for old in [name for name in table if name.endswith(("_file", "_env")) and name not in value]:
                    del table[old]
                table.update(value)
            elif document.get(key) != value:
                document[key] = value


def is_editable(gateway: dict[str, Any], agents: dict[str, Any], task: str) -> bool:
    """A table with `each` stands for many tasks or agents, so a change to it would not be to this task alone."""
    many = [each.get("task", "") for each in agents.get("agent", {}).values() if "each" in each]
    return "each" not in gateway.get("task", {}).get(task, ["each"]) and task not in many


def _task(draft: Draft, task: str) -> Any:
    if not is_editable(draft.gateway, draft.agents, task):
        raise BadInput(f'the task "{task}" has no tables of its own in {GATEWAY} and {AGENTS}; change it there by hand')
    return draft.gateway["task"][task]


def _task_with(draft: Draft, task: str, class_: str) -> Any:
    table = _task(draft, task)
    if class_ not in table["classes"]:
        raise BadInput(f'"{class_}" is not a class of this task; load the page again')
    return table


def _names(class_: str, written: object) -> bool:
    return str(written).strip().casefold() == class_.casefold()


def _agents_of(draft: Draft, task: str) -> dict[str, Any]:
    return {name: table for name, table in draft.agents.get("agent", {}).items() if table.get("task") == task}


def _set_formerly(table: Any, formerly: dict[str, str]) -> None:
    table.pop("formerly", None)
    if formerly:
        table["formerly"] = tomlkit.value(_inline(formerly))


def _with_table(document: tomlkit.TOMLDocument, parent: str, name: str, lines: str) -> tomlkit.TOMLDocument:
    """Added as text at the end, where a person would put it."""
    text = f"{document.as_string().rstrip()}\n\n[{tomlkit.key([parent, name]).as_string()}]\n{lines}"
    return tomlkit.parse(text)


def _without(document: Any, *path: str) -> tomlkit.TOMLDocument:
    """tomlkit counts the comments after a table as part of it, so tables with a header are cut out of the text."""
    lines = document.as_string().splitlines(keepends=True)
    headers = {at: keys for at, line in enumerate(lines) if (keys := _header(line))}
    for start, end in reversed([*pairwise([*headers, len(lines)])]):
        if headers[start][: len(path)] == path:
            while lines[end - 1].lstrip()[:1] in ("", "#"):
                end -= 1
            title = start  # a comment that stands alone, right above the header, is the table's own
            while title and lines[title - 1].lstrip().startswith("#"):
                title -= 1
            is_apart = title and not lines[title - 1].strip()
            del lines[title - 1 if is_apart else start : end]
    rest: Any = tomlkit.parse("".join(lines))
    with suppress(KeyError):
        del reduce(getitem, path[:-1], rest)[path[-1]]
    return tomlkit.parse(rest.as_string().lstrip("\n"))


def _header(line: str) -> tuple[str, ...]:
    """The keys of a table's header, or none for any other line."""
    keys = []
    with suppress(tomllib.TOMLDecodeError):
        table = tomllib.loads(line.strip()) if line.lstrip().startswith("[") else {}
        while isinstance(table, dict) and table:
            [(key, table)] = table.items()
            keys.append(key)
    return tuple(keys)


def _inline(table: dict[str, Any]) -> str:
    values = (_inline(value) if isinstance(value, dict) else _toml(value) for value in table.values())
    pairs = (f"{tomlkit.key(key).as_string()} = {value}" for key, value in zip(table, values, strict=True))
    return "{ " + ", ".join(pairs) + " }"


def _toml(value: Any) -> str:
    return str(tomlkit.item(value).as_string())
