"""The sensors that the page may add. They only listen: no key here names a command, a file, code or another host."""

import re
from collections.abc import Collection
from typing import Any, Literal

import msgspec

LISTENING = ("mqtt", "entity", "clock")  # kinds of sensor

_NAME_LENGTH = 40
_SAYS_NOTHING = {"zigbee2mqtt", "tele", "stat", "state", "sensor", "status", "events", "rpc", "params", "rtl_433"}


class Listener(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Describes one sensor that the page asks for, in the keys of its line in `agent.toml`."""

    mqtt: str | None = None
    entity: str | None = None
    clock: Literal["hour", "weekday"] | None = None
    field: str | None = None
    match: dict[Literal["model", "id"], str | int] | None = None

    @property
    def table(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def name_among(self, taken: Collection[str]) -> str:
        """A name that says what it is. What is learnt is stored under it, so the same sensor gets the same again."""
        parts = [*(self.mqtt or "").split("/"), *map(str, (self.match or {}).values())]
        parts += [(self.entity or "").partition(".")[2], *(self.field or "").split("."), self.clock or ""]
        words = re.findall(r"[^\W_]+", " ".join(part for part in parts if part.lower() not in _SAYS_NOTHING).lower())
        stem = "_".join(dict.fromkeys(words))[-_NAME_LENGTH:].strip("_") or "sensor"
        names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
        return next(name for name in names if name not in taken)
