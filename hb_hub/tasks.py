"""Changes that are more than an edit, since a task has stored state and retained messages."""

import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from aggregator import queries
from aggregator.client.answering import PATIENCE, give_all
from aggregator.client.broker import linked
from aggregator.core.labels.marks import marks as answers_for
from aggregator.outlets.home_assistant import DISCOVERY, node_of
from aggregator.queries import labels, timeline
from hb_runtime.errors import BadInput, Failure
from hb_runtime.mqtt.link import Received
from hb_runtime.store import copies, state_files
from protocol.public import Answer

from . import edits, history, state
from .chart import KEPT, STEP
from .config_files import Configs, Draft
from .history import Mark
from .hub import Hub, Messages, Running
from .state import files_of

log = logging.getLogger(__name__)

RETAINED_WAIT = 0.5  # seconds without a retained message, after which all have come


def create(
    hub: Hub, tasks: dict[str, Sequence[Mark] | None], edit: Callable[[Draft], None], last_heard: Messages = ()
) -> int:
    """`edit` adds the tasks. Each learns the history with its marks, unless they are None.

    Returns the labels that the marks gave. Raises Failure, and then leaves no task.
    """
    with ExitStack() as stack:
        configs, learnt = hub.preview(edit), {}
        for task, marks in tasks.items():
            if marks is not None:
                progress = stack.enter_context(_showing_progress(hub, task))
                learnt[task] = stack.enter_context(history.learnt(configs, task, marks, progress))
        with hub.editing:
            configs = hub.preview(edit)
            files = [file for task in tasks for file in files_of(configs, task)]
            for file in files:  # of an earlier task of this name, or of a creation that was cut short
                state.set_aside(file)
            try:
                for task, each in learnt.items():
                    state.take_over(configs, task, each.folder)
                hub.change(edit, last_heard)
            except (Failure, OSError):
                for file in files:
                    with suppress(Failure, OSError):
                        copies.retire(*file).unlink()
                raise
    return sum(each.labels for each in learnt.values())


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
            backup.mkdir(0o700, parents=True)
            configs.write(backup)
            for file, target in targets:
                copies.checked_copy(file.path, target, file.migrations)
            hub.change(edit, then=lambda: _clear_retained(hub.running.configs, task))
        except (OSError, Failure) as error:
            shutil.rmtree(backup, ignore_errors=True)
            raise Failure(f"the task stays, as it could not be backed up and removed: {error}") from error
        for file, target in targets:  # with the rounds and labels that came in the meantime
            shutil.move(copies.retire(*file), target)
    log.info("removed the task %s; its backup is %s", task, backup)
    return backup


def remove_class(hub: Hub, task: str, name: str) -> int:
    """Returns how many labels were withdrawn with it. Raises Failure, and then gives them again."""
    edit = partial(edits.remove_class, task=task, name=name)
    with hub.editing:
        hub.preview(edit)
        rounds = [each.round.number for each in _labels(hub.running, task) if each.truth == name]
        try:
            _give(hub, task, [Answer(round=number, withdraw=True) for number in rounds])
            hub.change(edit)
        except Failure:
            with suppress(Failure):
                _give(hub, task, [Answer(name, number, past=True) for number in rounds])
            raise
    return len(rounds)


def markable_since(running: Running, task: str) -> float:
    """The earliest time at which a stretch can be marked."""
    return time.time() - KEPT if _can_learn_anew(running, task) else _readings_since(running, task)


