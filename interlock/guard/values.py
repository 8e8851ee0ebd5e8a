"""Python values as the JSON that the engine judges, and back again where it has changed something.

Objects are read by their fields and not by their own serializers, which may leave out or mask what a function
can still send. Nothing here changes a value that it is given.
"""

import copy
import enum
import inspect
import io
import math
import os
import sys
import typing
from base64 import b64decode, b64encode
from collections import UserString, deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from functools import lru_cache
from types import ModuleType, UnionType
from typing import Any

import msgspec

from interlock.model.values import Json, utf8
from interlock.policy.catalog import load_catalog
from interlock.wire.mcp.codec import MAX_DEPTH

MAX_VALUES = 10_000_000
"""In one call or result, counting a part as often as it is referred to."""
MAX_OBJECTS = 5
"""How far to follow objects that are no records. Through them lies the whole program."""
_BLOB = "blob"
"""MCP's key for base64, which the engine knows."""
_BYTES = (bytes, bytearray, memoryview)
_RECORD_MARKS = ("__dataclass_fields__", "__attrs_attrs__", "__struct_fields__")
_CODE = (type, ModuleType)
_LAZY_PACKAGES = frozenset({"builtins", "itertools", "pydantic_core"})


class UncheckableError(Exception):
    """Finishes the sentence "It could not be checked, as ...", and quotes nothing."""


def is_lazy(value: object) -> bool:
    """An iterator that is nothing more, unlike a file or a database's cursor."""
    is_plain = isinstance(value, Iterator) and _package(type(value)) in _LAZY_PACKAGES
    return is_plain or isinstance(value, Generator | AsyncGenerator)


def as_json(value: object, *, is_data: bool = True) -> Json:
    """Raises UncheckableError."""
    try:
        return _Reader().read(value, 0, is_data=is_data)
    except UncheckableError:
        raise
    except Exception as error:
        raise UncheckableError(f"reading one of its values raised {type(error).__name__}") from None


class _Reader:
    def __init__(self) -> None:
        self._room = MAX_VALUES
        self._open: dict[int, object] = {}
        """What is being read, and every object that has been. Keeping them keeps their ids their own."""

    def read(self, value: Any, depth: int, *, is_data: bool) -> Json:
        """Inside an object that is no record, `is_data` is off: an iterator there is only its workings."""
        self._room -= 1
        if depth > MAX_DEPTH and not is_data:
            return None
        if self._room < 0 or depth > MAX_DEPTH:
            raise UncheckableError(f"it has more than {MAX_VALUES:,} values, or {MAX_DEPTH} levels")
        if (kind := type(value)) is str or value is None or kind is bool:
            return value
        if kind is int or kind is float:
            return _scalar(value)
        if kind is dict or kind is list:
            return self._parts(value, value if kind is dict else None, depth, is_data=is_data)
        if (inner := _unwrapped(value)) is not value:
            return self.read(inner, depth + 1, is_data=is_data)
        if isinstance(value, str | int | float | bytes | bytearray | memoryview):
            return _scalar(value)
        if is_data and is_lazy(value):
            raise UncheckableError("it holds an iterator, which reading would use up; make that a list")
        if isinstance(value, _CODE) or inspect.isroutine(value):
            return None
        if (members := _members(value)) is not None or isinstance(value, Sequence | Set | ValuesView):
            return self._parts(value, members, depth, is_data=is_data)
        return None if id(value) in self._open else self._object(value, depth)

    def _parts(self, value: Any, members: Mapping[Any, Any] | None, depth: int, *, is_data: bool) -> Json:
        """Without `members`, it is a list."""
        if id(value) in self._open:
            return None
        self._open[id(value)] = value
        found: Json = {}
        if members is None:
            found = [self.read(item, depth + 1, is_data=is_data) for item in value]
        for key, item in list(members.items()) if members else ():
            name = key if type(key) is str else str(self.read(key, depth + 1, is_data=False))
            while name in found:
                name += "'"
            found[name] = self.read(item, depth + 1, is_data=is_data)
        if is_data:
            del self._open[id(value)]
        return found

    def _object(self, value: object, depth: int) -> Json:
        self._open[id(value)] = value
        below = depth + MAX_DEPTH // MAX_OBJECTS
        shown = {name: self.read(item, below, is_data=False) for name, item in _public(value).items()}
        kind = type(value)
        if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
            return shown
        return shown | {"__str__": _text_of(value)} if shown else _text_of(value)


