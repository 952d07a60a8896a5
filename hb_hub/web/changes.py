"""What the page may ask of the hub. A request with any other key is refused before anything is read or written."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct

from hb_hub import backups, edits, tasks
from hb_hub.config_files import Draft
from hb_hub.history import Mark
from hb_hub.hub import Hub
from hb_hub.sensors import Listener
from hb_hub.sources import Sources
from hb_hub.starting_points import STARTING_POINTS
from hb_runtime.errors import BadInput, Failure

AT_ONCE = 64  # sensors in one request


class HistoryOf(Struct, forbid_unknown_fields=True):
    """Asks for the chart of some entities."""

    entities: Annotated[list[str], Meta(max_length=AT_ONCE)]


class NewTask(Struct, forbid_unknown_fields=True):
    """Asks for a new task, which may start from stretches that were marked on the chart."""

    name: str
    classes: list[str]
    start: str = "none"
    sensors: Annotated[list[Listener], Meta(max_length=AT_ONCE)] = []
    marks: list[Mark] = []

    def create(self, hub: Hub, sources: Sources) -> dict[str, Any]:
        if self.start not in STARTING_POINTS:
            raise BadInput(f"start: choose from {', '.join(STARTING_POINTS)}")
        name, classes = self.name.strip(), [each.strip() for each in self.classes]

        def edit(draft: Draft) -> None:
            edits.add_task(draft, name, STARTING_POINTS[self.start], classes)
            edits.add_sensors(draft, name, self.sensors)

        return {"task": name, "labels": tasks.create(hub, name, edit, self.marks, sources.last_heard(self.sensors))}


class _Change(Struct, tag_field="change", forbid_unknown_fields=True):
    """The base of the changes to one task. `make` raises Failure, or says what was done."""


class AddSensors(_Change, tag="add-sensors"):
    """Adds sensors to the task's agent in the hub."""

    sensors: Annotated[list[Listener], Meta(min_length=1, max_length=AT_ONCE)]

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.add_sensors(draft, task, self.sensors), sources.last_heard(self.sensors))
        return "Added. It learns what a new sensor means from your next answers."


class RemoveSensor(_Change, tag="remove-sensor"):
    """Takes one sensor's line out of `agent.toml`."""

    agent: str
    sensor: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.remove_sensor(draft, task, self.agent, self.sensor))
        return f"Removed {self.sensor}."


class RenameClass(_Change, tag="rename-class"):
    """Gives a class a new name, under which it keeps its labels."""

    old: str
    new: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.rename_class(draft, task, self.old, self.new.strip()))
        return f"“{self.old}” is now “{self.new.strip()}”, with all its labels."


class AddClass(_Change, tag="add-class"):
    """Adds a class after the others."""

    name: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.add_class(draft, task, self.name.strip()))
        return f"Added “{self.name.strip()}”. Teach it an example when you see one."


class SetAsking(_Change, tag="set-asking"):
    """Sets how many questions the task asks, when it asks none, and on which phones. What is left out stays."""

    budget: str
    quiet_hours: str | None = None
    phones: list[str] | None = None

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.set_asking(draft, task, self.budget, self.quiet_hours, self.phones))
        with suppress(Failure):  # without a broker the file still has it
            tasks.set_live(hub, task, budget=self.budget.strip())  # in place of one that was set from Home Assistant
        return "Saved."


class Pause(_Change, tag="pause"):
    """Stops the questions or lets them go on. That is state and not config, as Home Assistant has a switch for it."""

    paused: bool

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        tasks.set_live(hub, task, paused=self.paused)
        return "Questions are paused." if self.paused else "It asks again."


class RemoveTask(_Change, tag="remove-task"):
    """Removes the task and its agents in the hub, after a backup."""

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        return f"Removed “{task}”. Its backup is in {tasks.remove(hub, task)}."


class BackUp(_Change, tag="back-up"):
    """Backs up the whole hub, and changes nothing."""

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        with hub.editing:
            return f"All tasks are backed up in {backups.back_up(hub.folder)}."


Change = AddSensors | RemoveSensor | RenameClass | AddClass | SetAsking | Pause | RemoveTask | BackUp
