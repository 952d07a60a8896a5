"""The nodes of an OPC UA server, by asyncua. Importing this is slow, and takes much memory."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies
from asyncua.sync import ThreadLoop
from asyncua.ua.object_ids import ObjectIds
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError, inside
from hb_runtime.devices import DeviceDown

from .device import DeviceInput, Unavailable
from .opcua_options import OpcUaOptions

TIMEOUT = 3.0  # seconds for an answer
GOODBYE = 1.0  # seconds for ending a session
SESSION = 60_000  # milliseconds for which a server keeps the session of an agent that has vanished; a PLC has few

_MAX_NODES_PER_READ = ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead
_WAYS_OUT = {
    ("BadUserAccessDenied", "BadIdentityToken"): "check login",
    ("BadCertificate", "BadSecurity"): "check security, and that the server trusts this agent's certificate",
    ("PasswordInTheClear",): "the password was not sent; add security, or plain_password = true on a network you trust",
}


class PasswordInTheClear(Exception):
    """Raised in place of sending it."""


class _DiscreetClient(Client):
    """Logs in only if the channel or the server's policy for logins encrypts the password."""

    async def activate_session(
        self, username: str | None = None, password: str | None = None, *more: Any, **keys: Any
    ) -> Any:
        policy = self.server_policy(ua.UserTokenType.UserName).SecurityPolicyUri
        is_plain = not policy or policy == security_policies.SecurityPolicyNone.URI
        if password and is_plain and self.security_policy.Mode != ua.MessageSecurityMode.SignAndEncrypt:
            raise PasswordInTheClear
        return await super().activate_session(username, password, *more, **keys)


class OpcUaInput(DeviceInput[OpcUaOptions]):
    """Reads the nodes of all the sensors on one server, in one session. It connects when needed, and after a fault."""

    SHARED = ("login", "security", "plain_password", "timeout")

    def __post_init__(self) -> None:
        super().__post_init__()
        logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # it would log each failed attempt
        self._client: Client | None = None
        self._loop: ThreadLoop | None = None  # it runs between reads too, to keep the session alive
        self._namespaces: list[str] = []
        self._most_nodes = 0  # in one request; 0 is no limit

    def add(self, sensor: Sensor, options: OpcUaOptions) -> None:
        """Reads the password and the certificates. Raises ValueError."""
        super().add(sensor, options)
        if options.login:
            self._password = options.login.password(self._folder)
        if security := options.security:
            with inside("security"):
                self._own = _load("certificate", self._folder / security.certificate)
                self._key = _load("key", self._folder / security.key)
                self._server = _load("server_certificate", self._folder / security.server_certificate)
                self._uri = _application_uri(self._own)

    def read_each(self, wanted: Sequence[OpcUaOptions]) -> list[object]:
        if self._loop is None:
            self._loop = ThreadLoop(timeout=None)
            self._loop.daemon = True
            self._loop.start()
        found = self._loop.post(self._read(list(dict.fromkeys(options.node for options in wanted))))
        return [found[options.node] for options in wanted]

    def close(self) -> None:
        if loop := self._loop:
            self._loop = None
            loop.post(self._disconnect())
            loop.stop()

    async def _read(self, nodes: Sequence[str]) -> dict[str, object]:
        if self._client:
            with suppress(Exception):  # the server may have restarted, which a new session mends
                return await self._values(self._client, nodes)
            await self._disconnect()
        try:
            return await self._values(await self._connect(), nodes)
        except Exception as error:
            await self._disconnect()
            raise DeviceDown(f"no session with {self._options.url}: {self._cause_of(error)}") from error

    async def _connect(self) -> Client:
        kind = Client if self._options.plain_password else _DiscreetClient
        timeout = self._options.timeout or TIMEOUT
        client = self._client = kind(self._options.url, timeout, watchdog_intervall=SESSION / 4000)
        client.name = client.description = "hedged-bandits"
        client.session_timeout = SESSION
        if login := self._options.login:
            client.set_user(login.username)
            client.set_password(self._password or "")
        if security := self._options.security:
            client.application_uri = self._uri
            policy, mode = f"SecurityPolicy{security.policy}", ua.MessageSecurityMode[security.mode]
            await client.set_security(
                getattr(security_policies, policy), self._own, self._key, None, self._server, mode
            )
        await client.connect()
        self._namespaces = await client.get_namespace_array()
        [limit] = await client.read_attributes([client.get_node(_MAX_NODES_PER_READ)])
        self._most_nodes = most if isinstance(most := _value_of("", limit), int) else 0
        return client

    async def _disconnect(self) -> None:
        if client := self._client:
            self._client = None
            with suppress(Exception):
                await asyncio.wait_for(client.disconnect(), GOODBYE)
            with suppress(Exception):
                client.disconnect_socket()

    async def _values(self, client: Client, nodes: Sequence[str]) -> dict[str, object]:
        found: dict[str, object] = {}
        known = {}
        for node in nodes:
            try:
                known[node] = client.get_node(self._numbered(node))
            except Unavailable as unknown:
                found[node] = unknown
        wanted, results, most = list(known.values()), [], self._most_nodes or len(nodes)
        for first in range(0, len(wanted), most):
            results += await client.read_attributes(wanted[first : first + most])
        return found | {node: _value_of(node, result) for node, result in zip(known, results, strict=True)}

    def _numbered(self, node: str) -> str:
        """A namespace's number may change when the server restarts, while its URI stays."""
        if not node.startswith("nsu="):
            return node
        uri, _, rest = node.removeprefix("nsu=").partition(";")
        if uri not in self._namespaces:
            raise Unavailable(f"the server has no namespace {uri}; it has {', '.join(self._namespaces)}")
        return f"ns={self._namespaces.index(uri)};{rest}"

    def _cause_of(self, error: Exception) -> str:
        name = type(error).__name__
        for starts, way_out in _WAYS_OUT.items():
            if name.startswith(starts):
                return f"{name}; {way_out}"
        if isinstance(error, OSError) and error.errno:
            return f"{error.strerror}; check the address, and that the server runs"
        cause = "it does not answer" if isinstance(error, TimeoutError) else str(error) or name
        if self._options.security:
            return f"{cause}; check the address, security, and that the server trusts this agent's certificate"
        return f"{cause}; check the address, and whether the server wants login or security"


def _value_of(node: str, result: Any) -> object:
    if result.StatusCode and not result.StatusCode.is_good():
        return Unavailable(f"the server says {result.StatusCode.name} of {node}")
    value = result.Value.Value if result.Value else None
    return value.Text if isinstance(value, ua.LocalizedText) else value


def _load(key: str, path: Path) -> bytes:
    """A certificate or a private key in PEM or DER, as DER."""
    der = serialization.Encoding.DER
    try:
        data = path.read_bytes()
        is_pem = b"-----BEGIN" in data
        if key != "key":
            certificate = (x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate)(data)
            return certificate.public_bytes(der)
        private = (serialization.load_pem_private_key if is_pem else serialization.load_der_private_key)(data, None)
        return private.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    except OSError as error:
        raise SettingError(key, f"cannot be read ({error.strerror}); check the path and its owner") from error
    except (TypeError, ValueError) as error:
        raise SettingError(key, "cannot be loaded; name a PEM or DER file with no passphrase") from error


def _application_uri(certificate: bytes) -> str:
    """A server refuses a client that calls itself anything other than its certificate does."""
    with suppress(x509.ExtensionNotFound, IndexError):
        extensions = x509.load_der_x509_certificate(certificate).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    raise SettingError("certificate", "has no URI in its subjectAltName, which OPC UA needs; make one that has")
