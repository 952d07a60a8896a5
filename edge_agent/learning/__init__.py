"""From readings to a vote."""

from .adaptive import Adaptive
from .base import Feature, Learner
from .episodes import Appliance, Home, Room
from .machine import Monitor
from .uniform import Uniform

__all__ = ["LEARNERS", "Adaptive", "Feature", "Learner", "Uniform"]

LEARNERS: dict[str, type[Learner]] = {
    "adaptive": Adaptive,
    "baseline": Monitor,
    "uniform": Uniform,
    "appliance": Appliance,
    "room": Room,
    "home": Home,
}
