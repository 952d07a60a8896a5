"""A stand-in for Home Assistant's WebSocket API. `scripts/test-home-assistant` holds the real one to the same tests."""

import json
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from .mqtt_discovery import MqttEntities
from .ports import free_port

PATHS = ("/api/websocket", "/core/websocket")  # its own, and that of the Supervisor's proxy
TAP = "mobile_app_notification_action"


class Refused(Exception):
    """Takes the error's code and message."""


class AnyHomeAssistant:
    """What the stand-in and the real one have in common."""

    def table(self, folder):
        """The table for a config in `folder`. It goes after the keys at the top of the file."""
        (folder / "ha-token").write_text(f"{self.token}\n")
        return f'[home_assistant]\nurl = "{self.url}"\ntoken_file = "ha-token"\n'


class StandIn(AnyHomeAssistant):
    """It keeps its port and its states over a restart."""

    token = "stand-in.token.that-must-never-be-shown"

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.areas = {}  # their names, by entity
        self.settings = set()  # entities that configure their device
        self.devices = {}  # the identifier of an entity's device, by entity
        self.notifications = []  # each is what a phone got, with its name under "phone"
        self.connections = 0  # that have been tried
        self.admin = True  # whether the token is an administrator's
        self._states, self._history, self._phones = {}, {}, []
        self._subscriptions = {}  # by open socket, a list of the commands
        self._lock, self._server = threading.RLock(), None

    push_fails, _log = False, ()  # as when the cloud's push service is down, which Home Assistant only logs

    def start(self):
        def check_path(socket, request):
            self.connections += 1
            return None if request.path in PATHS else socket.respond(HTTPStatus.NOT_FOUND, "404: Not Found")

        self._server = serve(self._serve, "127.0.0.1", self.port, process_request=check_path)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server = None
        for socket in list(self._subscriptions):
            socket.close()

    close = stop

    def set(self, entity, state, at=None, **attributes):
        """`at` puts it into the past, in seconds since the epoch. Give an entity's states in their order."""
        with self._lock:
            old, now = self._states.get(entity), at or time.time()
            new = {"s": str(state), "a": attributes, "c": "context", "lc": now}
            if old and (old["s"], old["a"]) == (new["s"], new["a"]):
                return
            self._states[entity] = new
            self._history.setdefault(entity, []).append({"s": new["s"], "a": attributes, "lu": now})
            self._announce(entity, {"c": {entity: _difference(old, new)}} if old else {"a": {entity: new}})

    def remove(self, entity):
        with self._lock:
            del self._states[entity]
            self._announce(entity, {"r": [entity]})

    def rename(self, old, new):
        with self._lock:
            data = {"action": "update", "entity_id": new, "old_entity_id": old, "changes": {"entity_id": old}}
            self._publish(lambda command: command.get("event_type") == "entity_registry_updated", {"data": data})
            state = self._states[old]
            self.remove(old)
            self.set(new, state["s"], **state["a"])

    def add_phone(self, name):
        self._phones.append(f"mobile_app_{name}")
        return self._phones[-1]

    def using(self, broker):
        """A context that gives the entities which are announced on `broker`, with `get` and `call`."""
        return closing(MqttEntities(broker))

    def tap(self, action):
        event = {"event_type": TAP, "data": {"action": action}, "context": {"user_id": "1"}}
        self._publish(lambda command: command.get("event_type") == TAP, event)

    def _announce(self, entity, event):
        self._publish(lambda command: entity in command.get("entity_ids", ()), event)

    def _publish(self, wants, event):
        with self._lock:
            for socket, commands in self._subscriptions.items():
                for command in filter(wants, commands):
                    _send(socket, id=command["id"], type="event", event=event)

    def _serve(self, socket):
        with self._lock:
            self._subscriptions[socket] = []
        with suppress(ConnectionClosed):
            _send(socket, type="auth_required")
            if json.loads(socket.recv()) == {"type": "auth", "access_token": self.token}:
                _send(socket, type="auth_ok")
                for text in socket:
                    with self._lock:
                        self._obey(socket, json.loads(text))
            else:
                _send(socket, type="auth_invalid", message="Invalid access token or password")
        with self._lock:
            del self._subscriptions[socket]

    def _obey(self, socket, command):
        try:
            _send(socket, id=command["id"], type="result", success=True, result=self._result(command))
        except Refused as refused:
            error = dict(zip(("code", "message"), refused.args, strict=True))
            _send(socket, id=command["id"], type="result", success=False, error=error)
            return
        if command["type"].startswith("subscribe_"):
            self._subscriptions[socket].append(command)
        if command["type"] == "subscribe_entities":
            there = {entity: self._states[entity] for entity in command["entity_ids"] if entity in self._states}
            _send(socket, id=command["id"], type="event", event={"a": there})

    def _result(self, command):
        match command["type"]:
            case "subscribe_events" if not self.admin and command["event_type"] == TAP:
                raise Refused("unauthorized", "Unauthorized")
            case "subscribe_entities" | "subscribe_events":
                return None
            case "get_states":
                return [{"entity_id": id, "state": at["s"], "attributes": at["a"]} for id, at in self._states.items()]
            case "get_services":
                return {"notify": {name: {} for name in ["persistent_notification", *self._phones]}}
            case "config/area_registry/list":
                return [{"area_id": name.lower(), "name": name} for name in set(self.areas.values())]
            case "config/device_registry/list":
                return [
                    {
                        "id": f"device of {entity}",
                        "area_id": self.areas.get(entity, "").lower() or None,
                        "identifiers": [["mqtt", self.devices.get(entity, entity)]],
                    }
                    for entity in self._states
                ]
            case "config/entity_registry/list_for_display":
                listed = ({"ei": entity, "di": f"device of {entity}"} for entity in self._states)
                return {"entities": [each | ({"ec": 0} if each["ei"] in self.settings else {}) for each in listed]}
            case "history/history_during_period":
                return {id: self._past(id, command) for id in command["entity_ids"] if id in self._history}
            case "config/auth/list":
                return [{"id": "1", "name": "owner"}]
            case "system_log/list":
                return self._log
            case "call_service" if command["service"] in self._phones and self.push_fails:
                self._log = [{"name": "homeassistant.components.mobile_app.notify", "timestamp": time.time()}]
                return {}
            case "call_service" if command["domain"] == "notify" and command["service"] in self._phones:
                self.notifications.append({"phone": command["service"], **command["service_data"]})
                return {}
            case "call_service":
                raise Refused("not_found", f"Service {command['domain']}.{command['service']} not found.")
        raise Refused("unknown_command", "Unknown command.")

    def _past(self, entity, command):
        start, rows = datetime.fromisoformat(command["start_time"]).timestamp(), self._history[entity]
        end = datetime.fromisoformat(command["end_time"]).timestamp()
        rows = [row for row in rows if row["lu"] < end]
        rows = [row | {"lu": start} for row in rows if row["lu"] < start][-1:] + [r for r in rows if r["lu"] >= start]
        if command["minimal_response"]:
            rows = [row for row, before in zip(rows, [{}, *rows], strict=False) if row["s"] != before.get("s")]
        return [{"s": row["s"], "lu": row["lu"]} for row in rows] if command["no_attributes"] else rows


def _difference(old, new):
    plus = {"s": new["s"], "lc": new["lc"]} if old["s"] != new["s"] else {"lu": new["lc"]}
    if changed := {name: value for name, value in new["a"].items() if (name, value) not in old["a"].items()}:
        plus["a"] = changed
    dropped = [name for name in old["a"] if name not in new["a"]]
    return {"+": plus, "-": {"a": dropped}} if dropped else {"+": plus}


def _send(socket, **message):
    with suppress(ConnectionClosed):
        socket.send(json.dumps(message))
