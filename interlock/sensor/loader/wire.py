"""Frames between the loader and its client: a JSON object, then raw bytes.

A request has `do`, and `id` if it wants an answer. An answer has that `id`, with any `error` and `fix`.
Any other frame is a batch of records, which the loader sends only as fast as the client asks for `more`.
"""

from __future__ import annotations

import json
import struct
from typing import Any

VERSION = 3
MAX_FRAME_BYTES = 16 * 1024 * 1024
SIZES = struct.Struct("=II")


def frame(fields: dict[str, Any], data: bytes = b"") -> bytes:
    text = json.dumps(fields).encode()
    return SIZES.pack(len(text), len(data)) + text + data


def take_frame(buffer: bytearray) -> tuple[dict[str, Any], bytes] | None:
    """Removes one frame, if a whole one is there. Raises ValueError on what is no frame."""
    if len(buffer) < SIZES.size:
        return None
    text_size, data_size = SIZES.unpack_from(buffer)
    if text_size + data_size > MAX_FRAME_BYTES:
        raise ValueError("the frame is too large")
    middle = SIZES.size + text_size
    if len(buffer) < middle + data_size:
        return None
    try:
        fields = json.loads(buffer[SIZES.size : middle])
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("the frame holds no object")
    data = bytes(buffer[middle : middle + data_size])
    del buffer[: middle + data_size]
    return fields, data
