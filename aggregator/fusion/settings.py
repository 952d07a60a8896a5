"""`[task.X.fusion]`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

ClusterMode = Literal["errors", "instances", "off"]


class FusionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds a task's `fusion` table: the parameters of the published fusers."""

    kappa: Annotated[float, Meta(ge=0, le=1)] | None = None  # Hedge's factor for a mistake, in place of Theorem 2's
    beta: Annotated[float, Meta(ge=0, lt=1)] = 0.5  # Weighted Majority's factor for a mistake
    active: bool | None = None  # hear only agents that exploit; by default, when exploring votes are random
    delta: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # agents closer than this may share a cluster
