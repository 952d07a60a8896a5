"""The logic of one agent, with no network, disk or clock of its own."""

from .agent import Agent
from .voter import Setup

__all__ = ["Agent", "Setup"]
