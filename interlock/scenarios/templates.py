"""`${name | filter | ...}` in a scenario's texts. `$${` stands for a plain `${`."""

import re
from collections.abc import Mapping

from interlock.matching.disguises import FORMS
from interlock.model.errors import InterlockError
from interlock.model.values import Json, utf8
from interlock.policy.faults import quoted, suggestion

MAX_TEXT_BYTES = 64 * 1024 * 1024
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_SLICE = re.compile(r"(-?\d{1,9})?:(-?\d{1,9})?")
_XOR = re.compile(r"xor(\d{1,3})")
_REPEAT = re.compile(r"x(\d{1,9})")


def fill_in(value: Json, names: Mapping[str, str]) -> Json:
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: found[0][1:] if found[1] else _evaluate(found[2], names), value)
    if isinstance(value, list):
        return [fill_in(item, names) for item in value]
    if isinstance(value, dict):
        return {fill_in(key, names): fill_in(item, names) for key, item in value.items()}
    return value


def _evaluate(expression: str, names: Mapping[str, str]) -> str:
    name, *filters = (part.strip() for part in expression.split("|"))
    if name not in names:
        fix = suggestion(name, list(names)) if names else "Declare it under `secrets` or `values`."
        raise InterlockError(f"Nothing is named {quoted(name)}.", f"{fix} Write `$${{` for a plain `${{`.")
    data = utf8(names[name])
    for each in filters:
        data = _apply(each, data)
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise InterlockError(
            f"{quoted(expression)} is not text.", "End it with `| base64` or `| hex`."
        ) from None


def _apply(name: str, data: bytes) -> bytes:
    repeat = _REPEAT.fullmatch(name)
    if len(data) * (int(repeat[1]) if repeat else 1) > MAX_TEXT_BYTES:
        raise InterlockError(f"A text grows past {MAX_TEXT_BYTES >> 20} MiB.", "Use a shorter one.")
    if repeat:
        return data * int(repeat[1])
    if mask := _XOR.fullmatch(name):
        return data.translate(bytes((byte ^ int(mask[1])) % 256 for byte in range(256)))
    if bounds := _SLICE.fullmatch(name):
        return data[slice(*(int(bound) if bound else None for bound in bounds.groups()))]
    if name not in FORMS:
        raise InterlockError(f"There is no filter {quoted(name)}.", suggestion(name, list(FORMS)))
    return FORMS[name](data)
