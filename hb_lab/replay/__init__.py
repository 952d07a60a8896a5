"""A labelled table or a recorded history through the real agents and gateway: `play(make_plan(file))`."""

from pathlib import Path
from typing import Any

from hb_lab.history.long_table import open_history

from .history import plan_history
from .plan import Choices, Plan
from .play import play
from .table import plan_table

__all__ = ["make_plan", "play"]


def make_plan(file: Path, **given: Any) -> Plan:
    """The keywords are those of `Choices`. Raises BadInput."""
    choices = Choices(file, **given)
    history = open_history(file, choices.label, wide_too=choices.need_times, form=choices.form)
    return plan_history(history, choices) if history else plan_table(choices)
