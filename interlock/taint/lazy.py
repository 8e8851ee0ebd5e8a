"""Expressions that are compiled on first use: most sessions need few of them, and all wait for the import."""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, expression: str | bytes) -> None:
        self._expression = expression

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self._expression), name)
        setattr(self, name, attribute)
        return attribute


def regex(expression: AnyStr) -> re.Pattern[AnyStr]:
    return cast(re.Pattern[AnyStr], _Uncompiled(expression))
