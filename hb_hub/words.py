"""What the page calls the settings, in its forms and in its errors."""

import re
from typing import NamedTuple

from hb_runtime.config_file import SettingError
from hb_runtime.errors import BadInput
from hb_runtime.home_assistant.server import NO_TABLE

NO_SERVER = "the hub lacks Home Assistant's address; start it with --home-assistant URL"


class Option(NamedTuple):
    """Describes a setting of a task that the page offers as a field. None of them can name code or a file."""

    title: str
    example: str
    is_number: bool = False


OPTIONS = {
    "every": Option("Decide every", "1m"),
    "output.hold": Option("Wait before a change of state", "2m"),
    "output.min_confidence": Option("Least confidence for a change", "0.8", is_number=True),
}

_TITLES = {key: option.title for key, option in OPTIONS.items()} | {
    "classes": "Classes",
    "formerly": "Classes",
    "normal": "Classes",
    "budget": "Budget",
    "preset": "Kind of task",
    "teaching.quiet_hours": "Quiet hours",
    "teaching.phones": "Phones",
    "teaching.answers_from": "Teacher",
    "sensor": "Sensors",
}


def in_page_words(error: BadInput) -> BadInput:
    """For a config that was refused because of what the page asked for. It names the field, not the file and key."""
    if not isinstance(cause := error.__cause__, SettingError):
        return error
    titles = (title for key, title in _TITLES.items() if re.search(rf"^\w+\..+\.{re.escape(key)}(\.|$)", cause.key))
    problem = NO_SERVER if cause.problem == NO_TABLE else cause.problem
    return BadInput(f"{title}: {problem}" if (title := next(titles, None)) else problem)
