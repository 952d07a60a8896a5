"""The keys of an `opcua` sensor."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hb_runtime.config_file import SettingError, split_url
from hb_runtime.mqtt.broker import Login
from protocol.durations import Duration

from .device import DeviceOptions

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

    SOURCE = ("url",)
    opcua: str
    node: str
    login: Login | None = None
    security: Security | None = None
    plain_password: bool | None = None
    timeout: Duration | None = None

    @property
    def url(self) -> str:
        """With its port. Raises ValueError."""
        if url := split_url(self.opcua, "opc.tcp"):
            return (url if url.port else url._replace(netloc=f"{url.netloc.rstrip(':')}:{PORT}")).geturl()
        raise SettingError("opcua", 'not an address; write "opc.tcp://plc:4840", with any user and password in login')

    def check(self, folder: Path) -> None:
        super().check(folder)
        if self.url and not _NODE.fullmatch(self.node):
            raise SettingError("node", 'not a node id; write one such as "ns=2;s=Pump.Speed" or "ns=3;i=1001"')
