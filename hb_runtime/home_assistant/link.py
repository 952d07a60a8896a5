"""A program's lasting connection to Home Assistant."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from .connection import Connection, Message, TokenRefused
from .server import Server, State, Unavailable

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0  # seconds between attempts to connect; the wait doubles
WAIT_IF_REFUSED = 600.0  # Home Assistant raises a notice for each failed login, and may ban the address
NOT_PUSHED = "the push service did not take it; see Home Assistant's log"

Listener = Callable[[dict[str, Any], str | None], None]
"""Takes an event's data, and the name of the user who caused it."""

Watcher = Callable[[State | None, bool], None]
"""Takes an entity's state, or None if there is none to be had, and whether it is a copy of unknown age."""

_logging_in = threading.Lock()
_refusals: dict[Server, tuple[float, TokenRefused]] = {}  # until when each stands


def _log_in(server: Server) -> Connection:
    """The hub has a link for each agent. A refusal stands for them all, so that it counts as one failed login."""
    with _logging_in:
        if server in _refusals and time.monotonic() < _refusals[server][0]:
            raise _refusals[server][1]
        try:
            return Connection(server)
        except TokenRefused as refusal:
            _refusals[server] = time.monotonic() + WAIT_IF_REFUSED, refusal
            raise


class HomeAssistantLink:
    """Follows entities and events over one connection, which it keeps up. No callback runs on the loop."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.problem = f"Home Assistant at {server} has not answered yet"  # "" while the link is up
        self.on_connect: list[Callable[[], None]] = []
        self._watchers: dict[str, list[Watcher]] = {}
        self.renamed: dict[str, str] = {}  # a watched entity's new id, which is followed while the old one has no state
        self._subscribed: set[str] = set()
        self._listeners: dict[str, list[Listener]] = {}
        self._users: dict[str, str] = {}  # names, by id
        self._pusher: threading.Thread | None = None  # of the latest push
        self._states: dict[str, State] = {}
        self._connection: Connection | None = None
        self._handlers: dict[int | None, Callable[[Message], None]] = {}  # by the id of their subscription
        self._stopped = threading.Event()

    def watch(self, entity: str, watcher: Watcher) -> None:
        """Call this before `start`."""
        self._watchers.setdefault(entity, []).append(watcher)

    def listen(self, event_type: str, listener: Listener) -> None:
        """Call this before `start`."""
        self._listeners.setdefault(event_type, []).append(listener)

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="home-assistant", daemon=True).start()

    def stop(self) -> None:
        """It does not wait."""
        self._stopped.set()
        if connection := self._connection:
            threading.Thread(target=connection.close, daemon=True).start()

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

    def why_no_state(self, entity: str) -> str:
        way_out = "look up its id under Settings, Devices & services, Entities"
        return self.problem or f"Home Assistant has no entity {entity}; {way_out}"

    def push(self, phone: str, notification: dict[str, Any], done: Callable[[str], None]) -> None:
        """`done` is given the refusal, or "" for success. It is not called if the link is down or breaks.

        A notify action reports success even if the push service has turned it down, and only logs that. So pushes go
        one at a time, each between two looks at Home Assistant's log.
        """
        earlier = self._pusher

        def in_turn() -> None:
            if earlier:
                earlier.join()
            if self._connection and not self.stopped:
                with suppress(Unavailable), _log_in(self._server) as own:
                    before = _push_failures(own)
                    result = own.ask("call_service", domain="notify", service=phone, service_data=notification)
                    done(result.refusal or ("" if _push_failures(own) <= before else NOT_PUSHED))

        self._pusher = threading.Thread(target=in_turn, name="push", daemon=True)
        self._pusher.start()

    def _subscribe(self, handler: Callable[[Message], None], to: str, **fields: object) -> None:
        assert self._connection
        self._handlers[self._connection.send(f"subscribe_{to}", **fields)] = handler

    def _keep_up(self) -> None:
        wait = FIRST_WAIT
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                with _log_in(self._server) as connection:
                    self._serve(connection)
            except Unavailable as error:
                self._lose(str(error))
                wait = FIRST_WAIT if time.monotonic() - began > LONGEST_WAIT else wait
                self._stopped.wait(WAIT_IF_REFUSED if isinstance(error, TokenRefused) else wait)
                wait = min(2 * wait, LONGEST_WAIT)

    def _serve(self, connection: Connection) -> None:
        self._connection, self._handlers = connection, {}
        log.info("connected to Home Assistant at %s", self._server)
        if self._listeners:
            self._users = {user["id"]: user["name"] for user in connection.ask("config/auth/list").result or ()}
        if self._watchers:  # an empty list would mean every entity
            self._subscribed = {*self._watchers, *self.renamed.values()}
            self._subscribe(self._on_registry, "events", event_type="entity_registry_updated")
            self._subscribe(self._on_states, "entities", entity_ids=sorted(self._subscribed))
        else:
            self.problem = ""
        for event_type in self._listeners:
            self._subscribe(partial(self._on_event, event_type), "events", event_type=event_type)
        for callback in self.on_connect:
            callback()
        while not self._stopped.is_set():
            message = connection.receive()
            try:
                if handler := self._handlers.get(message.id):
                    handler(message)
            except Unavailable:
                raise
            except Exception as error:
                log.error("internal error, going on: %r", error, exc_info=log.isEnabledFor(logging.DEBUG))

    def _lose(self, problem: str) -> None:
        self._connection = None
        if problem != self.problem and not self._stopped.is_set():
            log.warning("%s; trying again", problem)
            self.problem = problem
            self._states.clear()
            for entity in self._watchers:
                self._tell(entity, None, True)

    def _on_event(self, event_type: str, message: Message) -> None:
        if message.refusal:
            log.warning("Home Assistant will not pass on %s: %s", event_type, message.refusal)
        for listener in self._listeners[event_type] if message.event else ():
            listener(message.event["data"], self._users.get(message.event.get("context", {}).get("user_id")))

    def _on_registry(self, message: Message) -> None:
        data = message.event["data"] if message.event else {}
        old, new = data.get("old_entity_id"), data.get("entity_id", "")
        for entity in self._watchers if old else ():
            if old in (entity, self.renamed.get(entity)):
                log.warning("%s is now %s in Home Assistant, and is followed under that id", old, new)
                self.renamed[entity] = new
                if new not in self._subscribed:
                    self._subscribed.add(new)
                    self._subscribe(self._on_states, "entities", entity_ids=[new])

    def _on_states(self, message: Message) -> None:
        """An event adds ("a"), changes ("c") or removes ("r") entities. The first adds all that there are."""
        if message.refusal:
            raise Unavailable(f"Home Assistant will not pass on the states: {message.refusal}")
        if message.event is None:
            return
        added, gone = message.event.get("a", {}), message.event.get("r", [])
        if self.problem:
            self.problem = ""
            gone = [entity for entity in self._watchers if added.keys().isdisjoint({entity, self.renamed.get(entity)})]
        for entity, new in added.items():
            self._tell(entity, State(new["s"], new["a"], new.get("lu", new["lc"])), True)
        for entity, change in message.event.get("c", {}).items():
            old, new, dropped = self._states[entity], change.get("+", {}), change.get("-", {}).get("a", ())
            attributes = {name: value for name, value in old.attributes.items() if name not in dropped}
            when = new.get("lu", new.get("lc", old.time))
            self._tell(entity, State(new.get("s", old.state), attributes | new.get("a", {}), when), False)
        for entity in gone:
            if entity in self._watchers and self.renamed.get(entity, entity) == entity:
                log.warning("%s", self.why_no_state(entity))
            self._tell(entity, None, True)

    def _tell(self, entity: str, state: State | None, is_copy: bool) -> None:
        if state:
            self._states[entity] = state
        else:
            self._states.pop(entity, None)
        former_ids = [old for old, new in self.renamed.items() if new == entity != old and old not in self._states]
        for watched in (entity, *former_ids):
            for watcher in self._watchers.get(watched, ()):
                watcher(state or self._states.get(self.renamed.get(watched, "")), is_copy)


def _push_failures(connection: Connection) -> set[float]:
    """When each was last logged."""
    entries = connection.ask("system_log/list").result or ()
    return {each["timestamp"] for each in entries if each["name"].endswith("mobile_app.notify")}
