"""From votes to a decision."""

from collections.abc import Mapping

from protocol.spec import TaskSpec

from .advice import AdviceFuser
from .base import Fused, Fuser
from .clusters import Clusters
from .ensemble import Ensemble
from .episodes import Episodes
from .halving import Consistent, Halving
from .hedge import Hedge
from .majority import WeightedMajority
from .settings import ClusterMode, FusionSettings
from .stacked_hedge import StackedHedge
from .threshold import Threshold
from .user_fuser import own_fuser

__all__ = ["FUSERS", "ClusterMode", "Ensemble", "Fused", "Fuser", "FusionSettings", "make_ensemble", "own_fuser"]

FUSERS: dict[str, type[Fuser]] = {
    "stacked-hedge": StackedHedge,
    "episodes": Episodes,
    "hedge": Hedge,
    "weighted-majority": WeightedMajority,
    "halving": Halving,
    "consistent": Consistent,
}


def make_ensemble(
    spec: TaskSpec,
    fuser: type[Fuser],
    clusters: ClusterMode = "errors",
    settings: FusionSettings | None = None,
    max_miss_rate: Mapping[str, float] | None = None,
) -> Ensemble:
    settings = settings or FusionSettings()
    return Ensemble(
        Clusters(spec, clusters, settings.delta),
        fuser(spec, settings) if issubclass(fuser, AdviceFuser) else fuser(spec),
        Threshold(spec, max_miss_rate or {}),
        next((name for name, known in FUSERS.items() if known is fuser), fuser.__name__),
    )
