"""Keeping a task's stored labels in step with the names of its classes.

Models and agents know a class by its first name for good. What people read is stored under today's name, so a rename
rewrites that. The store notes, by first name, the name that it has each class under.
"""

import json
import shlex
from collections.abc import Iterable, Mapping

from aggregator.config import Config
from aggregator.core.records import Round
from aggregator.store import TaskStore
from hb_runtime.errors import BadInput, Failure

NOTE = "class_names"


def check_labelled(
    config: Config, task: str, labelled: Iterable[str], noted: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Returns the new names, by the stored ones. Raises BadInput if a label would lose its class."""
    settings, where = config.tasks[task], f"{config.path}: task.{task}.classes"
    today = dict(zip(settings.spec.classes, settings.classes, strict=True))  # by first name
    noted = noted or {}
    first_of = {name: first for first, name in noted.items()}
    for name in labelled:
        if (first := first_of.get(name, name)) in today:
            continue
        if (known := settings.class_named(name)) == name:
            raise BadInput(f'{where}: "{name}" was first learnt as "{first}"; write formerly."{name}" = "{first}"')
        if known:
            raise BadInput(f'{where}: "{known}" has labels as "{name}"; write it so')
        raise BadInput(
            f'{where}: "{name}" has labels, so it cannot be removed; put it back, rename it with formerly.NEW = '
            f'"{first}", or start afresh with: hb-aggregator reset {shlex.join([str(config.path), "--task", task])}'
        )
    stored = {first: first for first in today if first not in first_of} | dict(noted)
    return {name: today[first] for first, name in stored.items() if today.get(first, name) != name}


def follow_renames(config: Config, task: str, store: TaskStore) -> None:
    """Before the task's core reads anything. Raises Failure, with the store as it was."""
    settings, noted = config.tasks[task], store.get(NOTE) or {}
    new = check_labelled(config, task, store.labelled_classes(), noted)
    note = {first: name for name, first in settings.formerly.items()}
    if not new and note == noted:
        return
    try:
        with store.durably(precious=True):
            store.put(NOTE, note)
            store.rename_classes(new)
    except OSError as error:
        raise Failure(f'the task "{task}" cannot rename its classes: {error}') from error


def check_plc_codes(config: Config, task: str, latest: Round | None) -> None:
    """Without `codes`, a PLC gets each class's place in the list. Raises BadInput if one has moved."""
    plc = config.plcs.get(task)
    if not (plc and latest) or plc.codes:
        return
    classes, before = config.tasks[task].classes, latest.detail.classes
    if any(old != new and (old in classes or new in before) for old, new in zip(before, classes, strict=False)):
        codes = {name: code for code, name in enumerate(dict.fromkeys((*before, *classes)), 1) if name in classes}
        line = ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {code}" for name, code in codes.items())
        raise BadInput(
            f"{config.path}: task.{task}.classes: the new order would change the numbers that the PLC gets; "
            f"to keep them, add plc.codes = {{ {line} }}"
        )