def teach(hub: Hub, task: str, marks: Sequence[Mark]) -> int:
    """Teach a running task, and return the labels that the marks gave. Raises Failure.

    Where the task holds no readings of that time, it learns the history anew, with the labels that it has.
    """
    running, now = hub.running, time.time()
    settings = running.configs.gateway.tasks[task]
    history.check(marks, settings.classes, markable_since(running, task), now)
    if min(mark.start for mark in marks) >= _readings_since(running, task) or not _can_learn_anew(running, task):
        return _give(hub, task, [answer for _, answer in answers_for(history.stretches(marks, now), settings)])
    before, report = _labels(running, task), running.health.report(task)
    moments = [(each.round.wall, each.truth or "") for each in before]
    kept = [(at, name) for at, name in moments if not any(mark.start <= at <= mark.end for mark in marks)]
    with (
        _showing_progress(hub, task) as progress,
        history.learnt(running.configs, task, marks, progress, kept) as learnt,
        hub.editing,
    ):

        def take_over() -> None:
            if task in running.configs.differing_from(hub.running.configs) or _labels(running, task) != before:
                raise Failure("the task was taught or changed while it learnt; send the stretches again")
            state.take_over(running.configs, task, learnt.folder)

        hub.restart(task, take_over)
        with suppress(Failure):
            set_live(hub, task, paused=report.paused, budget=report.budget)
    return learnt.labels


def set_live(hub: Hub, task: str, **settings: object) -> None:
    """Publish on the task's topic `set`, and wait until the gateway reports the same. Raises Failure."""
    gateway = hub.running.configs.gateway
    with linked(gateway) as link:
        link.send(gateway.topics(task)["set"], json.dumps(settings).encode(), qos=1)
        give_up = time.monotonic() + PATIENCE
        while any(getattr(hub.running.health.report(task), name) != value for name, value in settings.items()):
            if link.denied or time.monotonic() > give_up:
                raise Failure(
                    f"the gateway did not hear it; check that the broker allows {gateway.topics(task)['set']}"
                )
            link.poll(0.02)


@contextmanager
def _showing_progress(hub: Hub, task: str) -> Iterator[Callable[[float], None]]:
    if isinstance(hub.progress.get(task), float):
        raise BadInput(f'"{task}" is learning from the history already; wait for that')
    hub.progress[task] = 0.0
    try:
        yield partial(hub.progress.__setitem__, task)
    except Exception as error:
        hub.progress[task] = hub.running.configs.without_secrets(str(error))
        raise
    del hub.progress[task]


def _labels(running: Running, task: str) -> list[labels.Labelled]:
    with queries.reading(running.configs.gateway, task) as db:
        return [each for each in labels.latest(db, labels.LAST) if each.truth is not None]


def _give(hub: Hub, task: str, answers: Sequence[Answer]) -> int:
    """Returns the number of rounds that they were about."""
    if not answers:
        return 0
    receipts = list(give_all(hub.running.configs.gateway, task, answers))
    if refusal := next((each.error for each in receipts if not each.ok), None):
        raise Failure(f"{sum(not each.ok for each in receipts)} of {len(receipts)} answers were refused: {refusal}")
    return sum(len(each.rounds or ()) for each in receipts)


def _readings_since(running: Running, task: str) -> float:
    now, gateway = time.time(), running.configs.gateway
    with queries.reading(gateway, task) as db:
        first = timeline.round_near(db, 0)
    return max(first.wall if first else now, now - gateway.tasks[task].teaching.keep_timed + 5 * STEP)


def _can_learn_anew(running: Running, task: str) -> bool:
    """Only if that loses no label: the history must hold each sensor, at the time of each label."""
    agents = list(running.configs.agents_of(task).values())
    if len(agents) != 1 or running.health.report(task).agents.keys() - {agents[0].name}:
        return False
    recorded = history.recorded_entities(agents[0])
    if not all(name in recorded or each.kind == "clock" for name, each in agents[0].sensors.items()):
        return False
    return all(each.round.wall > time.time() - KEPT + history.LEAD for each in _labels(running, task))


def _clear_retained(configs: Configs, task: str) -> None:
    """So that its last state does not stand for ever, and its entities leave Home Assistant."""
    topics = configs.gateway.topics(task)
    filters = f"{topics.prefix}/{task}/+", f"{DISCOVERY}/+/{node_of(topics)}/+/config"
    with suppress(Failure), linked(configs.gateway, filters) as link:
        quiet_at = time.monotonic() + RETAINED_WAIT
        while time.monotonic() < quiet_at:
            for event in link.poll(RETAINED_WAIT / 5):
                if isinstance(event, Received) and event.retained and event.topic != configs.availability:
                    link.send(event.topic, b"", qos=1, retain=True)
                    quiet_at = time.monotonic() + RETAINED_WAIT
