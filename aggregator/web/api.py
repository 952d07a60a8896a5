"""The JSON API, as docs/topics.md describes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aggregator import queries
from aggregator.client import explaining
from aggregator.core.rounds.decisions import decision_of
from aggregator.queries import labels
from aggregator.queries.advice import Advice, advise
from protocol import public
from protocol.errors import BadMessage

from .gateway import Gateway
from .requests import body_of, name_of, number_in

LABELS = 100  # in one reply
_REFUSALS = {"unknown-round": 404, "too-old": 410, "not-stored": 503, "busy": 503}


def as_json(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, media_type="application/json")


def routes(gateway: Gateway) -> list[Route]:
    def get(path: str, read: Callable[..., object], *, asks_agents: bool = False) -> Route:
        def respond(request: Request, **parts: str) -> Response:
            return as_json(read(gateway, request, **parts))

        return gateway.route(f"/api/tasks{path}", respond, asks_agents=asks_agents)

    return [
        get("", lambda *_: {"tasks": gateway.statuses()}),
        get("/{task}", _task),
        get("/{task}/questions", lambda *_, task: {"questions": queries.open_questions(gateway.config, task)}),
        get("/{task}/labels", _labels),
        get("/{task}/rounds/{round}", _round),
        get("/{task}/rounds/{round}/why", _why, asks_agents=True),
        get("/{task}/sensors", _sensors, asks_agents=True),
        Route("/api/tasks/{task}/answers", partial(_answer, gateway), methods=["POST"]),
    ]


def _task(gateway: Gateway, _request: Request, task: str) -> object:
    status = gateway.status(task)
    with gateway.store(task) as db:
        recent = labels.recent(db)
    problems = [Advice("problem", each.text) for each in status.problems]
    confusion = labels.confusion(recent).most_common()
    return msgspec.to_builtins(status) | {
        "advice": [each._asdict() for each in (*problems, *advise(status, recent))],
        "confusion": [{"label": truth, "decision": decision, "count": n} for (truth, decision), n in confusion],
    }


def _labels(gateway: Gateway, request: Request, task: str) -> object:
    with gateway.store(task) as db:
        found = labels.latest(db, LABELS, number_in(request, "before", labels.LAST))
    return {"labels": [_label(each) for each in found]}


def _round(gateway: Gateway, _request: Request, task: str, round: str) -> object:
    stored = gateway.round(task, round)
    with gateway.store(task) as db:
        truth = labels.truth_of(db, stored.number)
    agents = {
        name: {
            "probabilities": dict(zip(stored.detail.classes, cast.probs, strict=True)),
            "weight": cast.weight,
            "exploring": cast.exploring,
            "left_out": name in stored.detail.left_out,
        }
        for name, cast in stored.detail.votes.items()
    }
    return msgspec.to_builtins(decision_of(stored)) | {"agents": agents, "label": truth}


def _why(gateway: Gateway, _request: Request, task: str, round: str) -> object:
    return explaining.why(gateway.config, task, gateway.round(task, round))


def _sensors(gateway: Gateway, _request: Request, task: str) -> object:
    return {"agents": explaining.what_matters(gateway.config, task)}


async def _answer(gateway: Gateway, request: Request) -> Response:
    task = gateway.known(request.path_params["task"])
    try:
        answer = public.parse_answer(await body_of(request))
    except BadMessage as bad:
        return as_json(public.Receipt(False, "malformed", error=str(bad)), 400)
    answer.by = answer.by or name_of(request)
    receipt = msgspec.structs.replace(await gateway.answer(task, answer), id=answer.id)
    return as_json(receipt, 200 if receipt.ok else _REFUSALS.get(receipt.status, 400))


def _label(label: labels.Labelled) -> dict[str, Any]:
    round = label.round
    return {
        "number": label.number,
        "round": round.number,
        "time": public.timestamp(round.wall),
        "key": round.key,
        "class": label.truth,
        "decision": round.decision,
        "spot_check": label.spot_check,
    }
