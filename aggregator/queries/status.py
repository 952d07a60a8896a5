"""How a task stands. The structs are also the JSON of `status --json` and of the API."""

import sqlite3
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aggregator.asking.spot_checks import RECENT, Accuracy, measure
from aggregator.config import Config
from aggregator.core.report import AgentFacts, AgentReport, Problem, Report, SensorsReport, TaskFacts
from aggregator.core.rounds.decisions import decision_of
from aggregator.core.session.health import STORED_AS, problems_in
from aggregator.store import path_of
from hb_runtime.store import state_files
from hb_runtime.store.plain import unpack
from protocol.public import Decision, timestamp

from .stored import latest_round, reading


class SensorStatus(Struct, frozen=True):
    """One sensor of an agent."""

    health: str
    age: float | None  # of its last value, in seconds
    last_value: str | None  # when that came


class AgentStatus(AgentFacts, frozen=True, kw_only=True):
    """One agent of a task."""

    last_contact: str
    sensors: dict[str, SensorStatus]


class Status(TaskFacts, frozen=True, kw_only=True):
    """One task, from its report and its store."""

    running: bool
    plc_fault: str | None
    classes: tuple[str, ...]
    decision: Decision | None
    labels: int
    labels_by_class: dict[str, int]
    open_questions: int
    spot_checks: int
    accuracy: Accuracy | None
    agents: dict[str, AgentStatus]
    problems: list[Problem]


def status_of(config: Config, task: str, live: Report | None = None) -> Status:
    """Inside the gateway, `live` is the task's report, which a full disk cannot age."""
    settings, path = config.tasks[task], path_of(config.state_dir, task)
    running = bool(live) or state_files.in_use(path)
    with reading(config, task) as db:
        report = live or replace(_stored_report(db), fault=state_files.fault_of(path))
        last = latest_round(db)
        by_class = dict(db.execute("SELECT truth, count(*) FROM standing_labels GROUP BY truth"))
        checks = db.execute(
            "SELECT decision, truth FROM standing_labels AS label JOIN rounds ON rounds.number = label.round "
            "WHERE spot_check ORDER BY label.number DESC LIMIT ?",
            (RECENT,),
        ).fetchall()[::-1]
        labels = db.execute("SELECT max(number) FROM labels").fetchone()[0] or 0
        questions = db.execute("SELECT count(*) FROM rounds WHERE open_until IS NOT NULL").fetchone()[0]
    report = replace(report, rounds=max(report.rounds, last.count if last else 0))
    if report.configured_budget != settings.budget:
        report = replace(report, budget=str(settings.budget))
    if not running:
        gone = {name: replace(agent, online=False) for name, agent in report.agents.items()}
        report = replace(report, serving=False, span=None, faults={}, agents=gone)
    return Status(
        **_fields(report, TaskFacts),
        running=running,
        plc_fault=report.faults.get("plc"),
        classes=settings.classes,
        decision=decision_of(last) if last else None,
        labels=labels,
        labels_by_class={name: by_class.get(name, 0) for name in settings.classes},
        open_questions=questions,
        spot_checks=len(checks),
        accuracy=measure(checks, settings.classes),
        agents={
            name: _agent(agent, report.health.get(name, SensorsReport()), last.wall if last else 0.0)
            for name, agent in report.agents.items()
        },
        problems=_problems(report) if running else [Problem("gateway", "the gateway is not running")],
    )


def _fields(struct: Struct, base: type[Struct]) -> dict[str, Any]:
    return {name: getattr(struct, name) for name in base.__struct_fields__}


def _stored_report(db: sqlite3.Connection) -> Report:
    rows = db.execute("SELECT name, data FROM named WHERE name = 'status' OR name GLOB ?", (f"{STORED_AS}*",))
    try:
        stored = {name: unpack(data) for name, data in rows}
    except ValueError as error:
        raise msgspec.DecodeError(str(error)) from error
    report = stored.pop("status", {})
    return msgspec.convert(report | {"health": {name.removeprefix(STORED_AS): stored[name] for name in stored}}, Report)


def _problems(report: Report) -> list[Problem]:
    if not report.serving:  # then nothing is known of the agents
        return [Problem("broker", "the gateway has no link to the broker"), *problems_in({}, {}, report.fault)]
    online = {name: agent.online for name, agent in report.agents.items()}
    return list(problems_in(online, report.health, report.fault, report.faults))


def _agent(agent: AgentReport, report: SensorsReport, now: float) -> AgentStatus:
    """A sensor that gives no values grows older until `now`. Any other has given one since, at an unknown time."""
    sensors = {}
    for name, (health, age) in report.sensors.items():
        waited = max(0.0, now - report.wall) if health in ("silent", "unreadable", "disconnected") else 0.0
        sensors[name] = SensorStatus(
            health if agent.online else "unknown",
            None if age is None else round(age + waited, 1),
            None if age is None else timestamp(max(0.0, report.wall - age)),
        )
    return AgentStatus(**_fields(agent, AgentFacts), last_contact=timestamp(agent.last_contact), sensors=sensors)
