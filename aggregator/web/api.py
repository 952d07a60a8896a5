"""The JSON API, as docs/topics.md describes it."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aggregator import queries
from aggregator.client import explaining
from aggregator.core.records import Round
from aggregator.core.rounds.decisions import decision_of
from aggregator.queries import labels
from aggregator.queries.advice import Advice, advise
from aggregator.queries.stored import round_numbered
from protocol import public
from protocol.errors import BadMessage

from .gateway import Gateway
from .requests import body_of, name_of, number_in, whole_number

LABELS = 100  # in one reply
_REFUSALS = {"unknown-round": 404, "too-old": 410, "not-stored": 503, "busy": 503}


def as_json(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, media_type="application/json")


class Api:
    """Answers the routes of the JSON API."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.routes = [
            Route("/api/tasks", self._tasks),
            Route("/api/tasks/{task}", self._about_task(self._task)),
            Route("/api/tasks/{task}/questions", self._about_task(self._questions)),
            Route("/api/tasks/{task}/labels", self._about_task(self._labels)),
            Route("/api/tasks/{task}/rounds/{round}", self._about_task(self._round)),
            Route("/api/tasks/{task}/rounds/{round}/why", self._from_agents(self._why)),
            Route("/api/tasks/{task}/sensors", self._from_agents(self._sensors)),
            Route("/api/tasks/{task}/answers", self._answer, methods=["POST"]),
        ]

    def _about_task(self, read: Callable[[Request, str], object]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            task = self._gateway.known(request.path_params["task"])
            return await self._gateway.read(lambda: as_json(read(request, task)))

        return endpoint

    def _from_agents(self, ask: Callable[[Request, str], object]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            task = self._gateway.known(request.path_params["task"])
            return await self._gateway.ask(lambda: as_json(ask(request, task)))

        return endpoint

    def _why(self, request: Request, task: str) -> object:
        return explaining.why(self._gateway.config, task, self._stored_round(request, task))

    def _sensors(self, _request: Request, task: str) -> object:
        return {"agents": explaining.what_matters(self._gateway.config, task)}

    def _stored_round(self, request: Request, task: str) -> Round:
        number = whole_number(request.path_params["round"], "round")
        with self._gateway.store(task) as db:
            if round := round_numbered(db, number):
                return round
        raise HTTPException(404, f"round {number} is not stored")

    async def _tasks(self, _request: Request) -> Response:
        gateway = self._gateway
        return await gateway.read(lambda: as_json({"tasks": {t: gateway.status(t) for t in gateway.config.tasks}}))

    def _task(self, _request: Request, task: str) -> object:
        status = self._gateway.status(task)
        with self._gateway.store(task) as db:
            recent = labels.recent(db)
        problems = [Advice("problem", each.text) for each in status.problems]
        confusion = labels.confusion(recent).most_common()
        return msgspec.to_builtins(status) | {
            "advice": [each._asdict() for each in (*problems, *advise(status, recent))],
            "confusion": [{"label": truth, "decision": decision, "count": n} for (truth, decision), n in confusion],
        }

    def _questions(self, _request: Request, task: str) -> object:
        return {"questions": queries.open_questions(self._gateway.config, task)}

    def _labels(self, request: Request, task: str) -> object:
        with self._gateway.store(task) as db:
            found = labels.latest(db, LABELS, number_in(request, "before", labels.LAST))
        return {"labels": [_label(each) for each in found]}

    def _round(self, request: Request, task: str) -> object:
        round = self._stored_round(request, task)
        with self._gateway.store(task) as db:
            truth = labels.truth_of(db, round.number)
        agents = {
            name: {
                "probabilities": dict(zip(round.detail.classes, cast.probs, strict=True)),
                "weight": cast.weight,
                "exploring": cast.exploring,
                "left_out": name in round.detail.left_out,
            }
            for name, cast in round.detail.votes.items()
        }
        return msgspec.to_builtins(decision_of(round)) | {"agents": agents, "label": truth}

    async def _answer(self, request: Request) -> Response:
        task = self._gateway.known(request.path_params["task"])
        try:
            answer = public.parse_answer(await body_of(request))
        except BadMessage as bad:
            return as_json(public.Receipt(False, "malformed", error=str(bad)), 400)
        answer.by = answer.by or name_of(request)
        receipt = msgspec.structs.replace(await self._gateway.answer(task, answer), id=answer.id)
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
