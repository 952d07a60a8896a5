"""The nodes of an OPC UA server."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from edge_agent.features.sensor import Sensor
from hb_runtime.config_file import SettingError
from hb_runtime.devices import require
from hb_runtime.environment import Environment
from hb_runtime.mqtt.broker import Login
from protocol.durations import Duration

from .device import DeviceInput, DeviceOptions, merged

if TYPE_CHECKING:
    from .opcua_session import Session

PORT = 4840
_NODE = re.compile(r"(ns=\d{1,5};|nsu=[^;]+;)?(i=\d{1,10}|s=.+|g=[0-9A-Fa-f-]{36}|b=.+)")


class Security(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds a sensor's `security`: the files by which the agent and the server know each other."""

    certificate: str
    key: str
    server_certificate: str
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    mode: Literal["SignAndEncrypt", "Sign"] = "SignAndEncrypt"


class OpcUaOptions(DeviceOptions, kw_only=True, frozen=True):
    """Holds the keys of an `opcua` sensor."""

    opcua: str
    node: str
    login: Login | None = None
    security: Security | None = None
    timeout: Duration | None = None

    @property
    def url(self) -> str:
        """With its port. Raises ValueError."""
        with suppress(ValueError):
            url = urlsplit(self.opcua)
            if url.scheme == "opc.tcp" and url.hostname and "@" not in url.netloc:
                return (url if url.port else url._replace(netloc=f"{url.netloc}:{PORT}")).geturl()
        raise SettingError("opcua", 'not an address; write "opc.tcp://plc:4840", with any user and password in login')

    @property
    def source(self) -> Hashable:
        return self.url

    def check(self, folder: Path) -> None:
        super().check(folder)
        if self.url and not _NODE.fullmatch(self.node):
            raise SettingError("node", 'not a node id; write one such as "ns=2;s=Pump.Speed" or "ns=3;i=1001"')


class OpcUaInput(DeviceInput[OpcUaOptions]):
    """Reads the nodes of all the sensors on one server, in one session and one request."""

    OPTIONS = OpcUaOptions
    _session: "Session"

    def __init__(self, options: OpcUaOptions, folder: Path, env: Environment) -> None:
        super().__init__(options, folder, env)
        require("asyncua", "opcua")

    def add(self, sensor: Sensor, options: OpcUaOptions) -> None:
        from .opcua_session import Session

        super().add(sensor, options)
        self._options = merged(self._options, options, "login", "security", "timeout")
        self._session = Session(self._options, self._folder)

    def read(self, wanted: Sequence[OpcUaOptions]) -> list[object]:
        found = self._session.read(list(dict.fromkeys(options.node for options in wanted)))
        return [found[options.node] for options in wanted]

    def close(self) -> None:
        self._session.close()