def _package(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def _unwrapped(value: Any) -> object:
    """What stands inside a value that only wraps another."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue()
    if isinstance(value, UserString):
        return value.data
    if isinstance(value, io.IOBase) and isinstance(name := getattr(value, "name", None), str):
        return name
    return value.get_secret_value() if hasattr(type(value), "get_secret_value") else value


def _scalar(value: str | float | bytes | bytearray | memoryview) -> Json:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else repr(float(value))
    if isinstance(value, int):
        # A recording has no larger numbers, and Python spells no longer ones.
        return (
            int(value)
            if value.bit_length() < 64
            else f"{value:d}"
            if value.bit_length() < 2000
            else hex(value)
        )
    with suppress(UnicodeDecodeError):
        if b"\0" not in (data := bytes(value)):
            return data.decode()
    return {_BLOB: b64encode(data).decode()}


def _attributes(value: object) -> dict[str, Any]:
    names = [
        name
        for kind in type(value).__mro__
        for name, one in vars(kind).items()
        if inspect.ismemberdescriptor(one)
    ]
    slots = {name: getattr(value, name) for name in names if name[:2] != "__" and hasattr(value, name)}
    return slots | dict(getattr(value, "__dict__", {}))


def _public(value: object) -> dict[str, Any]:
    """A client keeps its own key in a private attribute, and passing the client sends that nowhere."""
    return {name: item for name, item in _attributes(value).items() if not name.startswith("_")}


def _members(value: Any) -> Mapping[Any, Any] | None:
    """Of a mapping or a record: a named tuple, a Pydantic model, a dataclass, or the like."""
    kind = type(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=True))
    if hasattr(kind, "model_fields") or hasattr(kind, "__fields__"):
        computed = {name: getattr(value, name) for name in getattr(kind, "model_computed_fields", ())}
        return {**vars(value), **(getattr(value, "__pydantic_extra__", None) or {}), **computed}
    return _attributes(value) if any(hasattr(kind, mark) for mark in _RECORD_MARKS) else None


def rewritten(value: Any, before: Json, after: Json) -> Any:
    """`value`, whose JSON was `before`, made to say `after`. What cannot be rebuilt is given as JSON."""
    if before == after:
        return value
    with suppress(Exception):
        if as_json(rebuilt := _rebuilt(value, before, after)) == after:
            return rebuilt
    return after


def _rebuilt(value: Any, before: Json, after: Json) -> Any:
    kind = type(value)
    if isinstance(value, (*_BYTES, io.BytesIO)):
        return kind(utf8(after) if isinstance(after, str) else b64decode(after[_BLOB]))
    if isinstance(after, str):
        return kind(after)
    if isinstance(after, list):
        items = [rewritten(*each) for each in zip(value, before, after, strict=True)]
        return kind(items) if isinstance(value, list | tuple | Set | deque) else items
    members = _members(value) or _public(value)
    changed = {
        key if name == new else new: rewritten(item, before[name], after[new])
        for (key, item), name, new in zip(members.items(), before, after, strict=False)
    }
    if isinstance(value, Mapping):
        return changed
    if isinstance(value, tuple):
        return kind(**changed)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **changed)
    duplicate = copy.copy(value)
    extra = getattr(duplicate, "__pydantic_extra__", None) or {}
    for name, item in changed.items():
        if name in extra:
            extra[name] = item
        elif item is not getattr(value, name):
            object.__setattr__(duplicate, name, item)
    return duplicate


def error_as_json(error: BaseException) -> tuple[str, Json]:
    """What a traceback would say of it and its causes, and what they keep, such as a command's output."""
    lines, kept, chain = [], [], {id(error): error}
    waiting = [error]
    for each in waiting:
        lines += [f"{type(each).__name__}: {_text_of(each)}", *map(_text_of, getattr(each, "__notes__", ()))]
        own = {name: item for name, item in vars(each).items() if not name.startswith("_")}
        kept.append({"args": [one for one in each.args if _text_of(one) != _text_of(each)], **own})
        grouped = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for linked in (each.__cause__, each.__context__, *grouped):
            if linked is not None and id(linked) not in chain:
                waiting.append(chain.setdefault(id(linked), linked))
    return "\n".join(lines), as_json(kept, is_data=False)


def _text_of(value: object) -> str:
    """What cannot be printed shows nobody anything."""
    with suppress(Exception):
        return str(value)
    return ""


@lru_cache(1024)
def _is_injected_type(kind: type) -> bool:
    listed = load_catalog().document("frameworks")["injected"]
    return any(f"{_package(base)}.{base.__name__}" in listed for base in kind.__mro__)


def is_injected(value: object) -> bool:
    return _is_injected_type(value if isinstance(value, type) else type(value))


def is_annotated_as_injected(function: Callable[..., Any], annotation: object) -> bool:
    if isinstance(annotation, str):
        module = sys.modules.get(getattr(function, "__module__", ""))
        names = getattr(inspect.unwrap(function), "__globals__", None) or getattr(module, "__dict__", {})
        try:
            annotation = eval(annotation, names)  # as `typing` does, but one name that fails spoils no other
        except Exception:
            return False
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return any(map(is_injected, arguments[1:])) or is_annotated_as_injected(function, arguments[0])
    if origin in (typing.Union, UnionType):
        return all(is_annotated_as_injected(function, each) for each in arguments if each is not type(None))
    return is_injected(origin or annotation)
