"""Questions to Home Assistant that have one answer: its entities, their history and its phones."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from .connection import Connection
from .server import Unavailable

AT_ONCE = timedelta(hours=6)  # of one entity's history; a meter may have a row for each second


class Entity(Struct, frozen=True):
    """Describes an entity to somebody who is choosing one."""

    id: str
    name: str
    state: str
    unit: str | None
    device_class: str | None
    area: str | None
    attributes: dict[str, Any]
    is_auxiliary: bool = False  # it is hidden, or one of its device's settings or diagnostics
    device_ids: tuple[str, ...] = ()  # by which the integration knows its device


class Client(Connection):
    """Asks Home Assistant and waits for each answer, so it does not belong on a program's loop. Raises Unavailable."""

    def entities(self) -> list[Entity]:
        """All of them, by id, with their states of this moment. One without an area is in its device's."""
        areas = {area["area_id"]: area["name"] for area in self.call("config/area_registry/list")}
        devices = {device["id"]: device for device in self.call("config/device_registry/list")}
        listed = {each["ei"]: each for each in self.call("config/entity_registry/list_for_display")["entities"]}
        found = []
        for each in self.call("get_states"):
            id, attributes = each["entity_id"], each["attributes"]
            entry = listed.get(id, {})
            device = devices.get(entry.get("di"), {})
            entity = Entity(
                id=id,
                name=str(attributes.get("friendly_name") or id),
                state=each["state"],
                unit=attributes.get("unit_of_measurement"),
                device_class=attributes.get("device_class"),
                area=areas.get(entry.get("ai") or device.get("area_id")),
                attributes=attributes,
                is_auxiliary=entry.get("ec") is not None or bool(entry.get("hb")),
                device_ids=tuple(str(identifier[-1]) for identifier in device.get("identifiers", ())),
            )
            found.append(entity)
        return sorted(found, key=lambda entity: entity.id)

    def history(self, entity: str, since: float) -> Iterator[tuple[float, str]]:
        """The time and state of each change, oldest first, beginning with the state that it had at the start."""
        start, last = datetime.fromtimestamp(since, UTC), None
        while start < datetime.now(UTC):
            rows = self.call(
                "history/history_during_period",
                start_time=start.isoformat(),
                end_time=(start := start + AT_ONCE).isoformat(),
                entity_ids=[entity],
                minimal_response=True,
                no_attributes=True,
                significant_changes_only=False,
            )
            for row in rows.get(entity, ()):
                if row["s"] != last:
                    yield row["lu"], (last := row["s"])

    def phones(self) -> list[str]:
        """The notify services of the companion apps, such as "mobile_app_pixel_7"."""
        return sorted(name for name in self.call("get_services").get("notify", ()) if name.startswith("mobile_app_"))

    def call(self, type: str, **fields: object) -> Any:
        if (message := self.ask(type, **fields)).refusal:
            raise Unavailable(f"Home Assistant refused {type}: {message.refusal}")
        return message.result
