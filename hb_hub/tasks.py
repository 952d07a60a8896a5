"""Making and removing a task, which is more than an edit: it has stored state, and retained messages."""

import json
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from aggregator.client.answering import CONNECT_WAIT, PATIENCE
from aggregator.outlets.home_assistant import DISCOVERY, node_of
from hb_runtime.errors import BadInput, Failure
from hb_runtime.mqtt.link import Link, Received
from hb_runtime.store import copies, state_files

from . import edits, history
from .config_files import Configs, Draft
from .history import Mark
from .hub import BUSY, Hub, Messages
from .state import files_of

log = logging.getLogger(__name__)

RETAINED_WAIT = 0.5  # seconds without a retained message, after which all have come


def create(hub: Hub, task: str, edit: Callable[[Draft], None], marks: Sequence[Mark], last_heard: Messages) -> int:
    """`edit` adds the task. Returns its labels from the marks. Raises Failure, and then leaves nothing behind."""
    with hub.editing:
        configs = hub.preview(edit)
        files = files_of(configs, task)
        if left := [file.path for file in files if file.path.exists()]:
            raise BadInput(f'{left[0]} holds what an earlier "{task}" learnt; choose another name, or move that file')
        try:
            labels = history.teach(configs, task, marks, partial(hub.progress.__setitem__, task)) if marks else 0
            hub.change(edit, last_heard)
        except (Failure, OSError):
            for file in files:
                if file.path.exists():
                    copies.retire(*file).unlink()
            raise
        finally:
            hub.progress.pop(task, None)
    return labels


def remove(hub: Hub, task: str) -> Path:
    """Returns the backup: a folder with both files as they were, and the task's state. Raises Failure."""
    edit = partial(edits.remove_task, task=task)
    with hub.editing:
        hub.preview(edit)
        configs, name = hub.preview(lambda _: None), state_files.path_for(Path(), task).stem
        backup = state_files.unused(hub.folder / "backups" / name, time.strftime("-%Y-%m-%d"))
        pairs = zip(files_of(configs, task), files_of(configs, task, backup / "state"), strict=True)
        targets = [(file, target.path) for file, target in pairs if file.path.exists()]
        try:
            backup.mkdir(parents=True)
            configs.write(backup)
            for file, target in targets:
                copies.checked_copy(file.path, target, file.migrations)
            hub.change(edit)
        except (OSError, Failure) as error:
            shutil.rmtree(backup, ignore_errors=True)
            raise Failure(f"the task stays, as it could not be backed up and removed: {error}") from error
        for file, target in targets:  # with the rounds and labels that came in the meantime
            shutil.move(copies.retire(*file), target)
        _clear_retained(configs, task)
    log.info("removed the task %s; its backup is %s", task, backup)
    return backup


def set_live(hub: Hub, task: str, **settings: object) -> None:
    """Publish on the task's topic `set`, and wait until the gateway reports the same. Raises Failure."""
    if (running := hub.running) is None:
        raise Failure(BUSY)
    gateway = running.configs.gateway
    with closing(Link(gateway.broker, quiet=True)) as link:
        link.wait_until_up(CONNECT_WAIT)
        link.send(gateway.topics(task)["set"], json.dumps(settings).encode(), qos=1)
        give_up = time.monotonic() + PATIENCE
        while any(getattr(running.health.report(task), name) != value for name, value in settings.items()):
            if link.denied or time.monotonic() > give_up:
                raise Failure(
                    f"the gateway did not hear it; check that the broker allows {gateway.topics(task)['set']}"
                )
            link.poll(0.02)


def _clear_retained(configs: Configs, task: str) -> None:
    """So that its last state does not stand for ever, and its entities leave Home Assistant."""
    topics = configs.gateway.topics(task)
    with closing(Link(configs.gateway.broker, quiet=True)) as link, suppress(Failure):
        link.filters = [f"{topics.prefix}/{task}/+", f"{DISCOVERY}/+/{node_of(topics)}/+/config"]
        link.wait_until_up(CONNECT_WAIT)
        quiet_at = time.monotonic() + RETAINED_WAIT
        while time.monotonic() < quiet_at:
            for event in link.poll(RETAINED_WAIT / 5):
                if isinstance(event, Received) and event.retained:
                    link.send(event.topic, b"", qos=1, retain=True)
                    quiet_at = time.monotonic() + RETAINED_WAIT
