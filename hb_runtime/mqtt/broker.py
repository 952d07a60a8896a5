"""Where the broker is and how to log in, from the top of a config file."""

import os
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from ..config_file import SettingError, inside, split_url

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_STRICT_CHECKS = range(80, 95)  # OpenSSL's codes for what only VERIFY_X509_STRICT refuses


class Login(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[login]` table of a config: a user name, and where to find its password."""

    username: str
    password_file: str | None = None
    password_env: str | None = None

    def password(self, folder: Path) -> str | None:
        with inside("login"):
            return secret(self.password_file, self.password_env, folder, "password")


class Tls(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[tls]` table of a config: the paths of PEM files."""

    ca: str | None = None
    certificate: str | None = None
    key: str | None = None

    def context(self, folder: Path) -> ssl.SSLContext:
        key = "ca"
        try:
            context = ssl.create_default_context(cafile=folder / self.ca if self.ca else None)
            key = "certificate"
            if self.certificate:
                context.load_cert_chain(folder / self.certificate, folder / self.key if self.key else None, password="")
            elif self.key:
                raise SettingError(key, "is missing; a key needs its certificate")
        except OSError as error:
            problem = f"cannot be loaded ({error.strerror}); name a PEM file with no passphrase"
            raise SettingError(key, problem) from None
        return context


@dataclass(frozen=True)
class Broker:
    """All that is needed to connect to a broker, with the password and certificates loaded."""

    host: str
    port: int
    tls: ssl.SSLContext | None = field(default=None, compare=False)  # contexts cannot be compared
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    client_id: str | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def locate(url: str, login: Login | None = None, tls: Tls | None = None, folder: Path = Path()) -> Broker:
    """Raises SettingError, which never quotes the URL: it might hold a password."""
    if "@" in url:
        raise SettingError("broker", "a login does not go in the URL; use [login] with username and password_file")
    if not (parts := split_url(url, *_PORTS)) or parts.path.strip("/") or parts.query:
        raise SettingError("broker", 'not an MQTT address; write "mqtt://host:1883" or "mqtts://host:8883"')
    if tls and parts.scheme != "mqtts":
        raise SettingError("tls", 'has no effect on an "mqtt://" broker; write "mqtts://"')
    with inside("tls"):
        context = (tls or Tls()).context(folder) if parts.scheme == "mqtts" else None
    username, password = (login.username, login.password(folder)) if login else (None, None)
    return Broker(parts.hostname or "", parts.port or _PORTS[parts.scheme], context, username, password)


def explain(error: Exception, broker: Broker) -> str:
    """Why a connection could not be made, with the way out."""
    if isinstance(error, ssl.SSLCertVerificationError):
        way_out = "check tls.ca, the host name and the clock"
        if error.verify_code in _STRICT_CHECKS:
            way_out = (
                "Python 3.13 and later hold certificates to RFC 5280. Make the CA again with -addext "
                "keyUsage=critical,keyCertSign, and sign the broker's certificate with OpenSSL 3"
            )
        return f"its certificate was not accepted ({error.verify_message}); {way_out}"
    if isinstance(error, ssl.SSLError | ConnectionResetError) and broker.tls:
        cause = getattr(error, "reason", None) or error.strerror
        return f"TLS failed ({cause}); check the port, and whether it wants a client certificate under [tls]"
    if isinstance(error, socket.gaierror):
        return "its host name is not known; check the address"
    return f"{getattr(error, 'strerror', None) or error}; check the address, and that the broker runs"


def secret(file: str | None, variable: str | None, folder: Path, key: str) -> str | None:
    """A secret from the setting `<key>_file` or `<key>_env`."""
    if file and variable:
        raise SettingError("", f"has both {key}_file and {key}_env; keep one")
    if variable:
        if not os.environ.get(variable):
            raise SettingError(f"{key}_env", "names a variable that is not set; set it before starting")
        return os.environ[variable]
    try:
        return (folder / file).read_text("utf-8-sig").rstrip("\r\n") if file else None
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
        raise SettingError(f"{key}_file", f"cannot be read ({cause}); check the path and its owner") from None
