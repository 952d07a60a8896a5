"""The nodes of an OPC UA server."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from edge_agent.features.sensor import Sensor
from hb_runtime.devices import require
from hb_runtime.environment import Environment

from .device import DeviceInput, merged
from .opcua_options import OpcUaOptions

if TYPE_CHECKING:
    from .opcua_session import Session


class OpcUaInput(DeviceInput[OpcUaOptions]):
    """Reads the nodes of all the sensors on one server, in one session."""

    OPTIONS = OpcUaOptions
    _session: "Session"

    def __init__(self, options: OpcUaOptions, folder: Path, env: Environment) -> None:
        super().__init__(options, folder, env)
        require("asyncua", "opcua")

    def add(self, sensor: Sensor, options: OpcUaOptions) -> None:
        from .opcua_session import Session

        super().add(sensor, options)
        self._options = merged(self._options, options, "login", "security", "plain_password", "timeout")
        self._session = Session(self._options, self._folder)

    def read(self, wanted: Sequence[OpcUaOptions]) -> list[object]:
        found = self._session.read(list(dict.fromkeys(options.node for options in wanted)))
        return [found[options.node] for options in wanted]

    def close(self) -> None:
        self._session.close()
