"""Who may ask what: the Host, the Origin and the token."""

import hashlib
import hmac
import ipaddress
import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from aggregator.config import Web, is_loopback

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

    def __init__(self, web: Web) -> None:
        self._web = web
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
        cookie = request.cookies.get(self.cookie_name, "")
        until = cookie.partition(".")[0]
        return hmac.compare_digest(cookie.encode(), self._signed(until).encode()) and int(until) > time.time()

    def is_token(self, given: bytes) -> bool:
        return hmac.compare_digest(given.strip(), self._token)

    def new_cookie(self) -> str:
        """It outlives a restart, ends with a change of the token, and does not hold the token."""
        return self._signed(f"{time.time() + LOGIN_LASTS:.0f}")

    def _signed(self, until: str) -> str:
        return f"{until}.{hmac.new(self._token, f'login until {until}'.encode(), hashlib.sha256).hexdigest()}"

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
