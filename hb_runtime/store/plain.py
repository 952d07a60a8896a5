"""Plain data to bytes and back: MessagePack, with numeric numpy arrays as an extension, and a checksum."""

import zlib
from typing import Any

import msgpack
import numpy as np

_ARRAY = 1  # the extension's type code; its data is [dtype, shape, bytes]
_BUFFER = 1024  # bytes to start with; allocating msgpack's default of 256 KiB takes longer than the packing


def pack(value: Any) -> bytes:
    """For the one thread that owns the state."""
    data: bytes = _PACKER.pack(value)
    return data + zlib.crc32(data).to_bytes(4)


def is_intact(data: object) -> bool:
    return isinstance(data, bytes) and len(data) > 4 and zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]


def unpack(data: bytes) -> Any:
    """Raises ValueError."""
    if not is_intact(data):
        raise ValueError("a checksum is wrong")
    return msgpack.unpackb(data[:-4], ext_hook=_unpack_array, strict_map_key=False)


def _pack_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return msgpack.ExtType(_ARRAY, msgpack.packb((value.dtype.str, value.shape, value.tobytes()), buf_size=_BUFFER))
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} is not plain data")


_PACKER = msgpack.Packer(default=_pack_numpy, buf_size=_BUFFER)  # making one takes as long as packing a memo


def _unpack_array(_code: int, data: bytes) -> Any:
    dtype, shape, raw = msgpack.unpackb(data)
    return np.frombuffer(raw, dtype).reshape(shape).copy()
