"""Messages as MessagePack: `[version, [kind, field, ...]]`."""

from typing import Any

import msgspec

from . import limits
from .errors import BadMessage, OtherVersion
from .messages import BetweenGateways, FromAgent, Message, ToAgent
from .release import RELEASE

VERSION = 2


def encode(message: Message) -> bytes:
    return _ENCODER.encode((VERSION, message))


def from_agent(payload: bytes) -> FromAgent:
    return _decode(payload, _FROM_AGENT)  # type: ignore[no-any-return]


def to_agent(payload: bytes) -> ToAgent:
    return _decode(payload, _TO_AGENT)  # type: ignore[no-any-return]


def between_gateways(payload: bytes) -> BetweenGateways:
    return _decode(payload, _BETWEEN_GATEWAYS)  # type: ignore[no-any-return]


def check_size(payload: bytes) -> None:
    if len(payload) > limits.MESSAGE_BYTES:
        raise BadMessage("oversize", f"it is too long; the limit is {limits.MESSAGE_BYTES} bytes")


class _Envelope(msgspec.Struct, array_like=True):
    """Reads the version. It walks over the rest without building it, so a false length cannot allocate memory."""

    version: int


_ENVELOPE = msgspec.msgpack.Decoder(_Envelope)
_ENCODER = msgspec.msgpack.Encoder()
_FROM_AGENT, _TO_AGENT, _BETWEEN_GATEWAYS = (
    msgspec.msgpack.Decoder(tuple[int, kinds])  # type: ignore[valid-type]
    for kinds in (FromAgent, ToAgent, BetweenGateways)
)


def _decode(payload: bytes, decoder: msgspec.msgpack.Decoder[Any]) -> Any:
    check_size(payload)
    try:
        version = _ENVELOPE.decode(payload).version
        if version == VERSION:
            return decoder.decode(payload)[1]
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise BadMessage("malformed", str(error)) from error
    older = "the program that sent it" if version < VERSION else "this program"
    raise OtherVersion(
        "unknown-version", f"it has wire version {version}, and release {RELEASE} speaks {VERSION}; upgrade {older}"
    )
