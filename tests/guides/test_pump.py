"""The pump guide's configs, on a simulated pump whose values are in a real Modbus server."""

import math
import re
import struct

import numpy as np
import pytest

from tests.support.guides import GUIDES, config_in
from tests.support.machines import Plc
from tests.support.waiting import wait_until

DAY, START = 1440, 8 * 60  # minutes; a site begins at 08:00
SHIFT = range(6 * 60, 22 * 60)  # the pump stands still at night
SECONDS = np.arange(512) / 3200


def measure(random, minute, fault=None):
    """The PLC's registers from 10, and the vibration. The flow follows the demand, which follows the day."""
    if minute % DAY not in SHIFT:
        return [0] * 6, random.normal(0, 0.02, len(SECONDS))
    flow = 40 + 8 * math.sin(2 * math.pi * minute / DAY) + 3 * math.sin(minute / 37) + random.normal(0, 0.5)
    amps, bar = 8 + flow / 10, (6 - flow**2 / 1000) * (0.9 if fault == "impeller" else 1)
    x = random.normal(0, 0.15, len(SECONDS))
    for size, hertz in (0.4 + flow / 400, 48.5), (0.2, 291):  # the shaft, and its six vanes
        x += size * np.sin(2 * np.pi * (hertz * SECONDS + random.random()))
    if fault == "bearing":  # 148 knocks a second, each of which rings at 1200 Hz
        since = (SECONDS + random.random()) % (1 / 148)
        x += np.exp(-1500 * since) * np.sin(2 * np.pi * 1200 * since)
    floats = struct.unpack(">4H", struct.pack(">2f", random.normal(amps, 0.1), random.normal(bar, 0.03)))
    return [1, *floats, round(10 * random.normal(flow, 0.3))], x


@pytest.fixture
def plc(keep):
    return keep(Plc({10: [0] * 6, 100: [0, 0]}))


def config(name, plc):
    return config_in("pump.md", name).replace("tcp://plc:502", plc.url)


class Pump:
    """Runs the guide's site minute by minute. Nobody answers anything."""

    def __init__(self, site, plc):
        self._site, self._plc, self._random, self._minute = site, plc, np.random.default_rng(0), START
        site.gateway(config("gateway.toml", plc))
        # One read for each round is enough, and a busy machine must not make the PLC seem down.
        site.agent(config("agent.toml", plc).replace("register =", 'every = "1m", timeout = "1m", register ='))

    def run(self, minutes, fault=None):
        """The state in each minute."""
        states = []
        for _ in range(minutes):
            self._minute += 1
            registers, x = measure(self._random, self._minute, fault)
            self._plc.set(10, registers)
            self._site.publish("pump-1/vibration", {"x": x.round(3).tolist()})
            self._site.run(60)
            states.append(self._site.last("state"))
        return states


@pytest.mark.timeout(900)
def test_faults_that_were_never_taught_are_raised_and_a_healthy_pump_is_not(site, plc):
    pump = Pump(site, plc)
    assert set(pump.run(2 * DAY + 30)[5:]) == {"ok"}
    for fault, text in ("bearing", "vib.band_800_1600 of pump is high"), ("impeller", "bar of pump is low"):
        assert set(pump.run(45, fault)[30:]) == {"failing"}
        assert site.last("alarm")["text"].startswith(text)
        assert set(pump.run(45)[30:]) == {"ok"}
    assert site.all("question") == []
    assert plc.writes() == []  # only a live gateway writes to a machine


def test_the_guide_works_live_from_the_checks_to_the_plc(plc, programs, broker, client):
    guide = (GUIDES / "pump.md").read_text("utf-8")
    [limit] = re.findall(r"^rule\.limit = .*", guide, re.M)
    gateway, agent = (
        config(name, plc).replace("mqtt://localhost", broker.url) for name in ("gateway.toml", "agent.toml")
    )
    programs.write("gateway.toml", "web = false", gateway, 'deadline = "1m"')  # for a busy machine
    programs.write("agent.toml", agent, limit)
    registers, x = measure(np.random.default_rng(0), START)
    plc.set(10, registers)
    client.publish("pump-1/vibration", {"x": x.tolist()}, retain=True)
    assert "vib.band_800_1600" in programs.run("edge-agent", "check", "--wait", "2m").stdout
    assert "the registers are there" in programs.run("hb-aggregator", "check").stdout

    programs.start("hb-aggregator", "run")
    programs.start("edge-agent", "run")
    wait_until(lambda: client.all("hb/pump-1/state"))
    wait_until(lambda: len(client.trigger("pump-1")["votes"]) == 1)
    assert "commissioning" in programs.run("hb-aggregator", "alarm").stdout
    wait_until(lambda: client.trigger("pump-1") and plc.get(100) == [1])
    client.publish("pump-1/vibration", {"x": (4 * x).tolist()})
    wait_until(lambda: client.trigger("pump-1") and plc.get(100) == [2])
