"""What the page may ask of the hub. A request with any other key is refused before anything is read or written."""

from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from aggregator.web.rendering import counted
from hb_hub import backups, edits, tasks
from hb_hub.config_files import Draft
from hb_hub.history import Mark
from hb_hub.hub import Hub
from hb_hub.sensors import Listener
from hb_hub.sources import Sources
from hb_hub.starting_points import STARTING_POINTS
from hb_hub.words import OPTIONS
from hb_runtime.errors import BadInput, Failure

AT_ONCE = 64  # sensors in one request
NO_BROKER = "Nothing runs until the hub reaches the broker."


class HistoryOf(Struct, forbid_unknown_fields=True):
    """Asks for the chart of some entities."""

    entities: Annotated[list[str], Meta(max_length=AT_ONCE)]
    task: str | None = None  # that runs already; the chart then shows what can be marked for it


class NewTask(Struct, forbid_unknown_fields=True):
    """Asks for a new task, which may start from stretches that were marked on the chart."""

    name: str
    classes: list[str]
    start: str = "none"
    sensors: Annotated[list[Listener], Meta(max_length=AT_ONCE)] = []
    marks: list[Mark] = []
    from_history: bool = False  # also without marks, as an appliance learns its cycles by itself

    @property
    def lessons(self) -> list[Mark] | None:
        return self.marks if self.marks or self.from_history else None

    def add_to(self, draft: Draft) -> None:
        if self.start not in STARTING_POINTS:
            raise BadInput(f"start: choose from {', '.join(STARTING_POINTS)}")
        edits.add_task(draft, self.name.strip(), STARTING_POINTS[self.start], [each.strip() for each in self.classes])
        edits.add_sensors(draft, self.name.strip(), self.sensors)

    def create(self, hub: Hub, sources: Sources) -> dict[str, Any]:
        name = self.name.strip()
        labels = tasks.create(hub, {name: self.lessons}, self.add_to, sources.last_heard(self.sensors))
        usual = "It is running. Tell it what it is right now." if self.sensors else "It is waiting for sensors."
        done = f"It has learnt from {labels} moments of your stretches." if labels else usual
        return {"task": name, "labels": labels, "done": done if hub.running.health.linked else f"Saved. {NO_BROKER}"}


class NewTasks(Struct, forbid_unknown_fields=True):
    """Asks for several tasks at once. It gets all or none."""

    tasks: Annotated[list[NewTask], Meta(min_length=1)]

    def create(self, hub: Hub) -> dict[str, Any]:
        def edit(draft: Draft) -> None:
            for each in self.tasks:
                each.add_to(draft)

        tasks.create(hub, {each.name.strip(): each.lessons for each in self.tasks}, edit)
        made = f"Made {counted(len(self.tasks), 'task')}."
        return {"done": made if hub.running.health.linked else f"{made} {NO_BROKER}"}


class SetReview(Struct, forbid_unknown_fields=True):
    """Sets the daily notification, or with no phones ends it."""

    at: str
    phones: list[str]
    url: str

    def make(self, hub: Hub) -> dict[str, Any]:
        review = {"at": self.at, "phones": self.phones, "url": self.url}
        hub.change(
            lambda draft: draft.gateway.update(review=review) if self.phones else draft.gateway.pop("review", None)
        )
        return {
            "done": f"It comes at {self.at}, on days with questions." if self.phones else "No notification is sent."
        }


class Change(Struct, tag_field="change", forbid_unknown_fields=True):
    """The base of the changes to one task."""

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        """Says what was done. Raises Failure."""
        raise NotImplementedError


class AddSensors(Change, tag="add-sensors"):
    """Adds sensors to the task's agent in the hub."""

    sensors: Annotated[list[Listener], Meta(min_length=1, max_length=AT_ONCE)]

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.add_sensors(draft, task, self.sensors), sources.last_heard(self.sensors))
        return "Added. It learns what a new sensor means from your next answers."


class RemoveSensor(Change, tag="remove-sensor"):
    """Takes one sensor's line out of `agent.toml`."""

    agent: str
    sensor: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.remove_sensor(draft, task, self.agent, self.sensor))
        return f"Removed {self.sensor}."


