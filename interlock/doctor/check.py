"""The result of trying one thing."""

from typing import Literal

from msgspec import Struct


class Check(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warn", "FAIL"]
    """`warn` is for what Interlock can run without."""
    detail: str
    fix: str = ""
