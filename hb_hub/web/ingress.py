"""The page inside Home Assistant. The Supervisor passes requests on once Home Assistant has logged the user in."""

from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aggregator.config import Web

SUPERVISOR = "172.30.32.2"
WEB = Web("0.0.0.0", 8099)  # the add-on's own container; config.yaml maps no port out of it

_OWN_HOST = "localhost"


class Ingress:
    """Turns everybody away but the Supervisor. For it, any Host is ours, and Home Assistant may frame the page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("client") or [None])[0] != SUPERVISOR:
            await PlainTextResponse("open this page in Home Assistant\n", 403)(scope, receive, send)
            return
        headers = MutableHeaders(scope=scope)
        asked = {headers.get(name, "").lower() for name in ("host", "x-forwarded-host")} - {""}
        if origin := headers.get("origin"):
            if origin.partition("://")[2].lower() not in asked:
                await PlainTextResponse("requests from other sites are refused\n", 403)(scope, receive, send)
                return
            del headers["origin"]
        headers["host"] = _OWN_HOST

        async def send_framed(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply = MutableHeaders(scope=message)
                if policy := reply.get("content-security-policy"):
                    reply["content-security-policy"] = policy.replace("ancestors 'none'", "ancestors 'self'")
            await send(message)

        await self._app(scope, receive, send_framed)
