"""Reading what a request brings. A mistake in it is an HTTPException."""

from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request

from protocol import limits

NAME_COOKIE = "hb_name"
BODY_BYTES = 16_384  # an answer or a token is a few hundred


async def body_of(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            raise HTTPException(413, f"the body is over {BODY_BYTES} bytes")
    return body


def name_of(request: Request) -> str | None:
    """Who this is, as Home Assistant says or as they said when they logged in."""
    given = request.headers.get("x-remote-user-display-name", "").encode("latin-1").decode(errors="replace")
    return (given or unquote(request.cookies.get(NAME_COOKIE, "")))[: limits.NAME_LENGTH].strip() or None


def root_of(request: Request) -> str:
    """The way up to the first page. Every link is relative, so that it stays inside a proxy's sub-path."""
    return "../" * (request.scope["path"].count("/") - 1) or "./"


def whole_number(text: str, name: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        raise HTTPException(400, f'{name}: "{text[:40]}" is not a whole number')
    return int(text)


def number_in(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name)
    return whole_number(text, name) if text else default
