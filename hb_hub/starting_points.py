"""What a new task can start from."""

from typing import NamedTuple

from .sensors import Listener


class StartingPoint(NamedTuple):
    """Holds what the page suggests for one kind of task, and the settings that such a task gets."""

    title: str
    question: str
    name: str
    classes: tuple[str, ...]
    settings: str  # lines of the task's table
    advice: str  # on the choice of sensors
    favours: str = ""  # device classes, domains and fields that move a sensor to the top of the list
    sensors: tuple[Listener, ...] = ()  # chosen to begin with


STARTING_POINTS = {
    "appliance": StartingPoint(
        "An appliance",
        "Has the washer finished?",
        "washer",
        ("idle", "running", "finished"),
        'preset = "appliance"\n',
        "Its plug's power says the most. A door contact tells finished from idle.",
        "power apower vibration contact door opening",
    ),
    "room": StartingPoint(
        "A room",
        "Is anyone in the office?",
        "office",
        ("empty", "occupied"),
        'preset = "room"\n',
        "Take what changes when somebody is there: motion, CO₂, light, the door, the power of a screen.",
        "occupancy motion presence co2 carbon_dioxide illuminance",
        (Listener(clock="hour"),),
    ),
    "home": StartingPoint(
        "Home or away",
        "Is anyone home?",
        "house",
        ("away", "home"),
        'preset = "home"\n',
        "Take motion in the busy rooms, the front door, the house's power, and phones on the network.",
        "occupancy motion presence device_tracker person door contact",
        (Listener(clock="hour"),),
    ),
    "machine": StartingPoint(
        "A machine's health",
        "Is the pump well?",
        "pump",
        ("ok", "fault"),
        'preset = "machine"\n',
        "Take its vibration, current, temperature and pressure. The first class is the healthy one.",
        "vibration current temperature pressure flow",
    ),
    "none": StartingPoint(
        "Something else",
        "Start from nothing",
        "",
        ("", ""),
        'every = "1m"\nbudget = "10/day"\n',
        "Take whatever may have to do with it. It learns which sensors matter.",
    ),
}
