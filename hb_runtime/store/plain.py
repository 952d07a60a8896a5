"""Plain data to bytes and back: MessagePack, with numeric numpy arrays as an extension, and a checksum."""

import zlib
from typing import Any

import numpy as np
from msgspec import msgpack

_ARRAY = 1  # the extension's type code; its data is [dtype, shape, bytes]


def pack(value: Any) -> bytes:
    data = msgpack.encode(value, enc_hook=_pack_numpy)
    return data + zlib.crc32(data).to_bytes(4)


def is_intact(data: object) -> bool:
    return isinstance(data, bytes) and len(data) > 4 and zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]


def unpack(data: bytes) -> Any:
    """Raises ValueError."""
    if not is_intact(data):
        raise ValueError("a checksum is wrong")
    return msgpack.decode(data[:-4], ext_hook=_unpack_array)


def _pack_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return msgpack.Ext(_ARRAY, msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} is not plain data")


def _unpack_array(_code: int, data: memoryview) -> Any:
    dtype, shape, raw = msgpack.decode(data)
    return np.frombuffer(raw, dtype).reshape(shape).copy()
