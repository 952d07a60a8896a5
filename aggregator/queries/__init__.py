"""Reading a task's store from outside its core, whether or not the gateway runs. Nothing here writes."""

from .status import Status, status_of
from .stored import open_questions, reading, rounds

__all__ = ["Status", "open_questions", "reading", "rounds", "status_of"]
