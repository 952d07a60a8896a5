"""Where Home Assistant is and how to log in, from a config's `[home_assistant]` table, and what it tells."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from ..config_file import SettingError, split_url
from ..mqtt.broker import Tls, secret

EXAMPLE_URL = "http://homeassistant.local:8123"
NO_TABLE = f'needs Home Assistant\'s address; write a table [home_assistant] with url = "{EXAMPLE_URL}" and token_file'

_SOCKET_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}


class Unavailable(Exception):
    """Says why Home Assistant cannot be reached, or what it refused. The text never holds the token."""


class State(Struct, frozen=True):
    """Holds an entity's state at one time."""

    state: str  # which may be "unavailable" or "unknown"
    attributes: dict[str, Any]
    time: float  # seconds since the epoch, on Home Assistant's clock


@dataclass(frozen=True)
class Server:
    """Holds all that is needed to connect to Home Assistant, with the token and certificates loaded."""

    url: str
    token: str = field(repr=False)
    tls: ssl.SSLContext | None = field(default=None, compare=False)  # contexts cannot be compared

    def __str__(self) -> str:
        return self.url

    @property
    def socket_url(self) -> str:
        parts = urlsplit(self.url)
        path = parts.path if parts.path.endswith("/websocket") else f"{parts.path}/api/websocket"
        return f"{_SOCKET_SCHEMES[parts.scheme]}://{parts.netloc}{path}"


def check_entity(entity: str) -> None:
    if not re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*\.[a-z0-9]+(_[a-z0-9]+)*", entity):
        raise ValueError(f'{entity!r:.60} is not an entity id; write one such as "sensor.washer_power"')


class ServerTable(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[home_assistant]` table of a config: an address, and where to find the token."""

    url: str
    token_file: str | None = None
    token_env: str | None = None
    ca: str | None = None

    def locate(self, folder: Path) -> Server:
        """Raises SettingError, which never quotes the URL: it might hold a password."""
        url = self.url.strip().rstrip("/")
        if not (parts := split_url(url, *_SOCKET_SCHEMES)) or re.search(r"[@?#\s]", url):
            raise SettingError("url", f'not an address; write it like "{EXAMPLE_URL}"')
        is_secure = _SOCKET_SCHEMES[parts.scheme] == "wss"
        if self.ca and not is_secure:
            raise SettingError("ca", 'has no effect on an "http://" address; write "https://"')
        tls = Tls(self.ca).context(folder) if is_secure else None
        return Server(url, self._token(folder), tls)

    def _token(self, folder: Path) -> str:
        token = (secret(self.token_file, self.token_env, folder, "token") or "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            way_out = "make a long-lived access token in your Home Assistant profile, under Security"
            if self.token_file or self.token_env:
                raise SettingError("token_file" if self.token_file else "token_env", f"holds no token; {way_out}")
            raise SettingError("", f"needs token_file or token_env; {way_out}")
        return token
