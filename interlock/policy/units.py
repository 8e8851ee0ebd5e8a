"""Durations and sizes, in spellings that the schema has already accepted."""

import re

_QUANTITY = re.compile(r"([0-9.]+) ?([A-Za-z]+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_BYTES = {
    "B": 1,
    "kB": 10**3,
    "KB": 10**3,
    "MB": 10**6,
    "GB": 10**9,
    "KiB": 2**10,
    "MiB": 2**20,
    "GiB": 2**30,
}


def seconds(duration: str | float) -> float:
    if not isinstance(duration, str):
        return float(duration)
    return float(sum(float(count) * _SECONDS[unit] for count, unit in _QUANTITY.findall(duration)))


def size_in_bytes(size: str | int) -> int:
    if not isinstance(size, str):
        return int(size)
    return int(sum(float(count) * _BYTES[unit] for count, unit in _QUANTITY.findall(size)))
