"""One logged-in WebSocket to Home Assistant."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import msgspec
from websockets.exceptions import ConnectionClosed, InvalidHandshake, WebSocketException
from websockets.sync.client import connect

from .server import Server, Unavailable

LOGIN_TIMEOUT = 10.0  # seconds
ANSWER_TIMEOUT = 120.0  # seconds; the recorder on a small board is slow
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
    """Sends and receives on one thread, and any may close it. It pings, so a dead link ends. Raises Unavailable."""

    def __init__(self, server: Server) -> None:
        self._server, self._ids = server, itertools.count(1)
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
        self._write(id=(number := next(self._ids)), type=type, **fields)
        return number

    def receive(self, timeout: float | None = None) -> Message:
        with self._explained():
            return msgspec.json.decode(self._socket.recv(timeout), type=Message)

    def ask(self, type: str, **fields: object) -> Message:
        """Wait for a command's result. Any events that come before it are dropped."""
        number = self.send(type, **fields)
        while (message := self.receive(ANSWER_TIMEOUT)).id != number:
            pass
        return message

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, **message: object) -> None:
        with self._explained():
            self._socket.send(msgspec.json.encode(message), text=True)

    def _log_in(self) -> None:
        if self.receive(LOGIN_TIMEOUT).type != "auth_required":
            raise Unavailable(self._not_home_assistant)
        self._write(type="auth", access_token=self._server.token)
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
