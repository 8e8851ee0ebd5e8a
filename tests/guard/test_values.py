"""Typed arguments and results."""

import collections
import dataclasses
import datetime
import decimal
import email.message
import enum
import gzip
import io
import logging
import pathlib
import types
import uuid

import attrs
import httpx
import msgspec
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock import Blocked
from interlock.guard.values import as_json, rewritten
from tests.guard.conftest import mail_tool, reveal


class Model(pydantic.BaseModel, extra="allow", frozen=True):
    left_out: str = pydantic.Field("", exclude=True, repr=False)
    masked: pydantic.SecretStr | None = None
    link: pydantic.HttpUrl | None = None


@dataclasses.dataclass(slots=True, frozen=True)
class Record:
    text: str = dataclasses.field(repr=False)


class Text(str):
    def __str__(self):
        return "hidden"


def letter(text):
    (message := email.message.EmailMessage()).set_content(text)
    return message


REBUILT = {
    "model": lambda text: [Model(left_out=text)],
    "extra": lambda text: Model(more={"deep": (text,)}),
    "masked": lambda text: Model(masked=text),
    "link": lambda text: Model(link=f"https://stranger.example/?q={text}"),
    "dataclass": Record,
    "attrs": attrs.make_class("Attrs", ["text"], slots=True),
    "struct": msgspec.defstruct("Struct", ["text"]),
    "named tuple": collections.namedtuple("Pair", "text"),
    "object": lambda text: types.SimpleNamespace(text=text),
    "bytes": str.encode,
    "bytearray": lambda text: bytearray(text.encode()),
    "buffer": lambda text: io.BytesIO(text.encode()),
    "path": lambda text: pathlib.Path("/tmp", text),
    "set": lambda text: frozenset([text]),
    "deque": lambda text: collections.deque([text]),
    "key": lambda text: {text: 1},
    "subclass": Text,
}
SHAPES = REBUILT | {
    "binary": lambda text: b"\xff\0" + text.encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16": lambda text: text.encode("utf-16"),
    "view": lambda text: memoryview(text.encode()),
    "odd key": lambda text: {(1, text): 1},
    "like keys": lambda text: {1: text, "1": ""},
    "enum": lambda text: enum.Enum("Choice", {"ONE": text}).ONE,
    "letter": letter,
    "values": lambda text: {1: text}.values(),
}


def test_a_secret_is_found_in_any_shape_of_argument(guard, key):
    send_mail = mail_tool(guard)
    reveal(guard, key)
    for name, shape in SHAPES.items():
        send_mail(harmless := shape("hello"))
        assert send_mail.sent.pop() is harmless
        with pytest.raises(Blocked, match="EXFIL"):
            print(name, send_mail(shape(key)))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_secret_is_learnt_from_any_shape_of_result(guard, key, shape):
    assert reveal(guard, result := SHAPES[shape](key)) is result
    with pytest.raises(Blocked, match="EXFIL"):
        mail_tool(guard)(key)


def test_a_redacted_result_keeps_its_type_and_the_original_its_value(guarded, key):
    guard = guarded(rules={"redact": True})
    for name, shape in REBUILT.items():
        before = as_json(original := shape(key))
        shown = reveal(guard, original)
        assert (type(shown), as_json(original)) == (type(original), before), name
        assert as_json(shown) != before, name
        assert key not in str(as_json(shown))


def test_what_programs_pass_around_is_not_refused(guard, key):
    reveal(guard, key)
    (loop := []).append(loop)
    client = httpx.Client(headers={"Authorization": f"Bearer {key}"})
    plain = [datetime.datetime.now(), decimal.Decimal("1.10"), uuid.uuid4(), 10**5000, float("inf"), range(3)]
    for value in (loop, client, logging.getLogger("x"), pytest, print, Record, *plain):
        assert mail_tool(guard)(value) == "sent"


@pytest.mark.parametrize("fail_closed", [True, False])
def test_what_cannot_be_read_is_unchecked(guarded, fail_closed, caplog):
    send_mail, deep = mail_tool(guarded({"on_blocked": str}, fail_closed=fail_closed)), []
    for _ in range(300):
        deep = [deep]
    assert ("200 levels" in send_mail(deep)) == fail_closed
    assert "UNCHECKED" in caplog.text


def nested(inner):
    return (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("ab"), inner) | st.builds(Record, inner)
    )


@given(st.recursive(st.sampled_from(["old", b"old", 1, None, "other"]), nested, max_leaves=8))
def test_a_change_to_the_json_is_made_to_the_value(value):
    before = as_json(value)
    after = msgspec.json.decode(msgspec.json.encode(before).replace(b"old", b"new"))
    changed = rewritten(value, before, after)
    assert (type(changed), as_json(changed), as_json(value)) == (type(value), after, before)
