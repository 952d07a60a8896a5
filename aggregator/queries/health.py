"""The sensors' health and the task's problems, as `status` gives them."""

import sqlite3
from collections.abc import Mapping
from typing import Any

import msgspec

from aggregator.core.session.health import STORED_AS, Problem, SensorsReport, problems_in
from hb_runtime.store.plain import unpack
from protocol import public

Reports = Mapping[str, SensorsReport]


def stored_reports(db: sqlite3.Connection) -> Reports:
    rows = db.execute("SELECT name, data FROM named WHERE name GLOB ?", (f"{STORED_AS}*",))
    try:
        return {name.removeprefix(STORED_AS): msgspec.convert(unpack(data), SensorsReport) for name, data in rows}
    except ValueError as error:
        raise msgspec.DecodeError(str(error)) from error


def with_health(status: dict[str, Any], reports: Reports, now: float) -> dict[str, Any]:
    """`now` is the latest wall time that the gateway is known to have seen."""
    agents = {
        name: agent
        | {"sensors": _sensors(reports.get(name, SensorsReport()), agent["online"], now)}
        | {"capabilities": list(reports.get(name, SensorsReport()).capabilities)}
        for name, agent in status["agents"].items()
    }
    if not status["running"]:
        problems = [Problem("gateway", "the gateway is not running")]
    elif not status["serving"]:  # then nothing is known of the agents
        problems = [Problem("broker", "the gateway has no link to the broker"), *problems_in({}, {}, status["fault"])]
    else:
        online = {name: each["online"] for name, each in agents.items()}
        problems = list(problems_in(online, reports, status["fault"], status["plc_fault"]))
    return status | {"agents": agents, "problems": msgspec.to_builtins(problems)}


def _sensors(report: SensorsReport, online: bool, now: float) -> dict[str, dict[str, Any]]:
    """A sensor that gives no values grows older. Any other has given one since, at a time that is not known here."""
    sensors = {}
    for name, (health, age) in report.sensors.items():
        waited = max(0.0, now - report.wall) if health in ("silent", "unreadable") else 0.0
        sensors[name] = {
            "health": health if online else "unknown",
            "age": None if age is None else round(age + waited, 1),
            "last_value": None if age is None else public.timestamp(max(0.0, report.wall - age)),
        }
    return sensors
