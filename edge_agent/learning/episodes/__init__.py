"""The learners of the presets `home`, `room` and `appliance`. docs/learner.md explains them."""

from .appliance import Appliance
from .home import Home
from .room import Room

__all__ = ["Appliance", "Home", "Room"]
