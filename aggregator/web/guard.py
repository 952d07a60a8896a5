"""Who may ask what: the Host, the Origin and the token."""

import hashlib
import hmac
import ipaddress
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from aggregator.config import Web, is_loopback
from hb_runtime.errors import Failure

LOGIN_LASTS = 90 * 86_400  # seconds; a phone should not ask every week
LOCAL_DOMAINS = (".local", ".lan", ".home.arpa", ".internal")  # nobody outside the network can point these anywhere

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Checks a request's Host, Origin and token."""

    def __init__(self, web: Web, state_dir: Path) -> None:
        self._web = web
        self._ended_path = state_dir / "ended-logins"  # one on each line, without its signature
        self._ended: set[str] = set()
        with suppress(FileNotFoundError):
            self._ended = set(self._ended_path.read_text(errors="replace").split())
        self._token = (web.token or "").encode()
        # Browsers share cookies between the ports of a host, where two gateways may run.
        self.cookie_name = f"hb_login_{web.port}"

    def check_site(self, request: Request) -> None:
        """Refuses what another site has a browser send, be it under a name of its own that leads here."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_ours(_name_in(f"//{host}")):
            needs = "web_hosts" if self._token else "web_hosts, and set a token"
            raise HTTPException(400, f'the page is not served as "{host[:100]}"; add that name to {needs}')
        if origin and origin.partition("://")[2].lower() != host.lower() and _name_in(origin) not in self._web.hosts:
            raise HTTPException(403, "requests from other sites are refused; behind a proxy, add its name to web_hosts")

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not self._token or (scheme.lower() == "bearer" and self.is_token(given.encode("latin-1"))):
            return True
        return self._login_of(request) is not None

    def is_token(self, given: bytes) -> bool:
        return hmac.compare_digest(given.strip(), self._token)

    def new_cookie(self) -> str:
        """It outlives a restart, ends with a change of the token, and does not hold the token."""
        return self._signed(f"{time.time() + LOGIN_LASTS:.0f}-{os.urandom(8).hex()}")

    def end_login(self, request: Request) -> None:
        """No copy of the request's cookie works after this. Raises Failure."""
        if self._token and (login := self._login_of(request)):
            self._ended.add(login)
            try:
                with self._ended_path.open("a") as file:
                    print(f"\n{login}", end="", file=file, flush=True)
                    os.fsync(file.fileno())
            except OSError as error:
                raise Failure(f"you are logged out, but only until the gateway restarts: {error}") from error

    def _login_of(self, request: Request) -> str | None:
        """A login is its time of expiry and a random part."""
        cookie = request.cookies.get(self.cookie_name, "")
        login = cookie.partition(".")[0]
        is_ours = hmac.compare_digest(cookie.encode(), self._signed(login).encode())
        return login if is_ours and login not in self._ended and int(login.partition("-")[0]) > time.time() else None

    def _signed(self, login: str) -> str:
        return f"{login}.{hmac.new(self._token, f'page login {login}'.encode(), hashlib.sha256).hexdigest()}"

    def _is_ours(self, name: str) -> bool:
        if is_loopback(name) or name in self._web.hosts:
            return True
        if not (self._token and name):
            return False
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        return "." not in name or name.endswith(LOCAL_DOMAINS) or name in (self._web.host, socket.gethostname().lower())


def _name_in(url: str) -> str:
    with suppress(ValueError):
        if "@" not in (parts := urlsplit(url)).netloc:
            return (parts.hostname or "").removesuffix(".")
    return ""