class RenameClass(Change, tag="rename-class"):
    """Gives a class a new name, under which it keeps its labels."""

    old: str
    new: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.rename_class(draft, task, self.old, self.new.strip()))
        return f"“{self.old}” is now “{self.new.strip()}”, with all its labels."


class AddClass(Change, tag="add-class"):
    """Adds a class after the others."""

    name: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.add_class(draft, task, self.name.strip()))
        return f"Added “{self.name.strip()}”. Teach it an example when you see one."


class RemoveClass(Change, tag="remove-class"):
    """Removes a class, and withdraws its labels."""

    name: str

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        return f"Removed “{self.name}” and {counted(tasks.remove_class(hub, task, self.name), 'label')}."


class SetTeacher(Change, tag="set-teacher"):
    """Chooses a device or an entity whose values are labels, or none."""

    teacher: Listener | None = None
    says: dict[str, str] = {}  # by class, the values that mean it, with commas between them

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        listed = ((said.strip(), name) for name, values in self.says.items() for said in values.split(","))
        pairs = [(said, name) for said, name in listed if said]
        if len(dict(pairs)) < len(pairs):
            raise BadInput("Teacher: one value cannot mean two classes")
        if self.teacher in sources.outputs_of(task):
            raise BadInput("Teacher: a task cannot teach itself")
        hub.change(lambda draft: edits.set_teacher(draft, task, self.teacher, dict(pairs)))
        return "Saved. It takes its answers from that teacher." if self.teacher else "It has no teacher now."


class SetOptions(Change, tag="set-options"):
    """Chooses a preset, and overrides what that chooses. An empty value leaves a setting to the preset."""

    preset: Literal["appliance", "room", "home", "machine", ""] | None = None
    options: dict[str, str] = {}

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        values: dict[str, Any] = {} if self.preset is None else {"preset": self.preset or None}
        for key, text in self.options.items():
            if key not in OPTIONS:
                raise BadInput(f"options: choose from {', '.join(OPTIONS)}")
            try:
                values[key] = (float(text) if OPTIONS[key].is_number else text.strip()) if text.strip() else None
            except ValueError:
                raise BadInput(f"{OPTIONS[key].title}: write a number, such as {OPTIONS[key].example}") from None
        if self.preset == "" and not values.get("every"):  # or no round would open any more
            values["every"] = OPTIONS["every"].example if hub.running.configs.gateway.tasks[task].every else None
        hub.change(lambda draft: edits.set_keys(draft, task, values))
        return "Saved."


class MarkHistory(Change, tag="mark-history"):
    """Teaches stretches that were marked on the chart."""

    marks: Annotated[list[Mark], Meta(min_length=1)]

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        return f"It has learnt from {counted(tasks.teach(hub, task, self.marks), 'moment')} of your stretches."


class SetAsking(Change, tag="set-asking"):
    """Sets how many questions the task asks, when it asks none, and on which phones. What is left out stays."""

    budget: str
    quiet_hours: str | None = None
    phones: list[str] | None = None

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        hub.change(lambda draft: edits.set_asking(draft, task, self.budget, self.quiet_hours, self.phones))
        with suppress(Failure):  # without a broker the file still has it
            tasks.set_live(hub, task, budget=self.budget.strip())  # in place of one that was set from Home Assistant
        return "Saved."


class Pause(Change, tag="pause"):
    """Stops the questions or lets them go on. That is state and not config, as Home Assistant has a switch for it."""

    paused: bool

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        tasks.set_live(hub, task, paused=self.paused)
        return "Questions are paused." if self.paused else "It asks again."


class RemoveTask(Change, tag="remove-task"):
    """Removes the task and its agents in the hub, after a backup."""

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        readers = sources.readers_of(task)
        warning = f" It was read by {', '.join(readers)}; check the settings there." if readers else ""
        return f"Removed “{task}”. Its backup is in {tasks.remove(hub, task)}.{warning}"


class BackUp(Change, tag="back-up"):
    """Backs up the whole hub, and changes nothing."""

    def make(self, hub: Hub, sources: Sources, task: str) -> str:
        with hub.editing:
            return f"All tasks are backed up in {backups.back_up(hub.folder)}."


ANY_CHANGE = reduce(or_, Change.__subclasses__())
