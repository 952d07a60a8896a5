"""Questions to Home Assistant that have one answer: its entities, their history and its phones."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from msgspec import Struct

from .connection import Connection
from .server import Server, State, Unavailable

ANSWER_TIMEOUT = 120.0  # seconds; the recorder on a small board is slow


class Entity(Struct, frozen=True):
    """Describes an entity to somebody who is choosing one."""

    id: str
    name: str
    state: str
    unit: str | None
    device_class: str | None
    area: str | None
    attributes: dict[str, Any]


class Client:
    """Asks Home Assistant and waits for each answer, so it does not belong on a program's loop. Raises Unavailable."""

    def __init__(self, server: Server) -> None:
        self._connection = Connection(server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def entities(self) -> list[Entity]:
        """All of them, by id, with their states of this moment."""
        areas, found = self._areas(), []
        for each in self.call("get_states"):
            id, attributes = each["entity_id"], each["attributes"]
            name, unit = str(attributes.get("friendly_name") or id), attributes.get("unit_of_measurement")
            found.append(
                Entity(id, name, each["state"], unit, attributes.get("device_class"), areas.get(id), attributes)
            )
        return sorted(found, key=lambda entity: entity.id)

    def history(self, entities: Iterable[str], days: float = 10, attributes: bool = False) -> dict[str, list[State]]:
        """Each entity's changes, oldest first, beginning with the state that it had at the start."""
        start, found = (datetime.now(UTC) - timedelta(days=days)).isoformat(), {}
        for id in entities:  # one at a time, which keeps the messages small
            rows = self.call(
                "history/history_during_period",
                start_time=start,
                entity_ids=[id],
                minimal_response=not attributes,
                no_attributes=not attributes,
                significant_changes_only=False,
            )
            found[id] = [State(row["s"], row.get("a", {}), row["lu"]) for row in rows.get(id, [])]
        return found

    def phones(self) -> list[str]:
        """The notify services of the companion apps, such as "mobile_app_pixel_7"."""
        return sorted(name for name in self.call("get_services").get("notify", ()) if name.startswith("mobile_app_"))

    def call(self, type: str, **fields: object) -> Any:
        number = self._connection.send(type, **fields)
        while (message := self._connection.receive(ANSWER_TIMEOUT)).id != number:
            pass
        if message.refusal:
            raise Unavailable(f"Home Assistant refused {type}: {message.refusal}")
        return message.result

    def _areas(self) -> dict[str, str | None]:
        """An entity is in its device's area, unless it has one of its own."""
        names = {area["area_id"]: area["name"] for area in self.call("config/area_registry/list")}
        of_device = {device["id"]: device["area_id"] for device in self.call("config/device_registry/list")}
        listed = self.call("config/entity_registry/list_for_display")["entities"]
        return {each["ei"]: names.get(each.get("ai") or of_device.get(each.get("di"))) for each in listed}
