"""One logged-in WebSocket to Home Assistant."""

import itertools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from websockets.exceptions import ConnectionClosed, InvalidHandshake, WebSocketException
from websockets.sync.client import connect

from .server import Server, Unavailable

LOGIN_TIMEOUT = 10.0  # seconds
LARGEST_MESSAGE = 2**27  # bytes; ten days of an entity that changes every second take a quarter of it

_SILENT = logging.Logger("websockets", logging.CRITICAL + 1)  # its debug log would quote the token


class TokenRefused(Unavailable):
    """Says that Home Assistant does not accept the token."""


class Message(msgspec.Struct):
    """Holds one message from Home Assistant: a step of the login, a command's result, or a subscription's event."""

    type: str
    id: int | None = None
    result: Any = None
    error: dict[str, Any] | None = None
    event: Any = None

    @property
    def refusal(self) -> str:
        """Why the command failed, or "" if it did not."""
        if self.error and self.error.get("code") == "unauthorized":
            return "this needs the token of an administrator"
        return f"{self.error.get('message') or self.error.get('code')!s:.200}".rstrip(".") if self.error else ""


class Connection:
    """Sends commands from any thread, and receives on one. It pings, so a dead link ends. Raises Unavailable."""

    def __init__(self, server: Server) -> None:
        self._server, self._ids, self._sending = server, itertools.count(1), threading.Lock()
        with self._explained():
            self._socket = connect(
                server.socket_url,
                ssl=server.tls,
                proxy=None,
                open_timeout=LOGIN_TIMEOUT,
                close_timeout=1,
                max_size=LARGEST_MESSAGE,
                logger=_SILENT,
            )
        try:
            self._log_in()
        except Unavailable:
            self.close()
            raise

    def send(self, type: str, **fields: object) -> int:
        """Returns the id that the command's result and events will have."""
        with self._sending, self._explained():  # Home Assistant refuses an id that is lower than the last
            number = next(self._ids)
            self._socket.send(msgspec.json.encode({"id": number, "type": type, **fields}), text=True)
        return number

    def receive(self, timeout: float | None = None) -> Message:
        with self._explained():
            return msgspec.json.decode(self._socket.recv(timeout), type=Message)

    def close(self) -> None:
        self._socket.close()

    def _log_in(self) -> None:
        if self.receive(LOGIN_TIMEOUT).type != "auth_required":
            raise Unavailable(self._not_home_assistant)
        with self._explained():
            self._socket.send(msgspec.json.encode({"type": "auth", "access_token": self._server.token}), text=True)
        if self.receive(LOGIN_TIMEOUT).type != "auth_ok":
            way_out = "make a new long-lived access token in your profile, under Security"
            raise TokenRefused(f"Home Assistant at {self._server} refused the token; {way_out}")

    @property
    def _not_home_assistant(self) -> str:
        return f"{self._server} does not answer as Home Assistant does; check the url and its port"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (InvalidHandshake, msgspec.DecodeError) as error:
            raise Unavailable(f"{self._not_home_assistant} ({error!s:.100})") from None
        except (OSError, WebSocketException) as error:
            cause = "the connection was closed" if isinstance(error, ConnectionClosed) else None
            cause = cause or getattr(error, "strerror", None) or str(error)
            raise Unavailable(f"no link to Home Assistant at {self._server}: {cause}") from None
