"""Real Modbus and OPC UA servers on loopback, and serial ports made of pseudo-terminals."""

import asyncio
import os
import pty
import select
import threading
import tty

from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from .ports import free_port


class InThread:
    """An event loop on a thread of its own."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()


class Plc(InThread):
    """A Modbus server. `holding` gives runs of registers by their first address, and there are holes between them."""

    def __init__(self, holding, units=(1,), serial=None, framer=FramerType.SOCKET):
        super().__init__()
        self.port, self._serial, self._framer = free_port(), serial, framer
        self.url = f"tcp://127.0.0.1:{self.port}"
        self._holding, self._units, self._server = holding, units, None
        self.requests, self.connections = [], 0
        self.start()

    def start(self):
        self.run(self._start())

    def stop(self):
        if self._server:
            self.run(self._server.shutdown())
        self._server = None

    def close(self):
        self.stop()
        super().close()

    def get(self, first, count=1):
        return list(self.run(self._server.async_getValues(self._units[0], 3, first, count)))

    def set(self, first, words):
        self.run(self._server.async_setValues(self._units[0], 16, first, words))

    def writes(self):
        return [(each.address, list(each.registers)) for each in list(self.requests) if each.function_code == 16]

    async def _start(self):
        def device(unit):
            bits = [[SimData(0, values=[on, not on] * 8, datatype=DataType.BITS)] for on in (True, False)]
            holding = [SimData(at, values=words, datatype=DataType.REGISTERS) for at, words in self._holding.items()]
            return SimDevice(unit, (*bits, holding, [SimData(0, values=[100 + unit], datatype=DataType.REGISTERS)]))

        devices = [device(unit) for unit in self._units]
        options = {"trace_pdu": self._note, "trace_connect": self._count, "ignore_missing_devices": True}
        if self._serial:
            self._server = ModbusSerialServer(devices, port=self._serial, baudrate=19200, **options)
        else:
            self._server = ModbusTcpServer(devices, address=("127.0.0.1", self.port), framer=self._framer, **options)
        await self._server.serve_forever(background=True)

    def _note(self, sending, pdu):
        if not sending:
            self.requests.append(pdu)
        return pdu

    def _count(self, connected):
        self.connections += connected


class Port:
    """A serial port at `path`, with the device's end of it."""

    def __init__(self, path):
        self.path = path
        self.plug_in()

    def plug_in(self):
        self.far, self._near = pty.openpty()
        tty.setraw(self._near)
        self.path.symlink_to(os.ttyname(self._near))

    def send(self, data):
        os.write(self.far, data)

    def close(self):
        if self.path.is_symlink():
            self.path.unlink()
            os.close(self.far)
            os.close(self._near)


class Cable:
    """Two serial ports, joined."""

    def __init__(self, folder):
        self.ends, self._closing = (Port(folder / "tty0"), Port(folder / "tty1")), False
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        other = {self.ends[0].far: self.ends[1], self.ends[1].far: self.ends[0]}
        while not self._closing:
            for ready in select.select(list(other), [], [], 0.05)[0]:
                other[ready].send(os.read(ready, 4096))

    def close(self):
        self._closing = True
        self._thread.join()
        for end in self.ends:
            end.close()
