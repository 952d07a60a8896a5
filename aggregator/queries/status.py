"""How a task stands."""

import sqlite3
from typing import Any

import msgspec

from aggregator.asking import spot_checks
from aggregator.config import Config
from aggregator.core.rounds.decisions import decision_of
from aggregator.store import path_of
from hb_runtime.store import state_files
from hb_runtime.store.plain import unpack
from protocol import public

from .health import stored_reports, with_health
from .labels import count
from .stored import reading, rounds

_NOT_YET_RUN: dict[str, Any] = {
    "serving": False,
    "rounds": 0,
    "state": None,
    "budget_left": None,
    "paused": False,
    "agents": {},
    "span": None,
    "clusters": [],
    "left_out": [],
    "max_miss_rate": {},
    "dropped": {},
    "fault": None,
    "plc_fault": None,
}


def status_of(config: Config, task: str, live: dict[str, Any] | None = None, *, latest: bool = True) -> dict[str, Any]:
    """One task's part of `status --json`. Inside the gateway, `live` is its report, which a full disk cannot age."""
    settings, path = config.tasks[task], path_of(config.state_dir, task)
    running = bool(live) or state_files.in_use(path)
    with reading(config, task, latest=latest) as db:
        report: dict[str, Any] = _NOT_YET_RUN | (live or _stored_report(db) | {"fault": state_files.fault_of(path)})
        last = next(rounds(db, "ORDER BY number DESC LIMIT 1"), None)
        by_class = dict(db.execute("SELECT truth, count(*) FROM standing_labels GROUP BY truth"))
        checks = db.execute(
            "SELECT decision, truth FROM standing_labels AS label JOIN rounds ON rounds.number = label.round "
            "WHERE spot_check ORDER BY label.number DESC LIMIT ?",
            (spot_checks.RECENT,),
        ).fetchall()[::-1]
        labels = count(db)
        questions = db.execute("SELECT count(*) FROM rounds WHERE open_until IS NOT NULL").fetchone()[0]
        health = report.pop("health") if "health" in report else stored_reports(db)
    report.pop("latency", None)
    was_configured = report.pop("configured_budget", None)
    status = report | {
        "running": running,
        "serving": running and report["serving"],
        "span": report["span"] if running else None,
        "plc_fault": report["plc_fault"] if running else None,
        "classes": list(settings.classes),
        "rounds": max(report["rounds"], last.count if last else 0),
        "decision": msgspec.to_builtins(decision_of(last)) if last else None,
        "labels": labels,
        "labels_by_class": {name: by_class.get(name, 0) for name in settings.classes},
        "open_questions": questions,
        "budget": report["budget"] if was_configured == settings.budget else str(settings.budget),
        "spot_checks": len(checks),
        "accuracy": spot_checks.measure(checks, settings.classes),
        "agents": {name: _agent(agent, running) for name, agent in report["agents"].items()},
    }
    return with_health(status, health, last.wall if last else 0.0)


def _stored_report(db: sqlite3.Connection) -> dict[str, Any]:
    stored = db.execute("SELECT data FROM named WHERE name = 'status'").fetchone()
    try:
        return dict(unpack(stored[0])) if stored else {}
    except ValueError as error:
        raise msgspec.DecodeError(str(error)) from error


def _agent(stored: dict[str, Any], running: bool) -> dict[str, Any]:
    return stored | {"online": running and stored["online"], "last_contact": public.timestamp(stored["last_contact"])}
