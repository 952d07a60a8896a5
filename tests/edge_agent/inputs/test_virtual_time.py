"""Inputs in a site: they follow its time, and share their calls."""

import subprocess
import sys
import threading

from hb_runtime import plugins
from tests.support.programs import OFFICE

CHIP = """
calls, readings = [], []

def read():
    calls.append(len(calls))
    return {"t": len(calls), "h": -len(calls)}

def spy(reading):
    readings.append(reading)

def seen():
    return calls, readings
"""
SPIED = '[agent.desk]\ntask = "office"\nrule.spy = { python = "chip:spy" }\n'


def start(site, text):
    """Returns the agents' program, and the lists of the chip's calls and of the first agent's readings."""
    (site.folder / "chip.py").write_text(CHIP)
    site.gateway(OFFICE)
    return site.agent(SPIED + text), *plugins.load("chip:seen", site.folder)()


def test_the_clock_follows_the_site(site):
    _, _, readings = start(site, 'sensor.hour = { clock = "hour" }\nsensor.day = { clock = "weekday" }')
    site.run(86_400 + 5400)
    site.trigger()
    assert readings[-1] == {"hour": 9.5, "day": 1}


def test_a_file_is_polled_on_the_sites_time_and_in_no_thread(site):
    threads = set(threading.enumerate())
    (site.folder / "f").write_text("10")
    _, _, readings = start(site, 'sensor.x = { file = "f", every = "1m", window = "1h", stats = ["mean", "count"] }')
    site.run(1799)
    (site.folder / "f").write_text("30")
    site.run(1800)
    site.trigger()
    assert (round(readings[-1]["x.mean"]), readings[-1]["x.count"]) == (20, 60)
    assert set(threading.enumerate()) <= threads


def test_a_function_is_called_once_for_all_its_fields_in_every_agent_until_they_stop(site):
    program, calls, readings = start(
        site,
        """
        sensor.t = { python = "chip:read", field = "t", every = "10s" }
        sensor.h = { python = "chip:read", field = "h", every = "10s" }
        sensor.slow = { python = "chip:read", field = "t", every = "30s" }
        [agent.hall]
        task = "office"
        sensor.h = { python = "chip:read", field = "h", every = "10s" }
        """,
    )
    site.run(55)
    assert list(site.trigger()["votes"]) == ["desk", "hall"]
    assert readings[-1] == {"t": 6, "h": -6, "slow": 4}
    site.world.stop(program)
    site.run(60)
    assert len(calls) == 6


def test_a_field_that_is_absent_leaves_the_others_and_is_logged_once(site, caplog):
    text = 'sensor.t = { python = "chip:read", field = "t" }\nsensor.p = { python = "chip:read", field = "p" }'
    _, _, readings = start(site, text)
    site.run(9.5)
    site.trigger()
    assert readings[-1] == {"t": 10}
    assert caplog.text.count('sensor p: there is no field "p"') == 1


def test_a_kind_is_imported_only_when_a_sensor_needs_it():
    code = """
import sys, pathlib, edge_agent.cli, edge_agent.run, edge_agent.inputs
edge_agent.inputs.parse_sensor({"mqtt": "t"}, pathlib.Path())
print(*(kind for kind in edge_agent.inputs.KINDS if f"edge_agent.inputs.{kind}" in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "mqtt\n"
