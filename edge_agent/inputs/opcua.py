"""The nodes of an OPC UA server."""

from collections.abc import Sequence

from edge_agent.features.sensor import Sensor
from hb_runtime.devices import require

from .device import DeviceInput
from .opcua_options import OpcUaOptions


class OpcUaInput(DeviceInput[OpcUaOptions]):
    """Reads the nodes of all the sensors on one server, in one session."""

    OPTIONS = OpcUaOptions
    SHARED = ("login", "security", "plain_password", "timeout")

    def add(self, sensor: Sensor, options: OpcUaOptions) -> None:
        require("asyncua", "opcua")
        from .opcua_session import Session

        super().add(sensor, options)
        self._session = Session(self._options, self._folder)

    def read(self, wanted: Sequence[OpcUaOptions]) -> list[object]:
        found = self._session.read(list(dict.fromkeys(options.node for options in wanted)))
        return [found[options.node] for options in wanted]

    def close(self) -> None:
        self._session.close()
